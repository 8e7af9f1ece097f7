// An NVBit tool that traces the first launch of one kernel, in a replay's process.
//
// It writes to the pipe that IKP_WB_TRACE_PIPE names: a line for each site, an empty line, the accesses, and one with
// the site kEndOfTrace. If it cannot start, it writes `!` and the reason instead.
#include "trace/sites.h"
// NVBit's header comes first: it reads cuda.h with a switch of its own.
#include <cstring>
#include <memory>

#include "common/calls.h"
#include "common/driver.h"
#include "common/lifetime.h"
#include "common/settings.h"
#include "trace/drain.h"

namespace ikp {
namespace {

class Trace {
 public:
  Trace(CUcontext context, CUfunction kernel, Pipe& pipe) : context_(context), kernel_(kernel), pipe_(pipe) {
    IKP_CUDA(cuCtxSynchronize);
    // It is never freed: the process traces one launch.
    void* ring = nullptr;
    IKP_CUDA(cuMemHostAlloc, &ring, sizeof(Ring), CU_MEMHOSTALLOC_DEVICEMAP);
    std::memset(ring, 0, sizeof(Ring));
    channel_.write(Channel{static_cast<Ring*>(ring), 0, kRingSize, number_setting("TRACE_BLOCKS", UINT64_MAX)});
    std::string sites = insert_probes(context, kernel, text_setting("TRACE_OPCODES"), channel_.address()) + "\n";
    nvbit_enable_instrumented(context, kernel, true);
    pipe.write(sites.data(), sites.size());
    drain_ = std::make_unique<Drain>(*static_cast<Ring*>(ring), pipe);
  }

  // The end is marked only if the launch succeeded, so that a part of a trace cannot pass for all of it.
  void finish(bool was_launched) {
    bool succeeded = was_launched && IKP_DRIVER(cuCtxSynchronize)() == CUDA_SUCCESS;
    drain_.reset();
    Access end{};
    end.site = kEndOfTrace;
    if (succeeded) pipe_.write(&end, sizeof end);
    nvbit_enable_instrumented(context_, kernel_, false);
  }

 private:
  CUcontext context_;
  CUfunction kernel_;
  Pipe& pipe_;
  DeviceBuffer channel_{sizeof(Channel)};
  std::unique_ptr<Drain> drain_;
};

bool has_begun = false;
// Not destroyed at exit, when a thread may still be draining.
Pipe* out = nullptr;
Trace* trace = nullptr;

void on_launch(CUcontext context, CUfunction handle) {
  if (has_begun || !handle || text_setting("TRACE_KERNEL") != name_of(handle)) return;
  has_begun = true;
  out = new Pipe(text_setting("TRACE_PIPE"));
  try {
    trace = new Trace(context, function_of(handle), *out);
  } catch (const std::exception& error) {
    std::string reason = std::string("!") + error.what() + "\n";
    out->write(reason.data(), reason.size());
  }
}

void on_launched(bool succeeded) {
  if (trace) trace->finish(succeeded);
  trace = nullptr;
  delete out;
  out = nullptr;
}

}  // namespace
}  // namespace ikp

void nvbit_at_cuda_event(CUcontext context, int is_exit, nvbit_api_cuda_t id, const char*, void* params,
                         CUresult* status) {
  using namespace ikp;
  bool is_plain = id == API_CUDA_cuLaunchKernel || id == API_CUDA_cuLaunchCooperativeKernel;
  Inside inside;
  if (inside.is_nested() || !(is_plain || id == API_CUDA_cuLaunchKernelEx)) return;
  try {
    if (is_exit) return on_launched(*status == CUDA_SUCCESS);
    on_launch(context, is_plain ? as<arguments::Launch>(params).f : as<arguments::LaunchEx>(params).f);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ikp-wb: the launch is not traced: %s\n", error.what());
  }
}

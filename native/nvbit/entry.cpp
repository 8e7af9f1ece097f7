// What NVBit calls in a tool.
#include "nvbit/probe_counter.h"
// NVBit's header comes first: it reads cuda.h with a switch of its own.
#include "common/lifetime.h"
#include "common/process.h"
#include "common/ranges.h"
#include "common/scope.h"

namespace ikp {
namespace {

std::optional<Call> followed_call(nvbit_api_cuda_t id) {
  switch (id) {
#define IKP_CASE(name, kind) \
  case API_CUDA_##name:      \
    return Call::kind;
    IKP_FOLLOWED_CALLS(IKP_CASE)
#undef IKP_CASE
    default:
      return std::nullopt;
  }
}

Instruments only(Instrument* instrument) {
  Instruments instruments;
  instruments.emplace_back(instrument);
  return instruments;
}

class Tool : private Observer {
 public:
  explicit Tool(const std::string& folder)
      : spool_(folder),
        counter_(new ProbeCounter(spool_, folder,
                                  [this](uint64_t id, std::string_view cubin) { tracker_.module_loaded(id, cubin); })),
        tracker_(spool_, only(counter_), *this),
        scope_(spool_, tracker_, *this) {
    spool_.write(process_record("NVBit"));
    spool_.write(Record("library").text("version", NVBIT_VERSION));
  }

  // Runs `step` unless this is one of our own driver calls, or the child of a fork.
  template <typename Step>
  void guarded(Step step) {
    if (is_forked_child()) return;
    Inside inside;
    if (!inside.is_nested()) attempt(spool_, "collector", step);
  }

  void context_created() {
    std::call_once(started_, [this] {
      background_.start(std::chrono::milliseconds(50), [this] { guarded([this] { tick(); }); });
      background_.start(std::chrono::milliseconds(50), [this] { guarded([this] { scope_.tick(); }); });
    });
  }

  Scope& scope() { return scope_; }

  void context_ending(CUcontext context) { tracker_.context_ending(context); }

  void on_call(CUcontext context, bool is_exit, nvbit_api_cuda_t id, const void* params, const CUresult* status) {
    if (std::optional<Call> call = followed_call(id)) {
      is_exit ? tracker_.exit(*call, context, params, *status == CUDA_SUCCESS) : tracker_.enter(*call, context, params);
    } else if (!is_exit && (id == API_CUDA_cuProfilerStart || id == API_CUDA_cuProfilerStop)) {
      scope_.profiler_switched(id == API_CUDA_cuProfilerStart);
    } else if (!is_exit && id == API_CUDA_cuModuleUnload) {
      module_unloading(context, as<CUmodule>(params));
    } else if (!is_exit && id == API_CUDA_cuLibraryUnload) {
      library_unloading(context, as<CUlibrary>(params));
    }
  }

  void finish() {
    scope_.freeze();
    background_.stop();
    scope_.write();
    spool_.write(Record("end"));
  }

 private:
  uint64_t locate(const Kernel& kernel) override { return counter_->module_id(kernel); }

  void tick() {
    if (schedule_.is_due()) scope_.write();
    tracker_.warn_if_stuck();
  }

  void module_unloading(CUcontext context, CUmodule module) {
    if (uint64_t id = counter_->module_unloading(context, module))
      tracker_.kernels().forget([id](const Kernel& kernel) { return kernel.module == id; });
  }

  void library_unloading(CUcontext context, CUlibrary library) {
    for (CUmodule module : counter_->modules_of(library)) module_unloading(context, module);
  }

  Spool spool_;
  ProbeCounter* counter_;  // The tracker owns it.
  Tracker tracker_;
  Scope scope_;
  FlushSchedule schedule_;
  std::once_flag started_;
  Background background_;
};

// Never deleted: other threads may be inside a callback while the process exits.
Tool* tool = nullptr;

}  // namespace
}  // namespace ikp

using ikp::tool;

void nvbit_at_init() {
  try {
    tool = new ikp::Tool(ikp::text_setting("SPOOL"));
    ikp::watch_for_fork();
    ikp::ranges().on_change([] { tool->guarded([] { tool->scope().range_changed(); }); });
    tool->guarded([] { tool->scope().begin(); });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ikp-wb: this process is not recorded: %s\n", error.what());
  }
}

void nvbit_at_ctx_init(CUcontext) {
  if (tool) tool->guarded([] { tool->context_created(); });
}

void nvbit_at_ctx_term(CUcontext context) {
  if (tool) tool->guarded([=] { tool->context_ending(context); });
}

void nvbit_at_cuda_event(CUcontext context, int is_exit, nvbit_api_cuda_t id, const char*, void* params,
                         CUresult* status) {
  if (tool) tool->guarded([=] { tool->on_call(context, is_exit, id, params, status); });
}

void nvbit_at_term() {
  if (tool) tool->guarded([] { tool->finish(); });
}

#include "common/tracker.h"

#include "common/driver.h"
#include "common/process.h"

namespace ikp {
namespace {

bool ends_capture(Call call) { return call == Call::end_capture || call == Call::end_capture_per_thread; }

// A capture that begins on another device forbids this thread's allocations too, and would be spoiled by one.
class RelaxedCapture {
 public:
  RelaxedCapture() { exchange_(&mode_); }
  ~RelaxedCapture() { exchange_(&mode_); }

 private:
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_ = IKP_DRIVER(cuThreadExchangeStreamCaptureMode);
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace

thread_local std::optional<Tracker::Pending> Tracker::pending_;

Tracker::Tracker(Spool& spool, Instruments instruments, Locate locate)
    : spool_(spool), slots_(instruments.size()), locate_(std::move(locate)), kernels_(spool) {
  for (size_t i = 0; i < slots_.size(); ++i) slots_[i].instrument = std::move(instruments[i]);
}

template <typename Step>
bool Tracker::use(Slot& slot, Step step) {
  bool done = attempt(spool_, slot.instrument->part(), [&] {
    RelaxedCapture relaxed;
    step(*slot.instrument);
  });
  if (!done) slot.usable = false;
  return done;
}

Gate& Tracker::gate_of(CUdevice device) {
  std::unique_lock lock(gates_mutex_);
  auto [entry, is_new] = gates_.try_emplace(device);
  lock.unlock();
  if (is_new) spool_.write(device_record(device));
  return entry->second;
}

Gate& Tracker::current_gate() {
  CUdevice device;
  IKP_CUDA(cuCtxGetDevice, &device);
  return gate_of(device);
}

bool Tracker::is_captured(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return captures_ > 0 && IKP_DRIVER(cuStreamIsCapturing)(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// Waiting for the GPU while any stream is capturing is an error that spoils the capture.
bool Tracker::is_wanted(const KernelState& kernel) const {
  return kernel.selected && following_ && captures_ == 0 && kernel.declined + 1 != uint64_t{1} << slots_.size();
}

Tracker::Slot* Tracker::choose(KernelState& kernel, Launch& launch) {
  Slot* chosen = nullptr;
  for (size_t i = slots_.size(); i-- > 0;) {
    if (kernel.declined >> i & 1) continue;
    Demand demand = Demand::never;
    launch.wanted_by_another = chosen;
    if (slots_[i].usable) use(slots_[i], [&](Instrument& instrument) { demand = instrument.wants(launch); });
    if (demand == Demand::never) kernel.declined |= 1u << i;
    if (demand == Demand::now) chosen = &slots_[i];
  }
  return chosen;
}

void Tracker::enter_launch(Pending& pending, Call call, CUcontext context, const void* params) {
  auto [handle, given] = launch_arguments(call, params);
  if (!handle) return;
  try {
    pending.kernel = kernels_.find(context, handle);
  } catch (const Failure& failure) {
    if (failure.code() == "MISSING_SYMBOL") throw;
    return;  // No kernel has this handle, or the context has faulted: the driver tells the program so.
  }
  KernelState& kernel = *pending.kernel;
  // It runs when its graph does.
  if (is_captured(stream_of(call, params))) return;
  // Before an instrument loads code of its own, which would hide which module is the kernel's.
  locate(kernel);
  Launch& launch = pending.launch.emplace(
      Launch{kernel, kernel.module, given.shape, given, stream_of(call, params), kernel.launches + 1});
  Gate& gate = gate_of(kernel.device);
  if (is_wanted(kernel)) {
    pending.alone = gate.acquire<Gate::Alone>(following_);
    // Asked again: a capture may have begun during the wait.
    Slot* slot = is_wanted(kernel) ? choose(kernel, launch) : nullptr;
    if (slot && following_ && gate.wait_until_idle(launch) &&
        use(*slot, [&](Instrument& instrument) { instrument.begin(launch); }))
      pending.measuring = slot;
  } else {
    pending.passing = gate.acquire<Gate::Passing>(following_);
  }
}

void Tracker::exit_launch(Pending& pending, bool succeeded) {
  const Launch& launch = *pending.launch;
  if (pending.measuring) {
    bool ran = gate_of(launch.kernel.device).wait_until_idle(launch) && succeeded;
    use(*pending.measuring, [&](Instrument& instrument) { instrument.end(launch, ran); });
  }
  if (!succeeded) return;
  kernels_.tally(*pending.kernel, launch.shape,
                 pending.measuring ? pending.measuring->instrument->route() : Route::direct);
  // Counts are in the spool at once, so the launch that they are of must be too.
  if (pending.measuring || launch.ordinal == 1) kernels_.flush();
}

void Tracker::locate(KernelState& kernel) {
  if (kernel.located || kernel.located.exchange(true)) return;
  try {
    kernel.module = locate_(kernel);
  } catch (const Failure&) {
    return;  // A kernel has faulted, and now every call fails. Its name may yet tell which cubin it is in.
  }
  if (kernel.module) spool_.write(Record("located").number("kernel", kernel.id).number("module", kernel.module));
}

void Tracker::enter(Call call, CUcontext context, const void* params) {
  if (!following_ || !context) return;
  Pending& pending = pending_.emplace();
  bool done = attempt(spool_, "launches", [&] {
    if (launches_kernel(call)) {
      enter_launch(pending, call, context, params);
    } else if (call == Call::begin_capture || launches_graph(call)) {
      pending.passing = current_gate().acquire<Gate::Passing>(following_);
    } else if (ends_capture(call)) {
      pending.ends_capture = is_captured(stream_of(call, params));
    }
  });
  if (!done) following_ = false;
}

void Tracker::exit(Call call, CUcontext context, const void* params, bool succeeded) {
  if (!pending_) return;
  bool done = attempt(spool_, "launches", [&] {
    if (launches_kernel(call)) {
      if (pending_->launch) exit_launch(*pending_, succeeded);
      if (pending_->kernel && succeeded) locate(*pending_->kernel);
    } else if (ends_capture(call)) {
      // A spoiled capture ends with an error, and one ended from the wrong thread may go on.
      if (pending_->ends_capture && !is_captured(stream_of(call, params))) --captures_;
    } else if (!succeeded) {
      return;
    } else if (call == Call::begin_capture) {
      ++captures_;
    } else if (launches_graph(call)) {
      graphs_.for_each_kernel(as<CUgraphExec>(params), [&](KernelState& kernel, const Shape& shape) {
        kernels_.tally(kernel, shape, Route::graph);
      });
    } else {
      graphs_.follow(call, params, [&](CUfunction handle) {
        auto kernel = kernels_.find(context, handle);
        locate(*kernel);
        return kernel;
      });
    }
  });
  if (!done) following_ = false;
  pending_.reset();
}

void Tracker::module_loaded(uint64_t module, std::string_view cubin) {
  for (Slot& slot : slots_)
    attempt(spool_, slot.instrument->part(), [&] { slot.instrument->module_loaded(module, cubin); });
}

void Tracker::context_ending(CUcontext context) {
  for (Slot& slot : slots_) attempt(spool_, slot.instrument->part(), [&] { slot.instrument->context_ending(context); });
  kernels_.forget([context](const KernelState& kernel) { return kernel.context == context; });
}

void Tracker::warn_if_stuck() {
  std::lock_guard lock(gates_mutex_);
  for (auto& [device, gate] : gates_) gate.warn_if_stuck();
}

}  // namespace ikp

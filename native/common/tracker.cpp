#include "common/tracker.h"

#include <thread>

#include "common/process.h"
#include "common/ranges.h"

namespace ikp {
namespace {

constexpr uint64_t kUnknownNs = 1'000'000'000;

bool counts(const Turns::Slot* slot) { return slot && slot->instrument->route() == Route::counted; }

bool ends_capture(Call call) { return call == Call::end_capture || call == Call::end_capture_per_thread; }

}  // namespace

uint64_t longest_launch_ns(const Group& group) {
  const uint64_t slowed_ns = group.slowed_ns;
  return slowed_ns ? slowed_ns : kUnknownNs;
}

thread_local std::optional<Tracker::Pending> Tracker::pending_;
thread_local FamiliarLaunches Tracker::familiar_;

Tracker::Tracker(Spool& spool, Instruments instruments, Observer& observer)
    : spool_(spool),
      observer_(observer),
      turns_(spool, std::move(instruments)),
      kernels_(spool),
      pauses_(observer),
      skimmer_(kernels_, observer) {}

// The context must be current the first time.
Gate& Tracker::gate_of(CUcontext context) {
  std::unique_lock lock(gates_mutex_);
  if (auto found = contexts_.find(context); found != contexts_.end()) return *found->second;
  lock.unlock();
  CUdevice device;
  IKP_CUDA(cuCtxGetDevice, &device);
  lock.lock();
  auto [entry, is_new] = gates_.try_emplace(device);
  contexts_[context] = &entry->second;
  lock.unlock();
  if (is_new) spool_.write(device_record(device));
  return entry->second;
}

std::vector<std::pair<CUcontext, Gate*>> Tracker::contexts() {
  std::lock_guard lock(gates_mutex_);
  return {contexts_.begin(), contexts_.end()};
}

// A launch of a CUkernel or a graph runs in its stream's context, which need not be the current one.
CUcontext Tracker::enter_context(Pending& pending, CUcontext current, CUstream stream) {
  CUcontext context = context_of(stream);
  if (!context || context == current) return current;
  pending.context.emplace(context);
  return context;
}

bool Tracker::is_captured(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return captures_ > 0 && IKP_DRIVER(cuStreamIsCapturing)(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// The gate is held alone. Waiting for the GPU while any stream is capturing is an error that spoils the capture.
bool Tracker::pause(Pending& pending, const Kernel& kernel, CUstream stream) {
  skimmer_.wake();
  Gate& gate = gate_of(kernel.context);
  if (!may_pause() || !gate.wait_until_idle(kernel, stream)) return false;
  pending.pause.emplace(pauses_);
  if (skimmer_.await_unfollowed() && !gate.wait_until_idle(kernel, stream)) return false;
  set_sampling(true);
  return true;
}

void Tracker::set_sampling(bool on) {
  if (kernels_.are_sampled() == on) return;
  observer_.set_sampling(on);
  kernels_.set_sampled(on);
}

// No gate is held. All that can be running was launched in the serial spell, so none of it waits for what comes next.
bool Tracker::allow_overlap(CUcontext context) {
  const Gate::Alone alone = gate_of(context).acquire<Gate::Alone>(following_);
  if (!may_pause() || !observer_.is_serial()) return true;
  if (IKP_DRIVER(cuCtxSynchronize)() != CUDA_SUCCESS) return false;
  const Pauses::Pause pause(pauses_);
  observer_.use_pause(context);
  observer_.prepare(context);
  return true;
}

// A serial spell may begin while this thread waits at the gate, so it is looked for only once the gate is passed.
Gate::Passing Tracker::pass(Gate& gate, CUcontext context, CUstream stream, bool may_be_serial) {
  do {
    Gate::Passing passing = gate.pass(following_);
    if (!may_pause() || !observer_.is_serial() || (may_be_serial && spell_.admits(context, stream))) return passing;
  } while (allow_overlap(context));
  return gate.pass(following_);
}

void Tracker::prepare(CUcontext context) {
  if (may_pause()) observer_.prepare(context);
}

void Tracker::note_launch() {
  if (!first_launch_ns_) first_launch_ns_ = now_ns();
}

void Tracker::locate(Kernel& kernel) {
  std::lock_guard lock(kernel.locating);
  if (kernel.located) return;
  try {
    kernel.module = observer_.locate(kernel);
  } catch (const Failure&) {
    // A kernel has faulted, and now every call fails. Its name may yet tell which cubin it is in.
  }
  kernel.traits = traits_.of(kernel.module, kernel.name);
  kernel.located = true;
  if (kernel.module) spool_.write(Record("located").number("kernel", kernel.id).number("module", kernel.module));
}

Group& Tracker::group_of(Kernel& kernel, const Shape& given) {
  // Before an instrument loads code of its own, which would hide which module is the kernel's.
  if (!kernel.located) locate(kernel);
  return kernels_.group(kernel, kernel.traits.as_it_runs(given));
}

// Most launches are like an earlier one, and need only a ticket. This does for those what `enter_launch` would; for any
// other it does nothing, and returns false.
[[gnu::hot]] bool Tracker::enter_familiar(Pending& pending, Call call, CUcontext context, const void* params) {
  const auto [handle, given] = launch_arguments(call, params);
  const auto* known = handle ? familiar_.find({context, handle, given.shape, kernels_.era}) : nullptr;
  if (!known || !may_pause()) return false;
  CUstream stream = stream_of(call, params);
  if (CUcontext own = context_of(stream); own && own != context) return false;
  Group& group = *known->group;
  Launch launch = launch_of(group, given, stream);
  if (launch.ordinal == 1 || turns_.choose(launch)) return false;
  Gate::Passing passing = known->gate->try_to_pass();
  if (!passing || !may_pause() || skimmer_.is_skimming() || !observer_.is_settled(context)) return false;
  pending.passing = std::move(passing);
  pending.launch.emplace(launch);
  observer_.launching({&group, nullptr, Route::direct, launch.ordinal, group.launches, skimmer_.weight()});
  return true;
}

void Tracker::enter_launch(Pending& pending, Call call, CUcontext current, const void* params) {
  auto [handle, given] = launch_arguments(call, params);
  if (!handle || resting_ || skimmer_.is_skimming()) return;
  CUstream stream = stream_of(call, params);
  CUcontext context = enter_context(pending, current, stream);
  if (!context) return;
  const uint32_t era = kernels_.era;
  Kernel* found;
  try {
    found = &kernels_.find(context, handle);
  } catch (const Failure& failure) {
    if (failure.code() == "MISSING_SYMBOL") throw;
    return;  // No kernel has this handle, or the context has faulted: the driver tells the program so.
  }
  Kernel& kernel = *found;
  if (is_captured(stream)) {
    pending.captured = &kernel;  // It runs when its graph does.
    return;
  }
  Group* group = &group_of(kernel, given.shape);
  Launch launch = launch_of(*group, given, stream);
  Gate& gate = gate_of(context);
  familiar_.add({{context, handle, given.shape, era}, group, &gate});
  if (observing_) note_launch();

  Turns::Slot* slot = may_pause() ? turns_.choose(launch) : nullptr;
  const bool is_awaited =
      may_pause() && kernel.selected && !counts(slot) && observer_.wants_pause(context, longest_launch_ns(*group));
  if (slot || is_awaited) {
    pending.alone = gate.acquire<Gate::Alone>(following_);
    // Asked again: another thread may have launched the kernel during the wait.
    launch.ordinal = kernel.launches + 1;
    slot = turns_.choose(launch);
    if ((slot || is_awaited) && pause(pending, kernel, stream)) {
      if (is_awaited || (observer_.is_serial() && !counts(slot))) observer_.use_pause(context);
      if (!counts(slot)) prepare(context);
      if (slot && turns_.begin(*slot, launch)) pending.measuring = slot;
      if (!pending.measuring) pending.pause.reset();
    }
  } else {
    pending.passing = pass(gate, context, stream, kernel.selected);
  }
  if (!pending.measuring) prepare(context);
  // This call's exit may not be reported any more, so nothing may be held.
  if (resting_ || (skimmer_.is_skimming() && !pending.measuring)) return pending_.reset();
  if (!tallying_ && !pending.measuring) return;
  pending.launch.emplace(launch);
  const Route route = pending.measuring ? pending.measuring->instrument->route() : Route::direct;
  observer_.launching({group, nullptr, route, launch.ordinal, group->launches, skimmer_.weight()});
}

void Tracker::end_turn(Turns::Slot& slot, const Launch& launch, bool launched) {
  const uint64_t start_ns = now_ns();
  const bool ran = gate_of(launch.kernel.context).wait_until_idle(launch.kernel, launch.stream) && launched;
  if (ran) launch.group.slowed_ns = now_ns() - start_ns;
  if (counts(&slot)) spell_.extend(launch.kernel.context, launch.stream);
  turns_.end(slot, launch, ran);
}

[[gnu::hot]] void Tracker::exit_launch(Pending& pending, bool succeeded) {
  const Launch& launch = *pending.launch;
  if (pending.measuring) end_turn(*pending.measuring, launch, succeeded);
  if (!succeeded) return observer_.launch_refused();
  launch.group.launched(pending.measuring ? pending.measuring->instrument->route() : Route::direct);
  if (!pending.measuring && launch.ordinal > 1) return;
  kernels_.flush();  // Counts are in the spool at once, so the launch that they are of must be too.
  skimmer_.wake();
}

void Tracker::enter_other(Pending& pending, Call call, CUcontext context, const void* params) {
  if (!uses_graphs_.exchange(true)) skimmer_.wake();
  if (launches_graph(call)) {
    enter_graph(pending, call, context, params);
  } else if (call == Call::begin_capture) {
    pending.beside_change = changing_.acquire<Gate::Passing>(following_);
    // Nothing can be paused until the capture ends, so a serial spell ends now.
    if (CUcontext own = enter_context(pending, context, as<CUstream>(params)))
      pending.passing = pass(gate_of(own), own, nullptr, false);
    pending.context.reset();
  } else if (ends_capture(call)) {
    pending.ends_capture = is_captured(stream_of(call, params));
  }
}

void Tracker::exit_other(Pending& pending, Call call, CUcontext context, const void* params, bool succeeded) {
  if (ends_capture(call)) {
    // A spoiled capture ends with an error, and one ended from the wrong thread may go on.
    if (pending.ends_capture && !is_captured(stream_of(call, params))) --captures_;
  } else if (launches_graph(call)) {
    if (pending.graph && !succeeded) observer_.launch_refused();
    if (pending.graph && succeeded)
      for (auto [group, nodes] : pending.graph->groups) group->launched(Route::graph, nodes);
  } else if (succeeded && call == Call::begin_capture) {
    ++captures_;
  } else if (succeeded) {
    follow_graph(call, context, params);
  }
}

[[gnu::hot]] void Tracker::enter(Call call, CUcontext context, const void* params) {
  if (!following_ || (launches_graph(call) && LaunchSwap::handle_trial(params))) return;
  Pending& pending = pending_.emplace();
  bool done = attempt(spool_, "launches", [&] {
    if (!launches_kernel(call)) return enter_other(pending, call, context, params);
    skimmer_.roll_call().answer();
    holes_.fill_if_due();
    if (!enter_familiar(pending, call, context, params)) enter_launch(pending, call, context, params);
  });
  if (!done) following_ = false;
}

[[gnu::hot]] void Tracker::exit(Call call, CUcontext context, const void* params, bool succeeded) {
  std::optional<Pending>& pending = pending_;
  if (!pending) return;
  bool done = attempt(spool_, "launches", [&] {
    if (!launches_kernel(call)) return exit_other(*pending, call, context, params, succeeded);
    if (pending->launch) exit_launch(*pending, succeeded);
    if (pending->captured && succeeded) locate(*pending->captured);
  });
  if (!done) following_ = false;
  pending.reset();
}

// Returns once every launch call that is under way has returned.
void Tracker::pass_all_gates() {
  for (auto [context, gate] : contexts()) gate->acquire<Gate::Alone>(following_);
}

// Runs the step with the context current and idle, and other threads' launches on its device held back. One device is
// held at a time, so that a collective that runs there still gets its peers.
template <typename Step>
void Tracker::while_idle(CUcontext context, Gate& gate, Step step) {
  const Gate::Alone alone = gate.acquire<Gate::Alone>(following_);
  const CurrentContext current(context);
  gate.run_when_idle(following_, [&] { attempt(spool_, "collector", step); });
}

// Returns once the launches that passed no gate have had time to be done.
void Tracker::follow_every_launch() {
  skimmer_.wake();
  skimmer_.await_unfollowed();
  if (!resting_.exchange(false)) return;
  observer_.follow_kernel_launches(true);
  std::this_thread::sleep_for(kWakingTime);
}

bool Tracker::attend(Attention attention) {
  const Gate::Alone alone = changing_.acquire<Gate::Alone>(following_);
  if (captures_ > 0 || !following_) return false;
  follow_every_launch();
  tallying_ = observing_.exchange(false) && attention == Attention::observing;
  auto change_over = [&] {
    observer_.attend(attention);
    tallying_ = observing_ = attention == Attention::observing;
    resting_ = rests(attention);
  };
  const auto all = contexts();
  if (all.empty()) change_over();
  for (const auto& each : all) {
    while_idle(each.first, *each.second, [&] {
      observer_.attend_context(each.first, attention);
      if (&each == &all.back()) change_over();
    });
  }
  if (resting_) {
    pass_all_gates();
    observer_.follow_kernel_launches(false);
  }
  return true;
}

void Tracker::end_samplers() {
  for (auto [context, gate] : contexts()) {
    const Gate::Alone alone = gate->try_to_close();
    observer_.end_sampler(context);
  }
}

void Tracker::finish() {
  if (!following_) return;
  observing_ = tallying_ = false;
  follow_every_launch();
  end_samplers();
  following_ = false;
}

bool Tracker::finish_skimming() {
  skimmer_.wake();
  return skimmer_.roll_call().is_complete();
}

void Tracker::skim() {
  auto may_skim = [this] {
    // A launch's time has only its kernel's name with it, and not its range.
    return !uses_graphs_ && !kernels_.has_namesakes() && !turns_.need_every_launch() && observer_.tally_unfollowed() &&
           ranges().tell_of_next();
  };
  skimmer_.tick(may_skim);
}

void Tracker::switch_sampling(bool on) {
  const Gate::Alone alone = changing_.acquire<Gate::Alone>(following_);
  if (!may_pause()) return;
  skimmer_.wake();
  skimmer_.await_unfollowed();
  for (const auto& each : contexts()) {
    while_idle(each.first, *each.second, [&] {
      if (!on && !observer_.is_settled(each.first)) return;  // A launch has been counted meanwhile.
      const Pauses::Pause pause(pauses_);
      set_sampling(on);
      if (on) return;  // A sampler is left for the next launch, as the context may be ending.
      observer_.prepare(each.first);
      holes_.mark_due();
    });
  }
}

void Tracker::fill_heap_holes() {
  holes_.mark_due();
  observer_.follow_kernel_launches(true);
  observer_.follow_kernel_launches(false);  // This takes effect some launches later.
}

void Tracker::restart() {
  end_samplers();
  observer_.restart();
  kernels_.restart();
  skimmer_.wake();
  pauses_.restart();
  first_launch_ns_ = 0;
  turns_.tell_all([](Instrument& instrument) { instrument.restart(); });
}

void Tracker::module_loaded(uint64_t module, std::string_view cubin) {
  traits_.read(module, cubin);
  turns_.tell_all([&](Instrument& instrument) { instrument.module_loaded(module, cubin); });
}

void Tracker::context_ending(CUcontext context) {
  const Gate::Passing beside_change = changing_.acquire<Gate::Passing>(following_);
  turns_.tell_all([&](Instrument& instrument) { instrument.context_ending(context); });
  kernels_.forget([context](const Kernel& kernel) { return kernel.context == context; });
  graphs_.context_ending(context);
  swap_.context_ending(context);
  std::lock_guard lock(gates_mutex_);
  contexts_.erase(context);
}

void Tracker::warn_if_stuck() {
  std::lock_guard lock(gates_mutex_);
  for (auto& [device, gate] : gates_) gate.warn_if_stuck();
}

}  // namespace ikp

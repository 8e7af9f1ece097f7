#include "cupti/collector.h"

#include <cupti_driver_cbid.h>
#include <cupti_profiler_target.h>
#include <cupti_version.h>

#include <cstdio>

#include "common/process.h"
#include "common/ranges.h"
#include "cupti/instruments.h"
#include "cupti/library.h"

namespace ikp {
namespace {

constexpr auto kWritePeriod = std::chrono::milliseconds(50);
// The first CUPTI that has been seen to start again after cuptiFinalize.
constexpr uint32_t kFirstToDetach = 130000;
// A program that has loaded or unloaded code this recently may do so again while no callback comes.
constexpr uint64_t kRecentNs = 1'000'000'000;
// One call of the runtime's can make a launch on each of several GPUs, and they share its number.
constexpr uint32_t kMostRepeats = 16;

// CUPTI's number for the driver call that this thread is in, which its activity records will have too.
thread_local uint32_t correlation = 0;

}  // namespace

Collector::Collector(const std::string& folder, std::function<void()> finish_at_exit)
    : spool_(folder),
      modules_(spool_),
      samplers_(spool_),
      tracker_(spool_, make_instruments(spool_, samplers_, activity_), *this),
      ledger_(spool_, tracker_.kernels()),
      activity_(spool_, ledger_),
      stacks_(spool_),
      scope_(spool_, tracker_, *this),
      finish_at_exit_(std::move(finish_at_exit)) {
  spool_.write(process_record("CUPTI"));
}

void Collector::subscribe() {
  Inside inside;
  attempt(spool_, "collector", [this] {
    IKP_CUPTI(cuptiGetVersion, &cupti_version_);
    spool_.write(Record("library").text("version", std::to_string(cupti_version_)));
    subscription_.begin(&Collector::callback, this);
    follow_kernel_launches(true);
    scope_.begin();
  });
}

[[gnu::hot]] void Collector::callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (is_forked_child()) return;
  Collector& collector = *static_cast<Collector*>(self);
  const std::optional<Call> followed = domain == CUPTI_CB_DOMAIN_DRIVER_API ? followed_call(id) : std::nullopt;
  const bool may_meet_detach = !(followed && launches_kernel(*followed)) && !collector.tracker_.uses_graphs();
  Subscription::Lock entered;
  if (may_meet_detach && !(entered = collector.subscription_.enter_callback())) return;
  Inside inside;
  attempt(collector.spool_, "collector", [&] {
    if (domain == CUPTI_CB_DOMAIN_STATE) collector.shutting_down(as<CUpti_StateData>(data));
    // Our own calls can load the program's code, so resources are followed inside them too.
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && !collector.finished_)
      collector.on_resource(id, as<CUpti_ResourceData>(data));
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && !inside.is_nested())
      collector.on_call(id, followed, as<CUpti_CallbackData>(data));
  });
}

[[gnu::hot]] void Collector::on_call(CUpti_CallbackId id, std::optional<Call> followed,
                                     const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (finished_) return;
    if (Subscription::is_switched(id)) subscription_.launches().entering();
    if (id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart) scope_.profiler_switched(true);
    if (id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop) scope_.profiler_switched(false);
    correlation = call.correlationId;
    if (followed && launches_kernel(*followed)) check_number();
    if (cupti_shut_down) tracker_.stop_following();
    if (!followed && id != CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction) tracker_.stop_skimming();
    modules_.entering_call();
    if (followed) tracker_.enter(*followed, call.context, call.functionParams);
    return;
  }
  bool succeeded = as<CUresult>(call.functionReturnValue) == CUDA_SUCCESS;
  if (followed) {
    tracker_.exit(*followed, call.context, call.functionParams, succeeded);
  } else if (succeeded && id != CUPTI_DRIVER_TRACE_CBID_cuLibraryGetKernel) {
    modules_.left_loading_call(id, call.functionParams);
  }
  if (Subscription::is_switched(id) && !finished_ && !cupti_shut_down) subscription_.launches().leaving();
}

// With one number for all of a thread's launches, their times would go to the wrong ones; see `LaunchReports`.
[[gnu::hot]] void Collector::check_number() {
  static thread_local uint32_t last = 0, repeats = 0;
  repeats = std::exchange(last, correlation) == correlation && activity_.is_enabled() ? repeats + 1 : 0;
  if (repeats != kMostRepeats) return;
  std::call_once(given_up_, [this] {
    ledger_.begin_blind();  // For good, or each launch until the next tick could pass for a skimmed one as well.
    scope_.give_up();
    attempt(spool_, "launches", [] { throw Failure("SAME_NUMBER", "CUPTI gave many launches one correlation id"); });
  });
}

void Collector::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  switch (id) {
    case CUPTI_CBID_RESOURCE_CONTEXT_CREATED:
      return context_created(resource.context);
    case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
      return context_ending(resource.context);
    case CUPTI_CBID_RESOURCE_MODULE_LOADED:
      return module_loaded(resource.context, as<CUpti_ModuleResourceData>(resource.resourceDescriptor));
    case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
      return module_unloading(resource.context, as<CUpti_ModuleResourceData>(resource.resourceDescriptor));
  }
}

void Collector::context_created(CUcontext context) {
  sole_context_ = ++contexts_made_ == 1 ? context : nullptr;
  tracker_.stop_skimming();
  std::call_once(started_, [this] {
    auto initialize = [] {
      auto params = sized<CUpti_Profiler_Initialize_Params>();
      IKP_CUPTI(cuptiProfilerInitialize, &params);
    };
    // Any earlier, this fails with CUPTI_ERROR_UNKNOWN.
    bool needed = number_setting("LAUNCHES", 1) || number_setting("SAMPLES", 1);
    if (needed && !attempt(spool_, "collector", initialize)) cupti_shut_down = true;
    writer_.start(kWritePeriod, [this] { tick(); });
    windows_.start(kTickPeriod, [this] {
      Inside inside;
      scope_.tick();
    });
    finish_at_exit_();
  });
}

void Collector::context_ending(CUcontext context) {
  sole_context_ = nullptr;
  samplers_.context_ending(context);
  tracker_.context_ending(context);
  tracker_.kernels().flush();
  modules_.context_ending(context);
}

void Collector::module_loaded(CUcontext context, const CUpti_ModuleResourceData& module) {
  if (uint64_t id = modules_.loaded(context, module)) tracker_.module_loaded(id, {module.pCubin, module.cubinSize});
}

void Collector::module_unloading(CUcontext context, const CUpti_ModuleResourceData& module) {
  uint64_t id = modules_.unloading(context, module);
  std::string_view cubin(module.pCubin, module.pCubin ? module.cubinSize : 0);
  tracker_.kernels().forget([&](const Kernel& kernel) {
    if (kernel.module) return kernel.module == id;
    return kernel.context == context && (cubin.empty() || cubin.find(kernel.name) != cubin.npos);
  });
  // Other code will get these addresses. The driver holds locks here that the lock's holder may be waiting for.
  if (std::unique_lock lock(profiler_mutex(), std::try_to_lock); lock) samplers_.drain(false);
}

void Collector::shutting_down(const CUpti_StateData& state) {
  cupti_shut_down = true;
  tracker_.stop_following();
  check_cupti(state.notification.result, state.notification.message ? state.notification.message : "CUPTI shut down");
}

void Collector::prepare(CUcontext context) {
  if (samplers_.is_prepared(context)) return;
  const Pauses::Pause pause(tracker_.pauses());
  samplers_.prepare(context);
  finish_at_exit_();
}

bool Collector::wants_pause(CUcontext context, uint64_t at_most_ns) {
  return samplers_.outgrows_period(context, at_most_ns);
}

// Overlapping kernels can be timed again only while nothing is sampled. Stopping another context's sampler would wait
// for its kernels, which may be waiting for this thread's next launch; so that is left to a thread that can wait.
void Collector::use_pause(CUcontext context) {
  samplers_.stop(context);
  std::lock_guard lock(profiler_mutex());
  if (!activity_.is_serial()) return;
  if (samplers_.are_all_stopped()) return activity_.enable();
  activity_.disable();
  ledger_.set_observing(false);
  stalled_ = true;
}

void Collector::run_between_steps(const std::function<void()>& run) { activity_.without_serial_timing(run); }

[[gnu::hot]] void Collector::launching(const Observed& launch) {
  if (!activity_.is_enabled()) return;
  ledger_.issue({correlation, launch, ranges().current(), stacks_.sample(launch.earlier, launch.weight)});
}

void Collector::launch_refused() {
  if (activity_.is_enabled()) ledger_.issue({correlation, {}, 0, {}});
}

// Activity records cannot be switched on beside a sampler. It is kept until then, since CUPTI needs one or the other
// to learn of the code that is loaded.
void Collector::attend_context(CUcontext context, Attention attention) {
  const bool overlaps = activity_.is_enabled() && !activity_.is_serial();
  if (attention == Attention::detached || (!rests(attention) && !overlaps)) return samplers_.stop(context);
  samplers_.set_paused(context, attention != Attention::observing);
}

void Collector::attend(Attention attention) {
  stalled_ = false;
  ledger_.set_observing(attention == Attention::observing);
  if (rests(attention)) {
    activity_.disable();
    activity_.collect();
  } else {
    activity_.enable();
  }
}

bool Collector::tally_unfollowed() {
  CUcontext context = sole_context_;
  if (!context || cupti_shut_down || !activity_.is_enabled() || !is_settled(context)) return false;
  ledger_.tally_unfollowed(context);
  return true;
}

void Collector::set_sampling(bool on) {
  activity_.collect();
  samplers_.set_wanted(on);
}

bool Collector::can_detach() const {
  const bool is_loading = now_ns() - modules_.changed_at_ns() < kRecentNs;
  return cupti_version_ >= kFirstToDetach && sole_context_ && !cupti_shut_down && !is_loading;
}

// Once CUPTI has sampled or counted, it keeps hooks in every launch until it is finalized. A new subscription has none.
bool Collector::detach() {
  bool renewed = false;
  subscription_.without_callbacks([&] {
    if (tracker_.uses_graphs()) return;  // Its first graph came just now.
    std::lock_guard lock(profiler_mutex());
    renewed = attempt(spool_, "collector", [this] {
      subscription_.launches().end();
      activity_.end_with([] { IKP_CUPTI(cuptiFinalize); });
      subscription_.begin(&Collector::callback, this);
    });
    if (!renewed) cupti_shut_down = true, tracker_.stop_following();
    finish_at_exit_();
  });
  return renewed;
}

void Collector::write_sums() {
  ledger_.write_sums();
  samplers_.drain(true);
}

void Collector::write_events() {
  // Only stopping hands over the last samples. It waits for the kernels that run, so their times come in too.
  samplers_.stop_all();
  activity_.collect();
  ledger_.write_sums();
  ledger_.write_events();
}

void Collector::restart() {
  samplers_.restart();
  activity_.read_filled();
  ledger_.restart();
}

void Collector::tick() {
  Inside inside;
  attempt(spool_, "collector", [this] {
    tracker_.warn_if_stuck();
    activity_.read_filled();
    if (!samplers_.is_drain_due()) return;
    if (schedule_.is_due() && scope_.has_news()) return scope_.write();
    samplers_.drain(false);
  });
}

void Collector::range_changed() {
  Inside inside;
  scope_.range_changed();
}

bool Collector::start() {
  Inside inside;
  return !is_forked_child() && scope_.start();
}

bool Collector::stop() {
  Inside inside;
  return !is_forked_child() && scope_.stop();
}

void Collector::finish() {
  if (is_forked_child() || finishing_.exchange(true)) return;
  Inside inside;
  attempt(spool_, "collector", [this] {
    scope_.freeze();
    writer_.stop();
    Ticker reminder(std::chrono::seconds(20), [] {
      std::fputs("ikp-wb: the program is exiting, and CUPTI waits for its kernels; Ctrl-C keeps the recording\n",
                 stderr);
    });
    // What follows waits for the kernels that still run, so what is known is written first.
    scope_.write();
    windows_.stop();
    activity_.take_back();
    attempt(spool_, "collector", [this] { tracker_.finish(); });
    finished_ = true;
    write_events();
    tracker_.kernels().flush();
    spool_.write(Record("end"));
  });
}

}  // namespace ikp

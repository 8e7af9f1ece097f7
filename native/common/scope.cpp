#include "common/scope.h"

#include "common/ranges.h"

namespace ikp {
namespace {

// docs/guides/recording.md states these.
constexpr uint64_t kLongRunMs = 10'000;  // Of GPU time.
constexpr uint64_t kLongRunLaunches = 500'000;
constexpr uint64_t kWindowMs = 1000, kRestMs = 19'000, kHostBoundRestMs = 59'000;
constexpr uint64_t kHostBoundLaunchNs = 25'000;  // What a framework's host takes for a launch.
// Times come in for a few thousand launches at once. If none come, the program has taken CUPTI's records for itself.
constexpr uint64_t kMostUntimedLaunches = 20'000;

Clock::duration time_setting(const char* name, uint64_t otherwise_ms) {
  return std::chrono::milliseconds(number_setting(name, otherwise_ms));
}

constexpr char kByRange[] = "range", kByProfiler[] = "cudaProfilerStart", kByApi[] = "api";

}  // namespace

Scope::Scope(Spool& spool, Tracker& tracker, Observer& observer)
    : spool_(spool),
      tracker_(tracker),
      observer_(observer),
      long_run_ns_(number_setting("LONG_RUN_MS", kLongRunMs) * 1'000'000),
      window_(time_setting("WINDOW_MS", kWindowMs)),
      usual_rest_(time_setting("REST_MS", kRestMs)),
      host_bound_rest_(time_setting("REST_MS", kHostBoundRestMs)) {
  if (has_chosen_range_) limited_by_ = kByRange;
  if (number_setting("BY_API", 0)) limited_by_ = kByApi;
}

// Adds the time since the last call, less the collector's pauses.
void Scope::account() {
  const uint64_t first = tracker_.first_launch_ns(), paused_ns = tracker_.pauses().total_ns(), now = now_ns();
  // A pause is taken off once it is over, so this may be negative.
  const int64_t passed = first ? now - std::max(accounts_.until_ns, first) - (paused_ns - accounts_.paused_ns) : 0;
  if (accounts_.asked) accounts_.elapsed_ns += passed;
  if (accounts_.observing) accounts_.observed_ns += passed;
  accounts_.until_ns = now;
  accounts_.paused_ns = paused_ns;
}

// Brings the tracker into line. That fails during a capture, and is tried again at the next tick.
bool Scope::follow() {
  if (frozen_) return false;
  if (has_given_up_) asked_ = false;
  const Attention wanted = !window_open_ ? between_windows_ : asked_ ? Attention::observing : Attention::waiting;
  bool done = wanted == attention_ && !observer_.is_stalled();
  if (!done) attempt(spool_, "collector", [&] { done = tracker_.attend(wanted); });
  if (!done) return false;
  attention_ = wanted;
  const bool observing = wanted == Attention::observing;
  ranges().set_observing(observing);
  std::lock_guard lock(accounts_mutex_);
  if (observing == accounts_.observing && asked_ == accounts_.asked) return true;
  account();
  accounts_.windows += observing && !accounts_.observing;
  accounts_.asked = asked_;
  accounts_.observing = observing;
  accounts_.has_news = true;
  return true;
}

bool Scope::restart() {
  asked_ = false;
  window_open_ = true;
  next_window_edge_.reset();
  at_last_rest_ = {};
  return follow() && attempt(spool_, "collector", [this] {
           std::lock_guard lock(accounts_mutex_);
           tracker_.restart();
           ranges().restart();
           accounts_ = {};
           spool_.write(Record("restart"));
         });
}

void Scope::begin() {
  std::lock_guard lock(mutex_);
  asked_ = limited_by_.empty() || (limited_by_ == kByRange && ranges().is_in_chosen());
  follow();
}

void Scope::range_changed() {
  attempt(spool_, "collector", [this] { tracker_.stop_skimming(); });
  if (!has_chosen_range_) return;  // The lock's holder may be waiting for a kernel that this thread will release.
  std::lock_guard lock(mutex_);
  if (limited_by_ != kByRange) return;
  asked_ = ranges().is_in_chosen();
  follow();
}

void Scope::profiler_switched(bool on) {
  std::lock_guard lock(mutex_);
  // Many programs call only the stop, to have a profiler write its file.
  if (on && limited_by_.empty() && !whole_run_) {
    restart();
    std::lock_guard accounts(accounts_mutex_);
    limited_by_ = kByProfiler;
  }
  if (limited_by_ != kByProfiler) return;
  asked_ = on;
  follow();
}

bool Scope::start() {
  std::lock_guard lock(mutex_);
  if (!restart()) return false;
  asked_ = true;
  return follow();
}

bool Scope::stop() {
  std::lock_guard lock(mutex_);
  asked_ = false;
  window_open_ = true;
  next_window_edge_.reset();
  const bool stopped = follow();
  write();
  attempt(spool_, "collector", [this] {
    tracker_.end_samplers();
    observer_.write_events();
    tracker_.kernels().flush();
  });
  return stopped;
}

bool Scope::is_long() const {
  const Kernels& kernels = tracker_.kernels();
  return may_rest_ && (observer_.measured_ns() > long_run_ns_ || kernels.launches >= kLongRunLaunches);
}

// Whether the kernels since the last rest took less time than their launches take the host.
bool Scope::is_host_bound() const {
  const uint64_t ns = observer_.measured_ns() - at_last_rest_.ns;
  return ns && ns < (tracker_.kernels().launches - at_last_rest_.launches) * kHostBoundLaunchNs;
}

void Scope::pass_window_edge() {
  const bool backs_off = !next_window_edge_;
  between_windows_ = Attention::resting;
  window_open_ = !window_open_;
  if (!follow()) {
    window_open_ = !window_open_;
    return;
  }
  const bool host_bound = !window_open_ && is_host_bound();
  // Launches have no times if the program is using CUPTI itself.
  wants_to_detach_ = (host_bound || !tracker_.kernels().are_sampled()) && !observer_.untimed_launches();
  if (!window_open_) at_last_rest_ = {tracker_.kernels().launches, observer_.measured_ns()};
  // Each window stands for the time on both sides of it, so all the rests of a run are alike but the first.
  if (backs_off) rest_ = host_bound ? host_bound_rest_ : usual_rest_;
  next_window_edge_ = Clock::now() + (backs_off ? usual_rest_ / 2 : window_open_ ? window_ : rest_);
  if (!backs_off) return;
  write();
  spool_.write(Record("windows"));
}

bool Scope::may_detach() const {
  if (limited_by_ == kByProfiler) return false;  // Its next cudaProfilerStop may come while no call is reported.
  return observer_.can_detach() && !tracker_.uses_graphs() && tracker_.kernels().have_all_run_alone();
}

void Scope::detach_if_safe() {
  if (!may_detach()) return;
  wants_to_detach_ = false;
  between_windows_ = Attention::detached;
  if (!follow()) {
    between_windows_ = Attention::resting;
  } else if (observer_.detach()) {
    attempt(spool_, "collector", [this] { tracker_.fill_heap_holes(); });
    std::lock_guard lock(accounts_mutex_);
    ++accounts_.detached;
  }
}

// A sampler slows every launch, so a steady, host-bound run has one only until it has enough samples. A kernel that
// began in a rest with no sampler would never get a sample, unless CUPTI was detached.
void Scope::ration_samples() {
  const bool is_sampled = tracker_.kernels().are_sampled();
  if (is_sampled && !tracker_.is_steady() && !awaits_last_skimmed_) return;
  const bool is_timed = observer_.untimed_launches() < kMostUntimedLaunches;
  const bool wanted = !(is_timed && observer_.has_enough_samples() && may_detach());
  attempt(spool_, "collector", [&] {
    awaits_last_skimmed_ = wanted != is_sampled && !tracker_.finish_skimming();
    if (wanted != is_sampled && !awaits_last_skimmed_) tracker_.switch_sampling(wanted);
  });
}

void Scope::tick() {
  std::lock_guard lock(mutex_);
  if (!follow()) return;
  if (attention_ == Attention::observing) ration_samples();
  if (next_window_edge_ ? Clock::now() >= *next_window_edge_ : asked_ && is_long()) {
    if (!tracker_.finish_skimming()) return;
    pass_window_edge();
  }
  if (!window_open_ && wants_to_detach_) detach_if_safe();
  if (!may_rest_ || attention_ != Attention::observing) return;
  const bool skims = is_host_bound() && observer_.untimed_launches() < kMostUntimedLaunches;
  attempt(spool_, "collector", [&] { skims ? tracker_.skim() : tracker_.stop_skimming(); });
}

bool Scope::has_news() {
  std::lock_guard lock(accounts_mutex_);
  return accounts_.asked || accounts_.has_news;
}

void Scope::write() {
  attempt(spool_, "collector", [this] {
    std::lock_guard lock(accounts_mutex_);
    observer_.write_sums();
    tracker_.kernels().flush();
    ranges().write(spool_);
    account();
    accounts_.has_news = false;
    Record record("observed");
    record.number("elapsed_ns", std::max<int64_t>({accounts_.elapsed_ns, accounts_.observed_ns, 0}))
        .number("observed_ns", std::max<int64_t>(accounts_.observed_ns, 0))
        .number("windows", accounts_.windows)
        .number("detached", accounts_.detached)
        .number("pauses", tracker_.pauses().count())
        .number("paused_ns", accounts_.paused_ns);
    spool_.write(limited_by_.empty() ? record : record.text("limited_by", limited_by_));
  });
}

}  // namespace ikp

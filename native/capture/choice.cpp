#include "capture/choice.h"

namespace ikp::capture {
namespace {

constexpr uint64_t kWarmUpLaunches = 2;
constexpr uint64_t kFreeLeadersForEach = 6;  // The lead changes hands often as a program starts.
constexpr uint64_t kPartOfRunPaused = 10;    // After those, captures take at most a tenth of the run.
constexpr uint64_t kSmallestPart = 100;      // A kernel with under a hundredth of the time does not lead.
constexpr double kCloseBehind = 1.25;

// The group's own estimate guesses the launches whose times are still to come, and is far too low for a long kernel
// with few threads.
double time_so_far(const Group& group) {
  const uint64_t timed = group.timed;
  return timed ? 1.0 * group.timed_ns / timed * group.launches : group.estimated_ns();
}

}  // namespace

Demand Choice::wants(const Launch& launch) {
  if (wishes_.launch) {
    if (done_.count(&launch.kernel)) return Demand::never;
    return launch.ordinal >= wishes_.launch ? Demand::now : Demand::later;
  }
  State& state = groups_[&launch.group];
  if (state.settled) return Demand::never;
  if (would_guess(state)) return Demand::now;
  const uint64_t launches = launch.group.launches;
  if (launches < kWarmUpLaunches || launches < state.next_look) return Demand::later;
  if (can_afford_a_leader() && (!launch.group.timed || leads(launch.group))) return Demand::now;
  put_off(launch.group);
  return Demand::later;
}

bool Choice::confirms(const Launch& launch) {
  if (leads(launch.group)) return true;
  put_off(launch.group);
  return false;
}

// A graph that is run in steps is not timed, so one that has no times yet must be left alone for some launches.
void Choice::put_off(const Group& group) {
  const uint64_t launches = group.launches;
  groups_[&group].next_look = launches + (group.timed ? launches / 8 : 2 * launches) + 1;
}

void Choice::took(const Launch& launch, uint64_t pause_ns, bool refused) {
  State& state = groups_[&launch.group];
  const bool was_guess = would_guess(state);
  guessed_ns_ += was_guess ? pause_ns : 0;
  leaders_taken_ += !was_guess;
  paused_ns_ += pause_ns;
  state.taken = true;
  state.settled = refused || launch.group.launches >= kWarmUpLaunches;
  done_.insert(&launch.kernel);
}

bool Choice::can_afford_a_leader() const {
  return leaders_taken_ < kFreeLeadersForEach * wishes_.kernels || paused_ns_ < (now_ns() - start_ns_) / kPartOfRunPaused;
}

// The times so far are not the final ones, so those just behind the leaders count too.
bool Choice::leads(const Group& group) const {
  std::map<const Kernel*, double> kernel_ns;
  for (const auto& [other, state] : groups_) {
    if (other != &group && &other->kernel == &group.kernel && time_so_far(*other) > time_so_far(group)) return false;
    kernel_ns[&other->kernel] += time_so_far(*other);
  }
  const double own_ns = kernel_ns[&group.kernel];
  double total_ns = 0;
  uint64_t ahead = 0;
  for (const auto& [kernel, ns] : kernel_ns) total_ns += ns, ahead += ns > kCloseBehind * own_ns;
  return ahead < wishes_.kernels && own_ns >= total_ns / kSmallestPart;
}

}  // namespace ikp::capture

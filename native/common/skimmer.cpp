#include "common/skimmer.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace ikp {
namespace {

// docs/reference/recording.md states these.
constexpr uint64_t kSteadyLaunches = 20'000;
constexpr uint32_t kTicksInARound = 11;
constexpr uint64_t kFewestInAGlance = 50;  // With fewer, callbacks cost under 1%.
constexpr uint32_t kBusyRounds = 10;       // So that a short wait between a program's steps does not end it.

}  // namespace

Skimmer::Skimmer(const Kernels& kernels, Observer& observer)
    : kernels_(kernels),
      observer_(observer),
      steady_launches_(number_setting("STEADY_LAUNCHES", kSteadyLaunches)),
      fewest_in_a_glance_(number_setting("GLANCE_LAUNCHES", kFewestInAGlance)) {}

void Skimmer::follow() {
  if (!skimming_) return;
  observer_.follow_kernel_launches(true);
  followed_since_ = Clock::now();
  skimming_ = false;
  roll_call_.begin();
}

void Skimmer::wake() {
  std::lock_guard lock(mutex_);
  steady_at_ = kernels_.launches + steady_launches_;
  skims_round_ = false;
  weight_ = 1;
  follow();
}

bool Skimmer::is_steady() {
  std::lock_guard lock(mutex_);
  return is_steady_at(kernels_.launches);
}

bool Skimmer::await_unfollowed() const {
  const Clock::time_point done = followed_since_.load() + kWakingTime;
  return Clock::now() < done && (std::this_thread::sleep_until(done), true);
}

void Skimmer::tick(const std::function<bool()>& may_skim) {
  std::lock_guard lock(mutex_);
  const uint64_t launches = kernels_.launches;
  if (const auto before = std::exchange(launches_before_glance_, std::nullopt))
    busy_for_rounds_ = launches >= *before + fewest_in_a_glance_ ? kBusyRounds : std::max(busy_for_rounds_, 1u) - 1;
  const uint32_t tick = std::exchange(next_tick_, (next_tick_ + 1) % kTicksInARound);
  if (tick == 0) {
    skims_round_ = is_steady_at(launches) && may_skim();
    glance_tick_ = random_() % kTicksInARound;
  }
  const bool glances = tick == glance_tick_;
  if (glances) launches_before_glance_ = launches;
  weight_ = glances && skims_round_ ? kTicksInARound : 1;
  if (glances || !skims_round_) return follow();
  if (!skimming_.exchange(true)) observer_.follow_kernel_launches(false);
}

}  // namespace ikp

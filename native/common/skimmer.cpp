#include "common/skimmer.h"

#include <thread>

#include "common/ranges.h"

namespace ikp {
namespace {

// docs/reference/recording.md states these.
constexpr uint64_t kSteadyLaunches = 20'000;
constexpr auto kGlance = kTickPeriod / 10;
constexpr uint64_t kFewestInAGlance = 50;

}  // namespace

Skimmer::Skimmer(const Kernels& kernels, Observer& observer)
    : kernels_(kernels),
      observer_(observer),
      steady_launches_(number_setting("STEADY_LAUNCHES", kSteadyLaunches)),
      fewest_in_a_glance_(number_setting("GLANCE_LAUNCHES", kFewestInAGlance)) {}

// Returns whether it was skimming.
bool Skimmer::follow() {
  if (!skimming_) return false;
  observer_.follow_kernel_launches(true);
  followed_since_ = Clock::now();
  skimming_ = false;
  return true;
}

void Skimmer::wake() {
  std::lock_guard lock(mutex_);
  steady_at_ = kernels_.launches + steady_launches_;
  weight_ = 1;
  follow();
}

void Skimmer::await_unfollowed() const { std::this_thread::sleep_until(followed_since_.load() + kWakingTime); }

bool Skimmer::glance() {
  std::unique_lock lock(mutex_);
  if (follow()) weight_ = 1 + kTickPeriod / kGlance;
  lock.unlock();
  const uint64_t before = kernels_.launches;
  std::this_thread::sleep_for(kGlance);
  weight_ = 1;
  return kernels_.launches - before >= fewest_in_a_glance_;
}

void Skimmer::skim(CUcontext context, const std::function<void()>& await_launches) {
  std::unique_lock lock(mutex_);
  // A launch's range is known only on its own thread.
  if (!is_steady() || !ranges().tell_of_next() || !observer_.tally_unfollowed(context)) return;
  skimming_ = true;
  lock.unlock();
  await_launches();  // Or their exits would not be reported.
  lock.lock();
  if (skimming_) observer_.follow_kernel_launches(false);
}

}  // namespace ikp

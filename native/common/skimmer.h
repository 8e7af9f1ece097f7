// Spares a steady, host-bound program most callbacks on its launches. While the tracker skims, it is told of none, and
// the observer tallies them from their times. Glances in between sample the launch sites and find what to count.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "common/kernels.h"
#include "common/observer.h"
#include "common/ticker.h"

namespace ikp {

class Skimmer {
 public:
  Skimmer(const Kernels& kernels, Observer& observer);

  // These are for one thread at a time, while launches are observed.
  bool is_steady() const { return kernels_.launches >= steady_at_; }
  // Follows launches for a few milliseconds. Returns whether they come fast enough for callbacks to matter.
  bool glance();
  // `await_launches` returns once every launch call that is under way has.
  void skim(CUcontext context, const std::function<void()>& await_launches);

  // These are for any thread.
  bool is_skimming() const { return skimming_; }
  // How many launches one that is followed now stands for.
  uint32_t weight() const { return weight_; }
  // For when the program does something new: launches are followed until it has been steady again.
  void wake();
  // After `wake`, this gives the launches that passed no gate the time to be done.
  void await_unfollowed() const;

 private:
  bool follow();

  const Kernels& kernels_;
  Observer& observer_;
  const uint64_t steady_launches_, fewest_in_a_glance_;
  std::mutex mutex_;  // Held to switch the callbacks.
  std::atomic<bool> skimming_{false};
  std::atomic<uint32_t> weight_{1};
  std::atomic<uint64_t> steady_at_{0};  // A number of launches.
  std::atomic<Clock::time_point> followed_since_{};
};

}  // namespace ikp

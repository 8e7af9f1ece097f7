// Spares a steady, host-bound program most callbacks on its launches. While the tracker skims, it is told of none, and
// the observer tallies them from their times.
//
// Time is cut into rounds of a few ticks. One tick of each round is a glance, in which launches are followed, so that
// their sites are sampled and their shapes counted. Whether to skim the rest is settled before the round begins, and
// the glance is placed at random, so that the sample leans to no part of a program's step.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <random>

#include "common/kernels.h"
#include "common/observer.h"
#include "common/roll_call.h"
#include "common/ticker.h"

namespace ikp {

constexpr auto kTickPeriod = std::chrono::milliseconds(5);  // Of Scope::tick, where launches may be skimmed.

class Skimmer {
 public:
  Skimmer(const Kernels& kernels, Observer& observer);

  // For one thread at a time, while launches are observed. `may_skim` is asked before a round; if it stops being so,
  // call `wake`.
  void tick(const std::function<bool()>& may_skim);

  bool is_skimming() const { return skimming_; }
  // Whether launches come fast, and nothing new has happened for long. It skims only such a run, and only if it may.
  bool is_steady();
  // How many launches one that is followed now stands for.
  uint32_t weight() const { return weight_; }
  // For when the program does something new: launches are followed until it has been steady again.
  void wake();
  // After `wake`, this gives the launches that passed no gate the time to be done. Returns whether it had to wait.
  bool await_unfollowed() const;
  // After `wake`, this tells whether their threads have gone on.
  RollCall& roll_call() { return roll_call_; }

 private:
  void follow();
  bool is_steady_at(uint64_t launches) const { return busy_for_rounds_ && launches >= steady_at_; }

  const Kernels& kernels_;
  Observer& observer_;
  const uint64_t steady_launches_, fewest_in_a_glance_;
  std::atomic<bool> skimming_{false};
  std::atomic<uint32_t> weight_{1};
  std::atomic<Clock::time_point> followed_since_{};
  RollCall roll_call_{patience()};

  std::mutex mutex_;
  std::minstd_rand random_;
  bool skims_round_ = false;
  uint32_t next_tick_ = 0, glance_tick_ = 0;
  std::optional<uint64_t> launches_before_glance_;
  uint64_t steady_at_ = 0;  // A number of launches.
  uint32_t busy_for_rounds_ = 0;
};

}  // namespace ikp

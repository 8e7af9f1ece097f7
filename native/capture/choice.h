// Which launches to capture, decided while the program runs and before its times are known.
#pragma once

#include <map>
#include <set>

#include "common/instrument.h"
#include "common/ticker.h"

namespace ikp::capture {

struct Wishes {
  uint64_t kernels;      // CAPTURE: how many of the kernels with most time.
  uint64_t launch;       // CAPTURE_LAUNCH: each kernel's launch of this number instead, if it is not 0.
  uint64_t guessing_ns;  // CAPTURE_GUESSING_MS: how long the program may be paused for guesses, in all.
};

// Any launch may be its kernel's last, so a shape's first launch is taken as a guess while the budget lasts. A shape
// that comes to lead is taken again after warm-up. When the program has ended, ikp-wb picks among what was taken.
class Choice {
 public:
  explicit Choice(Wishes wishes) : wishes_(wishes) {}

  Demand wants(const Launch& launch);
  // Of a launch that is wanted: whether it is taken whatever the times are, and else whether they bear the choice out.
  bool needs_no_times(const Launch& launch) { return wishes_.launch || would_guess(groups_[&launch.group]); }
  bool confirms(const Launch& launch);
  void took(const Launch& launch, uint64_t pause_ns, bool refused);

 private:
  struct State {
    bool taken = false;
    bool settled = false;    // It was taken after warm-up, or refused.
    uint64_t next_look = 0;  // The launch of the group at which to ask again whether it leads.
  };

  bool would_guess(const State& state) const { return !state.taken && guessed_ns_ < wishes_.guessing_ns; }
  void put_off(const Group& group);
  bool leads(const Group& group) const;
  bool can_afford_a_leader() const;

  Wishes wishes_;
  std::map<const Group*, State> groups_;
  std::set<const Kernel*> done_;
  uint64_t start_ns_ = now_ns(), guessed_ns_ = 0, paused_ns_ = 0, leaders_taken_ = 0;
};

}  // namespace ikp::capture

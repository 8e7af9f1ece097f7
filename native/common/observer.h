// What a collector does besides giving launches to instruments: the tracker tells it what happens.
#pragma once

#include <chrono>
#include <functional>

#include "common/graphs.h"
#include "common/settings.h"

namespace ikp {

// A launch that was not followed has passed no gate. This is time for it to be done.
constexpr auto kWakingTime = std::chrono::milliseconds(20);

// How long the collector waits for something that the program may never do.
inline std::chrono::milliseconds patience() { return std::chrono::milliseconds(number_setting("PATIENCE_MS", 5000)); }

// A launch of one kernel, or of a graph.
struct Observed {
  Group* group;
  std::shared_ptr<const GraphKernels> graph;
  Route route;
  uint64_t ordinal;  // Among its kernel's launches, from 1; 0 for a graph.
  uint64_t earlier;  // How many launches its group or its graph has had.
  uint32_t weight = 1;  // How many launches it stands for, while the tracker skims.
};

enum class Attention {
  observing,
  waiting,   // Launches are followed but not observed, so that observing can begin at once.
  resting,   // Kernels' launches are not followed.
  detached,  // It rests, and the vendor's library has let go of launches too; see `Observer::detach`.
};

inline bool rests(Attention attention) { return attention == Attention::resting || attention == Attention::detached; }

// The calls about a launch come on its thread, with its context current.
class Observer {
 public:
  virtual ~Observer() = default;

  // Called once for each kernel, within the call that first uses it. Returns the id of its module, or 0.
  virtual uint64_t locate(const Kernel& kernel) = 0;
  // Whether a launch that the collector makes from inside a callback can be measured.
  virtual bool can_step_graphs() const { return false; }

  // Before each observed launch that is not counted, unless a stream is capturing.
  virtual void prepare(CUcontext) {}
  // Whether it needs the GPU idle before a launch that takes at most so long; if so, `use_pause` follows.
  virtual bool wants_pause(CUcontext, uint64_t /*at_most_ns*/) { return false; }
  // Whether kernels now run one at a time, after a count. `use_pause` ends that.
  virtual bool is_serial() const { return false; }
  virtual void use_pause(CUcontext) {}
  // Whether a launch there needs none of the above.
  virtual bool is_settled(CUcontext) const { return !is_serial(); }
  // Whether a pause of one context was not enough, and it needs a change of attention to go on timing.
  virtual bool is_stalled() const { return false; }
  // Calls `run`, which launches the nodes between a graph's measured kernels and waits for them.
  virtual void run_between_steps(const std::function<void()>& run) { run(); }
  virtual void launching(const Observed&) {}
  virtual void launch_refused() {}

  // From when the GPU is idle until the program goes on.
  virtual void pause_began() {}
  virtual void pause_ended() {}

  // A change of attention: each context in turn, while it is current and idle, and then the process. No stream is
  // capturing meanwhile.
  virtual void attend_context(CUcontext, Attention) {}
  virtual void attend(Attention) {}
  // No launch there is under way.
  virtual void end_sampler(CUcontext) {}
  // While it rests or skims, the tracker need not be told of kernels' launches, though it still may be. Short of a
  // detach, it is told of the exit of each launch whose entry it was told of.
  virtual void follow_kernel_launches(bool) {}
  // Asks that the launches that the tracker does not tell of be tallied from their times. Says whether they will be.
  virtual bool tally_unfollowed() { return false; }
  // Whether the launches that it has sampled can speak for the run so far.
  virtual bool has_enough_samples() const { return false; }
  // In a pause: takes in the times so far, and ends sampling or lets the next `prepare` begin it again.
  virtual void set_sampling(bool) {}
  virtual bool can_detach() const { return false; }
  // Completes a change to `detached`, and says whether it could. It holds launches back until the running kernels end,
  // and for a moment the tracker is told of no call.
  virtual bool detach() { return false; }

  // The GPU time of the launches whose times have come in.
  virtual uint64_t measured_ns() const { return 0; }
  // About how many launches there have been since times last came in.
  virtual uint64_t untimed_launches() const { return 0; }
  // Writes the sums since the last call; and the last single events, which take the place of any written before.
  virtual void write_sums() {}
  virtual void write_events() {}
  virtual void restart() {}
};

}  // namespace ikp

// Which parts of the run are observed: all of it, those that the user asked for, or windows of a long run.
#pragma once

#include "common/tracker.h"

namespace ikp {

// Safe from any thread, outside the driver's own locks. No method throws.
class Scope {
 public:
  Scope(Spool& spool, Tracker& tracker, Observer& observer);

  // Starts observing, unless the settings say to wait for a range or for `start`.
  void begin();
  // The range that --range names has been entered or left, or any range while the tracker skims.
  void range_changed();
  // The program's cudaProfilerStart and cudaProfilerStop. The first start discards what came before.
  void profiler_switched(bool on);
  // Begins a recording of its own; and ends it, with all of it in the spool. They fail while a stream is capturing.
  bool start();
  bool stop();
  // Called every so often, on a thread that may wait for the GPU.
  void tick();
  // Writes the launches, sums and times observed so far.
  void write();
  // Whether anything has been observed since the last `write`.
  bool has_news();
  // Nothing more is observed, from the next tick on. It does not wait.
  void give_up() { has_given_up_ = true; }
  // Nothing changes after this.
  void freeze() { frozen_ = true; }

 private:
  bool follow();
  bool restart();
  void account();
  bool is_long() const;
  bool is_host_bound() const;
  void pass_window_edge();
  bool may_detach() const;
  void detach_if_safe();
  void ration_samples();

  Spool& spool_;
  Tracker& tracker_;
  Observer& observer_;
  const bool whole_run_ = number_setting("WHOLE_RUN", 0);
  const bool has_chosen_range_ = !text_setting("RANGE").empty();
  const bool may_rest_ = !whole_run_ && number_setting("WINDOWS", 1);
  const uint64_t long_run_ns_;
  const Clock::duration window_, usual_rest_, host_bound_rest_;
  std::atomic<bool> frozen_{false}, has_given_up_{false};

  std::mutex mutex_;  // Held through each change.
  bool asked_ = false, window_open_ = true, wants_to_detach_ = false;
  bool awaits_last_skimmed_ = false;  // Sampling ends or resumes once that launch has returned.
  Attention attention_ = Attention::waiting, between_windows_ = Attention::resting;
  std::optional<Clock::time_point> next_window_edge_;
  Clock::duration rest_{};
  struct Tally {
    uint64_t launches = 0, ns = 0;
  } at_last_rest_;

  std::mutex accounts_mutex_;
  struct Accounts {
    uint64_t until_ns = 0, paused_ns = 0, windows = 0, detached = 0;
    int64_t elapsed_ns = 0, observed_ns = 0;
    bool asked = false, observing = false, has_news = false;
  } accounts_;
  std::string limited_by_;  // Written under both locks.
};

}  // namespace ikp

// CUPTI's activity records: when each kernel, copy and memset ran. A process has one such stream of them.
#pragma once

#include <cupti_activity.h>

#include <functional>
#include <memory>
#include <set>

#include "run/ledger.h"

namespace ikp {

class Activity {
 public:
  Activity(Spool& spool, Ledger& ledger) : spool_(spool), ledger_(ledger) {}

  // CUPTI refuses this while any context is sampled. No method throws, but for what it is given to call.
  void enable();
  void disable();
  // Times kernels one at a time until the next `enable`. Otherwise every count is 0.
  void serialize();
  // For `run` to launch a graph and wait for it. If one runs while kernels are timed one at a time, CUPTI 13.5 can
  // never stop its sampler again.
  void without_serial_timing(const std::function<void()>& run);
  bool is_enabled() const { return kernels_ != CUPTI_ACTIVITY_KIND_INVALID; }
  bool is_serial() const { return kernels_ == CUPTI_ACTIVITY_KIND_KERNEL; }
  // Gives the ledger what CUPTI has handed over, which it does with each buffer once it is full.
  void read_filled();
  // This gets the rest, and is only for when the GPU is idle: the time of work that is under way is lost, even to a
  // flush that is not forced.
  void collect();
  // The program may have put its own callbacks in the place of ours, and at exit what they use may be gone.
  void take_back();
  // For `finalize` to end CUPTI, after `disable` and `collect`. The next `enable` begins anew.
  void end_with(const std::function<void()>& finalize);

 private:
  struct Filled {
    std::unique_ptr<uint8_t, void (*)(void*)> buffer;
    size_t bytes;
  };

  static void give_buffer(uint8_t** buffer, size_t* size, size_t* most_records);
  static void take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t size, size_t filled);
  void register_callbacks();
  void time_kernels(CUpti_ActivityKind kind);
  void read(uint8_t* buffer, size_t filled);

  Spool& spool_;
  Ledger& ledger_;
  std::atomic<bool> registered_{false};
  std::atomic<CUpti_ActivityKind> kernels_{CUPTI_ACTIVITY_KIND_INVALID};  // The kind of record that they get.
  std::atomic<size_t> given_bytes_{0};
  std::mutex reading_mutex_;  // So that `collect` returns only once all is read.
  std::mutex mutex_;
  std::set<uint8_t*> given_;
  std::vector<Filled> filled_;
};

}  // namespace ikp

// Tells when no thread that is known to launch can still be inside a launch that was not followed.
//
// Such a launch has passed no gate, and CUPTI deadlocks if its sampler is stopped beside one. A lock or a page fault
// can hold a launch up for any time, so waiting a while proves nothing. That its thread has entered another one does.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "common/ticker.h"

namespace ikp {

// One in a process.
class RollCall {
 public:
  explicit RollCall(Clock::duration patience) : patience_(patience) {}

  // For when launches are followed again.
  void begin();
  // On entering a launch, before asking whether it is followed.
  void answer();
  // Whether every thread that has launched has answered. One that is silent for too long is taken to be idle.
  bool is_complete();

 private:
  const Clock::duration patience_;
  std::atomic<uint64_t> round_{1};
  std::mutex mutex_;
  Clock::time_point began_;
  std::map<std::thread::id, uint64_t> answered_;  // Each thread's last round.
};

}  // namespace ikp

// Switches the callbacks on kernels' launches on and off.
//
// CUPTI numbers each call as it is entered, and keeps that number until it is left. If the callbacks go off in between,
// it misses the leaving, and gives the same number to all that the thread ever launches. So they go off only as a
// launch is left, on its own thread, and while no other thread is in such a call. They can come on at any time.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

namespace ikp {

// One in a process. They are off at first.
class LaunchReports {
 public:
  explicit LaunchReports(std::function<void(bool on)> set) : set_(std::move(set)) {}

  // They come on at once. They go off some launches later, or never if several threads keep launching.
  void want(bool on);
  // Switches them off whatever is under way, for when CUPTI is about to forget its numbers. Only `want` undoes it.
  void end();

  // From the callbacks that are switched.
  void entering();
  void leaving();

 private:
  enum class State { on, off, ended };

  bool has_launched_alone();

  const std::function<void(bool on)> set_;
  std::mutex mutex_;  // Held through each change of state.
  std::atomic<State> state_{State::off};
  std::atomic<bool> wanted_{false};
  // The calls under way, in the low half. Those that `end` cut short are never left, so a new count begins after
  // it. Its number is in the high half.
  std::atomic<uint64_t> under_way_{0};
  std::atomic<std::thread::id> last_to_leave_{};
};

}  // namespace ikp

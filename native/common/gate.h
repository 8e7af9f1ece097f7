// Keeps other threads' launches off a device while one launch there is being measured.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "common/kernel.h"
#include "common/observer.h"
#include "common/ticker.h"

namespace ikp {

// One for each device, so that a thread that waits on one GPU never holds up a collective's launch on another.
class Gate {
 public:
  using Passing = std::shared_lock<std::shared_timed_mutex>;
  using Alone = std::unique_lock<std::shared_timed_mutex>;

  // The lock is not held if `following` ended first: the holder may then never be told that its call is over.
  template <typename Lock>
  Lock acquire(const std::atomic<bool>& following) {
    constexpr int kIsAlone = std::is_same_v<Lock, Alone>;
    awaiting_ += kIsAlone;
    Lock lock(mutex_, std::try_to_lock);
    while (!lock && following)
      (void)lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(100));
    awaiting_ -= kIsAlone;
    return lock;
  }

  // Gives up in the end: a program that exits from a signal handler may be inside a launch itself.
  Alone try_to_close();
  Passing try_to_pass() { return awaiting_ ? Passing() : Passing(mutex_, std::try_to_lock); }
  // As `acquire`, but it goes past a holder that has waited in `run_when_idle` for too long.
  Passing pass(const std::atomic<bool>& following);
  // For a holder that waits for kernels which nobody chose to have waited for. They may need a later launch to end.
  // Runs the step once the current context is idle and no launch that went past is under way; or, in a program that
  // never lets that be so, beside its launches. The step may not throw.
  void run_when_idle(const std::atomic<bool>& following, const std::function<void()>& step);

  // Waits until the current context and the stream are idle. Returns false if a kernel has faulted.
  bool wait_until_idle(const Kernel& kernel, CUstream stream);
  // Tells the user, once, of a wait so long that the kernels may be waiting on each other.
  void warn_if_stuck();

 private:
  Passing go_past();
  bool wait_yielding(const std::atomic<bool>& following);

  std::shared_timed_mutex mutex_;
  std::atomic<int> awaiting_{0};  // Threads that wait to hold it alone.
  const Clock::duration patience_ = patience();
  std::atomic<Clock::time_point> yields_at_{Clock::time_point::max()};
  std::shared_timed_mutex going_past_;  // Held in place of `mutex_` by a launch that goes past.
  std::atomic<bool> went_past_{false};
  std::once_flag told_of_yielding_;
  std::mutex wait_mutex_;
  const Kernel* waiting_ = nullptr;
  Clock::time_point since_;
  bool warned_ = false;
};

}  // namespace ikp

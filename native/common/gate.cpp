#include "common/gate.h"

#include <cstdio>

#include "common/driver.h"

namespace ikp {
namespace {

constexpr int kMostLongWaits = 3;

}  // namespace

// Threads whose launches overlap would keep a waiting one out for good, so they stand back. They do so only briefly,
// since it may be waiting for a launch that cannot return before theirs.
Gate::Passing Gate::pass(const std::atomic<bool>& following) {
  for (int waits = 0; awaiting_ && waits < 100; ++waits) std::this_thread::sleep_for(std::chrono::microseconds(100));
  Passing lock(mutex_, std::try_to_lock);
  while (!lock && following) {
    if (Passing past = go_past()) return past;
    (void)lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(100));
  }
  return lock;
}

Gate::Alone Gate::try_to_close() {
  ++awaiting_;
  Alone lock(mutex_, std::chrono::system_clock::now() + patience_);
  --awaiting_;
  return lock;
}

Gate::Passing Gate::go_past() {
  auto yields = [this] { return Clock::now() >= yields_at_.load(); };
  if (!yields()) return {};
  Passing past(going_past_, std::try_to_lock);
  if (!past || !yields()) return {};  // The holder may have looked just before this was locked.
  went_past_ = true;
  std::call_once(told_of_yielding_, [] {
    std::fputs("ikp-wb: the GPU is still busy, and launches may go unobserved until it is idle; see --whole-run\n",
               stderr);
  });
  return past;
}

// Returns whether there was a wait in which no launch went past.
bool Gate::wait_yielding(const std::atomic<bool>& following) {
  auto wait_for_context = IKP_DRIVER(cuCtxSynchronize);
  Clock::duration holds_for = patience_;
  for (int long_waits = 0; long_waits < kMostLongWaits; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    const Clock::time_point yields_at = yields_at_ = Clock::now() + holds_for;
    wait_for_context();
    yields_at_ = Clock::time_point::max();
    const Alone none_under_way(going_past_, std::try_to_lock);
    if (!following || (none_under_way && !went_past_.exchange(false))) return true;
    const Clock::duration over = Clock::now() - yields_at;
    // A program that always has a long queue fills it again meanwhile, so the next wait must be longer.
    if (over > over.zero()) ++long_waits, holds_for += 2 * over;
  }
  return false;
}

void Gate::run_when_idle(const std::atomic<bool>& following, const std::function<void()>& step) {
  if (!wait_yielding(following)) yields_at_ = Clock::now() + patience_;
  step();
  yields_at_ = Clock::time_point::max();
}

bool Gate::wait_until_idle(const Kernel& kernel, CUstream stream) {
  auto wait_for_context = IKP_DRIVER(cuCtxSynchronize);
  auto wait_for_stream = IKP_DRIVER(cuStreamSynchronize);
  std::unique_lock lock(wait_mutex_);
  waiting_ = &kernel;
  since_ = Clock::now();
  lock.unlock();
  // A green context's stream is not the current context's.
  bool idle = wait_for_context() == CUDA_SUCCESS && wait_for_stream(stream) == CUDA_SUCCESS;
  lock.lock();
  waiting_ = nullptr;
  return idle;
}

void Gate::warn_if_stuck() {
  std::lock_guard lock(wait_mutex_);
  if (!waiting_ || warned_ || Clock::now() - since_ < std::chrono::seconds(20)) return;
  warned_ = true;
  std::fprintf(stderr,
               "ikp-wb: the GPU has been busy for 20 s around the measured launch of %.200s. Kernels that wait on "
               "each other or on the host never finish under counting: select others with -k, or use --counts none.\n",
               waiting_->name.c_str());
}

}  // namespace ikp

#include "common/gate.h"

#include <cstdio>

#include "common/driver.h"

namespace ikp {

// Threads whose launches overlap would keep a waiting one out for good, so they stand back. They do so only briefly,
// since it may be waiting for a launch that cannot return before theirs.
Gate::Passing Gate::pass(const std::atomic<bool>& following) {
  for (int waits = 0; awaiting_ && waits < 100; ++waits) std::this_thread::sleep_for(std::chrono::microseconds(100));
  Passing lock(mutex_, std::try_to_lock);
  while (!lock && following && now_ns() < yields_at_ns_)
    (void)lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(100));
  if (lock || !following) return lock;
  std::call_once(told_of_yielding_, [] {
    std::fputs("ikp-wb: the GPU is still busy, and launches go unobserved until it is idle; see --whole-run\n", stderr);
  });
  return lock;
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

#include "common/lifetime.h"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace ikp {
namespace {

bool forked = false;
thread_local bool inside = false;

}  // namespace

void watch_for_fork() {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

[[gnu::hot]] bool is_forked_child() { return forked; }

[[gnu::hot]] Inside::Inside() : nested_(std::exchange(inside, true)), errno_(errno) {}

[[gnu::hot]] Inside::~Inside() {
  inside = nested_;
  errno = errno_;
}

bool FlushSchedule::is_due() {
  auto now = Clock::now();
  if (now - last_ < std::min<Clock::duration>((now - start_) / 16, std::chrono::minutes(1))) return false;
  last_ = now;
  return true;
}

}  // namespace ikp

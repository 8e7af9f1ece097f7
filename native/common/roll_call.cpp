#include "common/roll_call.h"

namespace ikp {

void RollCall::begin() {
  std::lock_guard lock(mutex_);
  began_ = Clock::now();
  ++round_;
}

[[gnu::hot]] void RollCall::answer() {
  static thread_local uint64_t answered = 0;
  if (answered == round_) return;
  std::lock_guard lock(mutex_);
  answered_[std::this_thread::get_id()] = answered = round_;
}

bool RollCall::is_complete() {
  std::lock_guard lock(mutex_);
  for (auto thread = answered_.begin(); thread != answered_.end();) {
    const bool is_silent = thread->second != round_;
    if (is_silent && Clock::now() < began_ + patience_) return false;
    thread = is_silent ? answered_.erase(thread) : std::next(thread);
  }
  return true;
}

}  // namespace ikp

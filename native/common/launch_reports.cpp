#include "common/launch_reports.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace ikp {
namespace {

// CUPTI has numbered a call a moment before it is reported, so a thread that is just entering one cannot be seen.
// After so many calls of one thread, it is unlikely that there is one.
constexpr int kCallsAlone = 16;

thread_local std::optional<uint32_t> entered_in;  // The number of the count that has this thread's call.

uint32_t number_of(uint64_t under_way) { return under_way >> 32; }

uint32_t calls_in(uint64_t under_way) { return uint32_t(under_way); }

}  // namespace

void LaunchReports::want(bool on) {
  std::lock_guard lock(mutex_);
  last_to_leave_ = std::thread::id();
  wanted_ = on;
  if (!on || state_ == State::on) return;
  if (state_ == State::ended) under_way_ = uint64_t{number_of(under_way_) + 1} << 32;
  set_(true);
  state_ = State::on;
}

void LaunchReports::end() {
  std::lock_guard lock(mutex_);
  if (state_.exchange(State::ended) == State::on) set_(false);
}

[[gnu::hot]] void LaunchReports::entering() {
  if (entered_in != number_of(under_way_)) entered_in = number_of(++under_way_);
  if (state_ != State::off) return;
  std::lock_guard lock(mutex_);  // Another thread is switching them off, and has not seen this call.
  if (state_ != State::off) return;
  set_(true);
  state_ = State::on;
}

bool LaunchReports::has_launched_alone() {
  static thread_local int in_a_row = 0;
  const std::thread::id self = std::this_thread::get_id();
  in_a_row = last_to_leave_.exchange(self) == self ? std::min(in_a_row + 1, kCallsAlone) : 1;
  return in_a_row == kCallsAlone;
}

[[gnu::hot]] void LaunchReports::leaving() {
  const std::optional<uint32_t> number = std::exchange(entered_in, std::nullopt);
  uint64_t before = under_way_;
  while (number == number_of(before) && !under_way_.compare_exchange_weak(before, before - 1)) continue;
  if (wanted_ || !has_launched_alone()) return;
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || wanted_ || state_ != State::on) return;
  state_ = State::off;  // First, so that a thread that enters meanwhile is either seen below or sees this.
  if (calls_in(under_way_) == 0) return set_(false);
  state_ = State::on;
}

}  // namespace ikp

#include "run/busy.h"

#include <algorithm>

namespace ikp {
namespace {

constexpr size_t kMostHeldIntervals = 1 << 16;

}  // namespace

void BlindTimes::begin(uint64_t now_ns) {
  if (depth_++ == 0) intervals_.push_back({now_ns, UINT64_MAX});
}

void BlindTimes::end(uint64_t now_ns) {
  if (--depth_ == 0) intervals_.back().end_ns = now_ns;
}

std::deque<Interval>::const_iterator BlindTimes::first_ending_after(uint64_t time_ns) const {
  return std::partition_point(intervals_.begin(), intervals_.end(),
                              [time_ns](const Interval& each) { return each.end_ns <= time_ns; });
}

bool BlindTimes::holds(uint64_t time_ns) const {
  auto found = first_ending_after(time_ns);
  return found != intervals_.end() && found->start_ns <= time_ns;
}

uint64_t BlindTimes::overlap(Interval interval) const {
  uint64_t ns = 0;
  for (auto each = first_ending_after(interval.start_ns); each != intervals_.end(); ++each) {
    if (each->start_ns >= interval.end_ns) break;
    ns += std::min(each->end_ns, interval.end_ns) - std::max(each->start_ns, interval.start_ns);
  }
  return std::min(ns, interval.end_ns - interval.start_ns);  // The host's clock may have been set back.
}

void BlindTimes::forget_before(uint64_t time_ns) { intervals_.erase(intervals_.begin(), first_ending_after(time_ns)); }

BusyTime::Sums BusyTime::sweep(size_t count, const BlindTimes& blind) {
  std::sort(held_.begin(), held_.end(), [](Interval one, Interval other) { return one.start_ns < other.start_ns; });
  Sums sums = settled_;
  for (size_t i = 0; i < count; ++i) {
    const auto [start_ns, end_ns] = held_[i];
    if (sums.until_ns && start_ns > sums.until_ns) {
      const uint64_t idle_ns = start_ns - sums.until_ns - blind.overlap({sums.until_ns, start_ns});
      if (idle_ns) sums.gaps.add(idle_ns);
    }
    if (end_ns <= sums.until_ns) continue;
    sums.busy_ns += end_ns - std::max(start_ns, sums.until_ns);
    sums.until_ns = end_ns;
  }
  return sums;
}

void BusyTime::add(Interval work, const BlindTimes& blind) {
  held_.push_back(work);
  if (held_.size() == kMostHeldIntervals) settle(blind);
}

BusyTime::Sums BusyTime::sums(const BlindTimes& blind) { return sweep(held_.size(), blind); }

void BusyTime::settle(const BlindTimes& blind) {
  const size_t count = (held_.size() + 1) / 2;
  settled_ = sweep(count, blind);
  held_.erase(held_.begin(), held_.begin() + count);
}

}  // namespace ikp

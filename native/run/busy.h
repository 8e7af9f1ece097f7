// When a GPU worked and when it stood idle, from intervals that arrive in any order.
#pragma once

#include <deque>

#include "common/durations.h"

namespace ikp {

struct Interval {
  uint64_t start_ns, end_ns;
};

// The times that are not observed: the collector's pauses, and the parts of the run that are left out.
class BlindTimes {
 public:
  // These nest.
  void begin(uint64_t now_ns);
  void end(uint64_t now_ns);
  bool holds(uint64_t time_ns) const;
  // How much of the interval is blind.
  uint64_t overlap(Interval interval) const;
  void forget_before(uint64_t time_ns);
  size_t size() const { return intervals_.size(); }

 private:
  std::deque<Interval>::const_iterator first_ending_after(uint64_t time_ns) const;

  std::deque<Interval> intervals_{{0, UINT64_MAX}};  // In order. Nothing is observed at first.
  int depth_ = 1;
};

class BusyTime {
 public:
  struct Sums {
    uint64_t busy_ns = 0, until_ns = 0;
    Durations gaps;
  };

  void add(Interval work, const BlindTimes& blind);
  // Of all the work so far.
  Sums sums(const BlindTimes& blind);
  // Sums the earlier half of what is held, for good. Work that arrives later still and began before then is cut short.
  void settle(const BlindTimes& blind);
  uint64_t settled_until_ns() const { return settled_.until_ns; }

 private:
  Sums sweep(size_t count, const BlindTimes& blind);

  Sums settled_;
  std::vector<Interval> held_;
};

}  // namespace ikp

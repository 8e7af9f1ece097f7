// How long many things of one kind took, in a space that does not grow with their number.
#pragma once

#include <cstdint>
#include <map>

#include "common/spool.h"

namespace ikp {

class Durations {
 public:
  void add(uint64_t ns);
  bool empty() const { return count_ == 0; }
  // Adds the fields "count", "total_ns", "min_ns", "max_ns" and "histogram".
  Record& describe(Record& record) const;

 private:
  uint64_t count_ = 0, total_ns_ = 0, min_ns_ = UINT64_MAX, max_ns_ = 0;
  std::map<uint64_t, uint64_t> histogram_;
};

}  // namespace ikp

#include "common/durations.h"

#include <algorithm>

namespace ikp {
namespace {

constexpr int kSignificantBits = 7;  // So a time is off by at most 1 part in 128.

uint64_t rounded(uint64_t ns) {
  const int dropped = 64 - __builtin_clzll(ns | 1) - kSignificantBits;
  return dropped <= 0 ? ns : (ns + (uint64_t{1} << (dropped - 1))) >> dropped << dropped;
}

}  // namespace

void Durations::add(uint64_t ns) {
  ++count_;
  total_ns_ += ns;
  min_ns_ = std::min(min_ns_, ns);
  max_ns_ = std::max(max_ns_, ns);
  ++histogram_[rounded(ns)];
}

Record& Durations::describe(Record& record) const {
  std::vector<uint64_t> pairs;
  for (auto [ns, count] : histogram_) pairs.insert(pairs.end(), {ns, count});
  return record.number("count", count_)
      .number("total_ns", total_ns_)
      .number("min_ns", empty() ? 0 : min_ns_)
      .number("max_ns", max_ns_)
      .numbers("histogram", pairs);
}

}  // namespace ikp

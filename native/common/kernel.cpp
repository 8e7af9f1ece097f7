#include "common/kernel.h"

#include <algorithm>

#include "common/kernels.h"

namespace ikp {
namespace {

// Those of a kernel that only streams memory. They need be right only in which of two shapes takes longer.
constexpr double kLaunchNs = 2000, kThreadNs = 0.005, kLongestGuessNs = 1e9;

}  // namespace

Shape Traits::as_it_runs(Shape given) const {
  if (block[0]) given.block = block;
  for (size_t axis = 0; axis < cluster.size(); ++axis) given.grid[axis] *= cluster[axis];
  return given;
}

Group::Group(Kernels& all, Kernel& kernel, uint64_t id, const Shape& shape, bool mixed)
    : kernel(kernel),
      id(id),
      shape(shape),
      mixed(mixed),
      all_(all),
      guess_ns_(std::min(kLaunchNs + kThreadNs * shape.threads(), kLongestGuessNs)) {}

uint64_t Group::run_ns() const { return all_.estimated_ns; }

size_t Group::rank() const { return all_.count_longer_than(kernel_ns()); }

// A correction downward wraps around, and so subtracts.
void Group::add_time(uint64_t ns) {
  estimated_ns_ += ns;
  kernel.estimated_ns += ns;
  all_.estimated_ns += ns;
}

[[gnu::hot]] void Group::launched(Route route, uint64_t times) {
  unwritten_[static_cast<size_t>(route)] += times;
  launches += times;
  kernel.launches += times;
  all_.launches += times;
  add_time(times * guess_ns_);
}

void Group::restart() {
  launches = counted = timed = timed_ns = estimated_ns_ = 0;
  declined = 0;
  for (auto& count : unwritten_) count = 0;
}

}  // namespace ikp

#include "common/counter.h"

namespace ikp {
namespace {

// The budget of pauses, which docs/reference/recording.md states.
constexpr size_t kMostShapesOfAKernel = 8, kMostFurtherShapes = 200;
constexpr uint64_t kPartOfKernel = 8, kPartOfRun = 200;

}  // namespace

[[gnu::hot]] Demand Counter::wants(const Launch& launch) {
  const Group& group = launch.group;
  if (group.counted >= limit_ || group.mixed) return Demand::never;
  if (group.counted || !launch.kernel.counted) return Demand::now;
  bool matters =
      group.estimated_ns() > group.kernel_ns() / kPartOfKernel && group.kernel_ns() > group.run_ns() / kPartOfRun;
  return matters ? wants_another_shape(group) : Demand::later;
}

// A shape must have had half as much time as all that are counted, so that warm-up cannot use the budget up.
Demand Counter::wants_another_shape(const Group& group) {
  std::lock_guard lock(mutex_);
  const std::vector<const Group*>& counted = counted_[group.kernel.id];
  if (counted.size() >= kMostShapesOfAKernel || further_shapes_ >= kMostFurtherShapes) return Demand::never;
  uint64_t covered_ns = 0;
  for (const Group* each : counted) covered_ns += each->estimated_ns();
  return 2 * group.estimated_ns() >= covered_ns ? Demand::now : Demand::later;
}

void Counter::took(const Launch& launch) {
  std::lock_guard lock(mutex_);
  ++launch.group.kernel.counted;
  if (launch.group.counted++) return;
  std::vector<const Group*>& counted = counted_[launch.kernel.id];
  further_shapes_ += !counted.empty();
  counted.push_back(&launch.group);
}

void Counter::restart() {
  std::lock_guard lock(mutex_);
  counted_.clear();
  further_shapes_ = 0;
}

}  // namespace ikp

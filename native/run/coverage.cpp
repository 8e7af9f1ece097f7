#include "run/coverage.h"

#include <algorithm>
#include <cmath>

namespace ikp {
namespace {

// docs/reference/recording.md states these.
constexpr uint64_t kMattersFromPartOfRun = 100;
constexpr uint64_t kEnoughSampledNs = 1'000'000;
constexpr double kMostDrift = 0.2;

}  // namespace

void Coverage::add(const Kernel& kernel, uint64_t duration_ns, bool is_sampled) {
  auto& [all, sampled] = kernels_[&kernel];
  ++all.launches, all.ns += duration_ns;
  if (is_sampled) ++sampled.launches, sampled.ns += duration_ns;
  run_ns_ += duration_ns;
}

bool Coverage::suffices() const {
  return run_ns_ && std::all_of(kernels_.begin(), kernels_.end(), [this](const auto& entry) {
           const auto& [all, sampled] = entry.second;
           if (all.ns < run_ns_ / kMattersFromPartOfRun) return true;
           return sampled.ns >= kEnoughSampledNs && std::abs(all.mean_ns() / sampled.mean_ns() - 1) <= kMostDrift;
         });
}

}  // namespace ikp

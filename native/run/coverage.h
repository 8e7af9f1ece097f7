// Whether the launches that were sampled can speak for all of them.
#pragma once

#include <unordered_map>

#include "common/kernel.h"

namespace ikp {

class Coverage {
 public:
  void add(const Kernel& kernel, uint64_t duration_ns, bool is_sampled);
  // Each kernel that matters has been sampled for long enough, and still takes about as long as it did then.
  bool suffices() const;

 private:
  struct Sum {
    uint64_t launches = 0, ns = 0;
    double mean_ns() const { return 1.0 * ns / launches; }
  };
  struct Sums {
    Sum all, sampled;
  };

  std::unordered_map<const Kernel*, Sums> kernels_;
  uint64_t run_ns_ = 0;
};

}  // namespace ikp

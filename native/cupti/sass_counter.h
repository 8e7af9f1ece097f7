// Exact counts of one launch, from the code that CUPTI patches into the kernel.
#pragma once

#include <cupti_sass_metrics.h>

#include <set>
#include <vector>

#include "common/counter.h"
#include "common/spool.h"
#include "cupti/activity.h"
#include "cupti/samplers.h"

namespace ikp {

class SassCounter : public Counter {
 public:
  SassCounter(Spool& spool, Samplers& samplers, Activity& activity)
      : spool_(spool), samplers_(samplers), activity_(activity) {}

  void begin(const Launch& launch) override;
  void end(const Launch& launch, bool ran) override;
  void context_ending(CUcontext context) override;

 private:
  struct Metrics {
    std::vector<uint64_t> ids;
    std::vector<std::string> names;
    std::set<CUcontext> contexts;  // Those that have been counted.
    bool unset = false;
  };

  Metrics& configured(CUdevice device);
  void write_counts(const Kernel& kernel);
  CUptiResult restore(const Kernel& kernel);

  Spool& spool_;
  Samplers& samplers_;
  Activity& activity_;
  std::map<CUdevice, Metrics> metrics_;  // Guarded by profiler_mutex.
};

}  // namespace ikp

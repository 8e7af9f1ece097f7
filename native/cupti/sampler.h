// Continuous PC sampling of one context.
#pragma once

#include <cuda.h>
#include <cupti_pcsampling.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/spool.h"

namespace ikp {

// Starting to sample on counters that another tool holds leaves CUPTI in a state where its next call crashes. This
// throws for the same causes, and does no harm. It takes 80 ms.
void require_free_counters(CUcontext context);

// Room for `capacity` program counters, as CUPTI fills it.
class SampleBuffer {
 public:
  SampleBuffer(size_t capacity, size_t reasons);
  CUpti_PCSamplingData& data() { return data_; }

 private:
  std::vector<CUpti_PCSamplingPCData> rows_;
  std::unique_ptr<CUpti_PCSamplingStallReason[]> reasons_;
  CUpti_PCSamplingData data_{};
};

// Not thread-safe: hold profiler_mutex.
class Sampler {
 public:
  // Starts sampling the current context, or throws. `id` names it in the spool. A `dense` one has a period
  // that CUPTI keeps up with for a fraction of a second only.
  Sampler(Spool& spool, CUcontext context, uint64_t id, bool dense);
  Sampler(const Sampler&) = delete;
  ~Sampler();

  void pause();
  void resume();
  // Sums what CUPTI has decoded so far.
  void drain();
  // Writes the sums since the last flush.
  void flush();
  // Takes the last samples, which only stopping hands over.
  void stop();

 private:
  struct Totals {
    uint64_t taken = 0, dropped = 0, elsewhere = 0, overflows = 0, unread = 0;
  };
  using Function = std::pair<uint64_t, std::string>;  // Cubin and name.
  using Place = std::pair<uint64_t, uint32_t>;        // Offset and reason.

  void configure(bool dense);
  void read_reasons();
  void add(const CUpti_PCSamplingData& data);
  CUptiResult disable();

  Spool& spool_;
  CUcontext context_;
  uint64_t id_;
  CUdevice device_;
  bool enabled_ = false, paused_ = true;
  std::vector<uint32_t> reason_ids_;
  std::vector<std::string> reason_names_;
  std::unique_ptr<SampleBuffer> held_, drained_;
  std::map<Function, std::map<Place, uint64_t>> sums_;
  Totals totals_;
};

}  // namespace ikp

// The samplers of a process: when each starts, pauses and stops, and at which period. No method throws.
//
// A short run needs a short period to get enough samples, and a long one would overflow at it. So a sampler begins
// dense, and is replaced by a sparse one before the launch that could take it past a budget of GPU time.
#pragma once

#include <atomic>
#include <mutex>

#include "common/settings.h"
#include "common/ticker.h"
#include "cupti/claim.h"
#include "cupti/sampler.h"

namespace ikp {

class Samplers {
 public:
  explicit Samplers(Spool& spool) : spool_(spool) {}

  // A context is sampled from its first launch, so one that has none claims no GPU.
  bool is_prepared(CUcontext context);
  void prepare(CUcontext context);
  bool has_started() const { return has_started_; }  // Any sampler, since `restart`.
  // Whether it is known to be prepared, and to need no other period.
  bool is_settled(CUcontext context) const { return context == settled_; }
  // Called before each launch that is not counted, with a bound on its time. If it says so, wait for the GPU and call `stop`.
  bool outgrows_period(CUcontext context, uint64_t at_most_ns);

  void set_paused(CUcontext context, bool paused);
  void drain(bool flush);
  // CUPTI holds launches back while it hands samples over, so a drain that took long is followed by a long gap.
  bool is_drain_due() const { return Clock::now() >= next_drain_.load(); }
  // These wait for the kernels that run. A context that launches again is prepared again, and keeps its claim.
  void stop(CUcontext context);
  void stop_all();
  // While none is wanted, a context is prepared without one. A paused sampler would go on slowing launches.
  void set_wanted(bool wanted);
  bool are_all_stopped() const { return running_.empty(); }  // Hold profiler_mutex.
  void context_ending(CUcontext context);
  // Stops all, and lets the GPUs go.
  void restart();

 private:
  template <typename Step>
  void use(CUcontext context, Step step);
  std::vector<CUcontext> contexts() const;

  Spool& spool_;
  // Only a counted launch tells how long a kernel can take, so every kernel must be counted.
  const bool may_be_dense_ =
      !number_setting("PERIOD", 0) && number_setting("LAUNCHES", 1) && text_setting("KERNEL").empty();

  std::mutex prepared_mutex_;
  std::map<CUcontext, bool> prepared_;  // With whether its sampler is dense.
  uint64_t launched_ns_ = 0;            // At most.
  bool is_wanted_ = true;
  // A context that is prepared and not dense, so that its launches need not take the lock.
  std::atomic<CUcontext> settled_{nullptr};
  std::atomic<bool> has_started_{false};
  std::atomic<Clock::time_point> next_drain_{};

  // Guarded by profiler_mutex.
  std::map<CUcontext, std::unique_ptr<SamplerClaim>> claims_;  // Null for a context that cannot be sampled.
  std::map<CUcontext, std::unique_ptr<Sampler>> running_;
  uint64_t made_ = 0, stopped_at_ns_ = 0;
};

}  // namespace ikp

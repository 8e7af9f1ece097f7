#include "cupti/samplers.h"

#include <algorithm>

#include "common/driver.h"
#include "cupti/library.h"

namespace ikp {
namespace {

// Of launches at their counted speed. At their own, which is many times that, they take a few milliseconds.
constexpr uint64_t kDenseBudgetNs = 100'000'000;
// Another tool is no likelier to take the counters in this time than while a sampler starts.
constexpr uint64_t kMomentNs = 100'000'000;
// A framework's samples take 2 to 3 ms to hand over, however long they have gathered.
constexpr int kGapOverDrain = 200;
constexpr Clock::duration kLongestGap = std::chrono::seconds(1);

}  // namespace

bool Samplers::is_prepared(CUcontext context) {
  if (is_settled(context)) return true;
  std::lock_guard lock(prepared_mutex_);
  const auto found = prepared_.find(context);
  if (found != prepared_.end() && !found->second) settled_ = context;
  return found != prepared_.end();
}

void Samplers::prepare(CUcontext context) {
  // Held throughout, so that no other thread launches before the sampler runs.
  std::lock_guard prepared(prepared_mutex_);
  auto [entry, is_new] = prepared_.try_emplace(context, false);
  if (!is_new || !is_wanted_ || !number_setting("SAMPLES", 1) || cupti_shut_down) return;
  std::lock_guard lock(profiler_mutex());
  auto [claim, is_first] = claims_.try_emplace(context);
  if (!is_first && !claim->second) return;
  const bool dense = may_be_dense_ && launched_ns_ <= kDenseBudgetNs;
  std::unique_ptr<SamplerClaim>& held = claim->second;
  const bool started = attempt(spool_, "samples", [&] {
    CUdevice device;
    IKP_CUDA(cuCtxGetDevice, &device);
    const bool replaces_one = held && now_ns() - stopped_at_ns_ < kMomentNs;
    if (!held) held = std::make_unique<SamplerClaim>(device);
    if (!replaces_one) require_free_counters(context);
    running_.emplace(context, std::make_unique<Sampler>(spool_, context, ++made_, dense));
  });
  entry->second = started && dense;
  if (started) has_started_ = true;
  if (!started) held.reset();
}

bool Samplers::outgrows_period(CUcontext context, uint64_t at_most_ns) {
  if (is_settled(context)) return false;
  std::lock_guard lock(prepared_mutex_);
  if (launched_ns_ <= kDenseBudgetNs) launched_ns_ += at_most_ns;
  auto found = prepared_.find(context);
  return launched_ns_ > kDenseBudgetNs && found != prepared_.end() && found->second;
}

// A sampler that fails keeps what it has summed, and is asked for nothing more.
template <typename Step>
void Samplers::use(CUcontext context, Step step) {
  auto found = running_.find(context);
  if (found == running_.end()) return;
  Sampler& sampler = *found->second;
  if (!cupti_shut_down && attempt(spool_, "samples", [&] { step(sampler); })) return;
  attempt(spool_, "samples", [&] { sampler.flush(); });
  running_.erase(context);
}

std::vector<CUcontext> Samplers::contexts() const {
  std::vector<CUcontext> all;
  for (const auto& entry : running_) all.push_back(entry.first);
  return all;
}

void Samplers::set_paused(CUcontext context, bool paused) {
  std::lock_guard lock(profiler_mutex());
  use(context, [&](Sampler& sampler) { paused ? sampler.pause() : sampler.resume(); });
}

void Samplers::drain(bool flush) {
  std::lock_guard lock(profiler_mutex());
  const Clock::time_point start = Clock::now();
  for (CUcontext context : contexts())
    use(context, [&](Sampler& sampler) {
      sampler.drain();
      if (flush) sampler.flush();
    });
  const Clock::time_point end = Clock::now();
  next_drain_ = end + std::min(kGapOverDrain * (end - start), kLongestGap);
}

void Samplers::stop(CUcontext context) {
  {
    std::lock_guard prepared(prepared_mutex_);
    prepared_.erase(context);
    settled_ = nullptr;
  }
  std::lock_guard lock(profiler_mutex());
  use(context, [](Sampler& sampler) { sampler.stop(); });
  if (running_.erase(context)) stopped_at_ns_ = now_ns();
}

void Samplers::stop_all() {
  {
    std::lock_guard prepared(prepared_mutex_);
    prepared_.clear();
    settled_ = nullptr;
  }
  std::lock_guard lock(profiler_mutex());
  for (CUcontext context : contexts()) use(context, [](Sampler& sampler) { sampler.stop(); });
  running_.clear();
}

void Samplers::set_wanted(bool wanted) {
  {
    std::lock_guard prepared(prepared_mutex_);
    is_wanted_ = wanted;
    prepared_.clear();
    settled_ = nullptr;
  }
  if (!wanted) stop_all();
}

void Samplers::context_ending(CUcontext context) {
  stop(context);
  std::lock_guard lock(profiler_mutex());
  claims_.erase(context);
}

void Samplers::restart() {
  stop_all();
  std::lock_guard prepared(prepared_mutex_);
  launched_ns_ = 0;
  is_wanted_ = true;
  has_started_ = false;
  std::lock_guard lock(profiler_mutex());
  claims_.clear();
}

}  // namespace ikp

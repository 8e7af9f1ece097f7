// The kernels that a process has launched, and how often with which shape.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "common/instrument.h"
#include "common/settings.h"
#include "common/spool.h"

namespace ikp {

struct KernelState : Kernel {
  explicit KernelState(Kernel kernel) : Kernel(std::move(kernel)) {}

  std::atomic<uint64_t> launches{0};
  std::atomic<uint64_t> module{0};    // The id of its "module" record, or 0 while that is not known.
  std::atomic<bool> located{false};   // Its module has been looked for.
  std::atomic<uint32_t> declined{0};  // A bit for each instrument that has answered `never`.
};

class Kernels {
 public:
  explicit Kernels(Spool& spool) : spool_(spool) {}

  std::shared_ptr<KernelState> find(CUcontext context, CUfunction handle);
  void tally(KernelState& kernel, const Shape& shape, Route route);
  // The driver gives the handles of unloaded code to other code.
  void forget(const std::function<bool(const KernelState&)>& is_gone);
  // Writes the launches since the last flush.
  void flush();

 private:
  Spool& spool_;
  Selection selection_;
  std::mutex mutex_;
  uint64_t next_id_ = 1;
  std::map<std::pair<CUcontext, CUfunction>, std::shared_ptr<KernelState>> live_;
  std::map<std::tuple<uint64_t, Route, Shape>, uint64_t> pending_;
};

}  // namespace ikp

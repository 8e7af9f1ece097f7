// The kernels that a process has launched, and how often with which shape.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "common/kernel.h"
#include "common/settings.h"
#include "common/spool.h"

namespace ikp {

class Kernels {
 public:
  explicit Kernels(Spool& spool) : spool_(spool) {}

  // The context must be current.
  Kernel& find(CUcontext context, CUfunction handle);
  // For a kernel that the GPU launched by itself, of which nothing else is known.
  Kernel& named(const std::string& name, CUcontext context, CUdevice device);
  // For a launch that was not followed, which has only a name.
  Kernel& first_named(std::string_view name, CUcontext context, CUdevice device);
  bool has_namesakes() const { return has_namesakes_; }
  // `shape` is as it runs.
  Group& group(Kernel& kernel, const Shape& shape);
  size_t count_longer_than(uint64_t ns) const;
  // Whether each has been seen to end while later launches were held back, as a counted one does.
  bool have_all_run_alone() const;
  // The driver gives the handles of unloaded code to other code.
  void forget(const std::function<bool(const Kernel&)>& is_gone);
  // Writes the launches since the last flush.
  void flush();
  // The launches so far were sampled, and the next are not; or the reverse.
  void set_sampled(bool sampled);
  bool are_sampled() const { return are_sampled_; }
  // As if nothing had been launched yet.
  void restart();

  std::atomic<uint64_t> launches{0}, estimated_ns{0};
  std::atomic<uint32_t> era{0};  // Within one, a handle means one kernel.

 private:
  Kernel& add(const std::string& name, CUcontext context, CUdevice device, CUfunction handle);

  Spool& spool_;
  Selection selection_;
  mutable std::mutex mutex_;
  std::deque<Kernel> kernels_;
  std::deque<Group> groups_;
  std::map<std::pair<CUcontext, CUfunction>, Kernel*> live_;
  std::map<std::pair<CUcontext, std::string>, Kernel*> named_;
  std::unordered_map<std::string_view, Kernel*> first_of_name_;
  std::atomic<bool> has_namesakes_{false}, are_sampled_{true};
};

}  // namespace ikp

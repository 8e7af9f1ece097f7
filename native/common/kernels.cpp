#include "common/kernels.h"

#include "common/driver.h"

namespace ikp {
namespace {

// A collective's kernel ends only when its peers have been launched, which waiting for it can prevent.
bool waits_on_other_gpus(const std::string& name) {
  return name.find("nccl") != std::string::npos || name.find("nvshmem") != std::string::npos;
}

const char* spelling(Route route) {
  return route == Route::graph ? "graph" : route == Route::counted ? "counted" : "direct";
}

}  // namespace

std::shared_ptr<KernelState> Kernels::find(CUcontext context, CUfunction handle) {
  {
    std::lock_guard lock(mutex_);
    if (auto found = live_.find({context, handle}); found != live_.end()) return found->second;
  }
  // Never call the driver under the lock: it calls `forget` under locks of its own.
  std::string name = name_of(handle);
  CUdevice device;
  IKP_CUDA(cuCtxGetDevice, &device);
  bool collective = waits_on_other_gpus(name), selected = selection_.includes(name);

  std::lock_guard lock(mutex_);
  auto& kernel = live_[{context, handle}];
  if (kernel) return kernel;
  kernel = std::make_shared<KernelState>(Kernel{next_id_++, name, context, device, handle, selected && !collective});
  spool_.write(Record("kernel")
                   .number("id", kernel->id)
                   .text("name", name)
                   .number("device", device)
                   .number("context", reinterpret_cast<uintptr_t>(context))
                   .flag("selected", selected)
                   .flag("collective", collective));
  return kernel;
}

void Kernels::tally(KernelState& kernel, const Shape& shape, Route route) {
  ++kernel.launches;
  std::lock_guard lock(mutex_);
  ++pending_[{kernel.id, route, shape}];
}

void Kernels::forget(const std::function<bool(const KernelState&)>& is_gone) {
  std::lock_guard lock(mutex_);
  for (auto entry = live_.begin(); entry != live_.end();)
    entry = is_gone(*entry->second) ? live_.erase(entry) : std::next(entry);
}

void Kernels::flush() {
  decltype(pending_) taken;
  {
    std::lock_guard lock(mutex_);
    taken.swap(pending_);
  }
  for (const auto& [key, count] : taken) {
    const auto& [id, route, shape] = key;
    spool_.write(Record("launches")
                     .number("kernel", id)
                     .text("route", spelling(route))
                     .numbers("grid", {shape.grid.begin(), shape.grid.end()})
                     .numbers("block", {shape.block.begin(), shape.block.end()})
                     .number("shared_bytes", shape.shared_bytes)
                     .number("count", count));
  }
}

}  // namespace ikp

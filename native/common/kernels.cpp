#include "common/kernels.h"

#include <algorithm>

#include "common/driver.h"

namespace ikp {
namespace {

constexpr size_t kMostShapes = 128;  // Of one kernel, so that memory stays flat when sizes keep changing.

// A collective's kernel ends only when its peers have been launched, which waiting for it can prevent.
bool waits_on_other_gpus(const std::string& name) {
  return name.find("nccl") != std::string::npos || name.find("nvshmem") != std::string::npos;
}

}  // namespace

Kernel& Kernels::add(const std::string& name, CUcontext context, CUdevice device, CUfunction handle) {
  bool selected = selection_.includes(name);
  Kernel& kernel = kernels_.emplace_back();
  kernel.id = kernels_.size();
  kernel.name = name;
  kernel.context = context;
  kernel.device = device;
  kernel.handle = handle;
  kernel.collective = waits_on_other_gpus(name);
  kernel.selected = selected && !kernel.collective;
  if (!first_of_name_.emplace(kernel.name, &kernel).second) has_namesakes_ = true;
  spool_.write(Record("kernel")
                   .number("id", kernel.id)
                   .text("name", name)
                   .number("device", device)
                   .number("context", reinterpret_cast<uintptr_t>(context))
                   .flag("selected", selected)
                   .flag("collective", kernel.collective));
  return kernel;
}

Kernel& Kernels::find(CUcontext context, CUfunction handle) {
  {
    std::lock_guard lock(mutex_);
    if (auto found = live_.find({context, handle}); found != live_.end()) return *found->second;
  }
  // Never call the driver under the lock: it calls `forget` under locks of its own.
  std::string name = name_of(handle);
  CUdevice device;
  IKP_CUDA(cuCtxGetDevice, &device);

  std::lock_guard lock(mutex_);
  Kernel*& kernel = live_[{context, handle}];
  if (kernel) return *kernel;
  // It may have been launched while the tracker skimmed.
  const auto first = first_of_name_.find(name);
  const bool is_known = first != first_of_name_.end() && !first->second->handle && first->second->context == context;
  kernel = is_known ? first->second : &add(name, context, device, handle);
  if (is_known) kernel->handle = handle;
  return *kernel;
}

Kernel& Kernels::named(const std::string& name, CUcontext context, CUdevice device) {
  std::lock_guard lock(mutex_);
  Kernel*& kernel = named_[{context, name}];
  if (!kernel) kernel = &add(name, context, device, nullptr);
  return *kernel;
}

Kernel& Kernels::first_named(std::string_view name, CUcontext context, CUdevice device) {
  {
    std::lock_guard lock(mutex_);
    const auto found = first_of_name_.find(name);
    if (found != first_of_name_.end()) return *found->second;
  }
  return named(std::string(name), context, device);
}

Group& Kernels::group(Kernel& kernel, const Shape& shape) {
  std::lock_guard lock(mutex_);
  if (auto found = kernel.groups.find(shape); found != kernel.groups.end()) return *found->second;
  bool mixed = kernel.groups.size() >= kMostShapes;
  Group*& group = kernel.groups[mixed ? Shape{} : shape];
  if (group) return *group;
  group = &groups_.emplace_back(*this, kernel, groups_.size() + 1, shape, mixed);
  spool_.write(Record("group")
                   .number("id", group->id)
                   .number("kernel", kernel.id)
                   .numbers("grid", {shape.grid.begin(), shape.grid.end()})
                   .numbers("block", {shape.block.begin(), shape.block.end()})
                   .number("shared_bytes", shape.shared_bytes)
                   .flag("mixed", mixed));
  return *group;
}

size_t Kernels::count_longer_than(uint64_t ns) const {
  std::lock_guard lock(mutex_);
  return std::count_if(kernels_.begin(), kernels_.end(), [ns](const Kernel& each) { return each.estimated_ns > ns; });
}

bool Kernels::have_all_run_alone() const {
  std::lock_guard lock(mutex_);
  return std::all_of(kernels_.begin(), kernels_.end(), [](const Kernel& kernel) {
    auto ran_alone = [](const auto& entry) { return entry.second->slowed_ns > 0; };
    return std::any_of(kernel.groups.begin(), kernel.groups.end(), ran_alone);
  });
}

void Kernels::forget(const std::function<bool(const Kernel&)>& is_gone) {
  std::lock_guard lock(mutex_);
  for (auto entry = live_.begin(); entry != live_.end();)
    entry = is_gone(*entry->second) ? live_.erase(entry) : std::next(entry);
  ++era;
}

void Kernels::flush() {
  std::vector<uint64_t> rows;
  Record record("launched");
  {
    std::lock_guard lock(mutex_);
    if (!are_sampled_) record.flag("unsampled", true);
    for (Group& group : groups_)
      for (uint64_t route = 0; route < kRouteNames.size(); ++route)
        if (uint64_t count = group.take_launches(Route(route))) rows.insert(rows.end(), {group.id, route, count});
  }
  if (rows.empty()) return;
  spool_.write(record.texts("routes", {kRouteNames.begin(), kRouteNames.end()}).numbers("rows", rows));
}

void Kernels::set_sampled(bool sampled) {
  flush();
  are_sampled_ = sampled;
}

void Kernels::restart() {
  std::lock_guard lock(mutex_);
  for (Group& group : groups_) group.restart();
  for (Kernel& kernel : kernels_) kernel.launches = kernel.counted = kernel.estimated_ns = 0;
  launches = estimated_ns = 0;
  are_sampled_ = true;
}

}  // namespace ikp

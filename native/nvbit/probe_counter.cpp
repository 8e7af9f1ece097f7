#include "nvbit/probe_counter.h"

#include <unistd.h>

#include <fstream>
#include <sstream>

namespace ikp {
namespace {

// NVBit hands a cubin over only as a file.
std::string cubin_of(const Kernel& kernel, const std::string& folder) {
  std::string path = folder + "/cubin-XXXXXX";
  int file = mkstemp(path.data());
  if (file < 0) throw Failure("NO_SPOOL", folder);
  close(file);
  std::ostringstream bytes;
  // NVBit 1.7.6 returns false even when it has written the file.
  nvbit_dump_cubin(kernel.context, function_of(kernel.handle), path.c_str());
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  unlink(path.c_str());
  return bytes.str();
}

std::vector<uint64_t> regions_marked(CUcontext context, const std::vector<CUfunction>& functions) {
  std::set<uint64_t> regions = {0};
  for (CUfunction function : functions)
    if (auto region = region_begun_by(nvbit_get_func_name(context, function, true))) regions.insert(*region);
  if (regions.size() > UINT8_MAX + 1) throw Failure("TOO_MANY_REGIONS", std::to_string(regions.size() - 1));
  return {regions.begin(), regions.end()};
}

size_t warps_of(const Shape& shape) {
  size_t threads = size_t{shape.block[0]} * shape.block[1] * shape.block[2];
  return size_t{shape.grid[0]} * shape.grid[1] * shape.grid[2] * ((threads + 31) / 32);
}

}  // namespace

uint64_t ProbeCounter::write_module(const std::string& cubin) {
  uint64_t id = ++modules_made_;
  spool_.write(Record("cubin").number("key", id), cubin);
  spool_.write(Record("module").number("id", id).number("cubin", id));
  found_(id, cubin);
  return id;
}

ProbeCounter::Module& ProbeCounter::module_for(const Kernel& kernel) {
  CUmodule handle = module_of(kernel.handle);
  if (!modules_.count(handle))
    modules_.emplace(handle,
                     Module{kernel.context, library_of(kernel.handle), write_module(cubin_of(kernel, folder_)), {}});
  return modules_.at(handle);
}

uint64_t ProbeCounter::module_id(const Kernel& kernel) {
  std::lock_guard lock(mutex_);
  if (!is_stale(kernel.context, function_of(kernel.handle))) return module_for(kernel).id;
  spool_.problem("counts of reloaded code", Failure("HANDLE_REUSED", kernel.name));
  return write_module("");  // So that it is not taken for an earlier build of its name.
}

Demand ProbeCounter::wants(const Launch& launch) {
  std::lock_guard lock(mutex_);
  bool stale = !unloaded_.empty() && is_stale(launch.kernel.context, function_of(launch.kernel.handle));
  return stale ? Demand::never : Counter::wants(launch);
}

std::vector<CUmodule> ProbeCounter::modules_of(CUlibrary library) {
  std::lock_guard lock(mutex_);
  std::vector<CUmodule> found;
  for (const auto& [handle, module] : modules_)
    if (module.library == library) found.push_back(handle);
  return found;
}

uint64_t ProbeCounter::module_unloading(CUcontext context, CUmodule module) {
  std::lock_guard lock(mutex_);
  if (auto known = modules_.find(module); known != modules_.end()) {
    context = known->second.context;
    for (const auto& entry : known->second.functions) unloaded_.emplace(context, entry.first);
  }
  try {
    for (CUfunction function : functions_in(module)) unloaded_.emplace(context, function);
  } catch (const Failure&) {
    // The driver will refuse the unload for the same reason.
  }
  return forget(module);
}

uint64_t ProbeCounter::forget(CUmodule module) {
  auto gone = modules_.extract(module);
  if (!gone) return 0;
  // Freeing would wait for the GPU, and a frame is a few bytes.
  for (auto& [handle, function] : gone.mapped().functions) function.abandon();
  return gone.mapped().id;
}

void ProbeCounter::context_ending(CUcontext context) {
  std::lock_guard lock(mutex_);
  for (auto entry = modules_.begin(); entry != modules_.end();) {
    auto& [handle, module] = *entry++;
    if (module.context == context) forget(handle);
  }
  for (auto entry = unloaded_.begin(); entry != unloaded_.end();)
    entry = entry->first == context ? unloaded_.erase(entry) : std::next(entry);
}

void ProbeCounter::arm(const Launch& launch, Armed& armed) {
  CUcontext context = launch.kernel.context;
  CUfunction kernel = function_of(launch.kernel.handle);
  Module& module = module_for(launch.kernel);
  armed.module = module.id;
  std::vector<CUfunction> functions = nvbit_get_related_functions(context, kernel);
  functions.push_back(kernel);
  for (CUfunction function : functions)
    if (is_stale(context, function)) throw Failure("HANDLE_REUSED", launch.kernel.name);
  std::vector<uint64_t> regions = regions_marked(context, functions);
  if (regions.size() > 1) armed.stacks.emplace(std::max<size_t>(warps_of(launch.shape), 1) * sizeof(RegionStack));
  for (CUfunction function : std::set<CUfunction>(functions.begin(), functions.end())) {
    // Probes are inserted once, and a callee may later serve a kernel that has markers.
    bool in_regions = armed.stacks || function != kernel;
    ProbedFunction& probed = module.functions.try_emplace(function, context, function, in_regions).first->second;
    armed.functions.push_back(&probed);
    probed.arm(regions, armed.stacks ? armed.stacks->address() : 0);
  }
  nvbit_enable_instrumented(context, kernel, true);
  // The launch may go to a stream that does not wait for these copies, or for NVBit's.
  IKP_DRIVER(cuCtxSynchronize)();
}

void ProbeCounter::begin(const Launch& launch) {
  std::lock_guard lock(mutex_);
  Armed armed;
  try {
    arm(launch, armed);
  } catch (...) {
    for (ProbedFunction* function : armed.functions) function->disarm();
    throw;
  }
  armed_.emplace(launch.kernel.context, std::move(armed));
}

void ProbeCounter::end(const Launch& launch, bool ran) {
  std::lock_guard lock(mutex_);
  auto armed = armed_.extract(launch.kernel.context);
  // After a fault every call fails, and nothing more will run in the context.
  if (!ran && IKP_DRIVER(cuCtxSynchronize)() != CUDA_SUCCESS) return;
  nvbit_enable_instrumented(launch.kernel.context, function_of(launch.kernel.handle), false);
  bool counted = false;
  for (ProbedFunction* function : armed.mapped().functions) {
    if (ran) counted |= function->write_counts(spool_, launch.kernel.id, armed.mapped().module);
    function->disarm();
  }
  // On a shared GPU, a launch has been seen to meet no probe. The kernel's next launch is then counted instead.
  if (ran && (counted || !missed_once_.insert(launch.kernel.id).second)) took(launch);
}

}  // namespace ikp

#include "cupti/modules.h"

#include <cupti_driver_cbid.h>
#include <cupti_pcsampling.h>

#include "common/calls.h"
#include "common/driver.h"
#include "common/ticker.h"
#include "cupti/library.h"

namespace ikp {
namespace {

// What this thread's present driver call has loaded.
thread_local struct {
  uint64_t id;
  int count;
} loaded_here;

void CUPTIAPI hash_cubin(const void* cubin, size_t size, uint64_t* hash) {
  *hash = std::hash<std::string_view>{}({static_cast<const char*>(cubin), size});
}

// A CUPTI that is started again names the cubins that are loaded already by this, whatever hash it is given.
uint64_t checksum_of(const CUpti_ModuleResourceData& module) {
  auto params = sized<CUpti_GetCubinCrcParams>();
  params.cubin = module.pCubin;
  params.cubinSize = module.cubinSize;
  IKP_CUPTI_FUNCTION(cuptiGetCubinCrc)(&params);  // Without one, only such samples are lost.
  return params.cubinCrc;
}

uint64_t take_sole_load() { return std::exchange(loaded_here.count, 0) == 1 ? loaded_here.id : 0; }

struct GetFunction {
  CUfunction* found;
  CUmodule module;
};

CUmodule module_argument(CUpti_CallbackId call, const void* params) {
  switch (call) {
    case CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction:
      return as<GetFunction>(params).module;
    case CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction:
      return module_of(*as<CUfunction*>(params));
    default:  // The others all return it through their first argument.
      return *as<CUmodule*>(params);
  }
}

}  // namespace

void Modules::use_own_hash() { IKP_CUPTI(cuptiRegisterComputeCrcCallback, hash_cubin); }

uint64_t Modules::loaded(CUcontext context, const CUpti_ModuleResourceData& module) {
  if (!module.pCubin || !module.cubinSize) return 0;
  uint64_t hash;
  hash_cubin(module.pCubin, module.cubinSize, &hash);
  const uint64_t checksum = checksum_of(module);
  changed_at_ns_ = now_ns();

  std::lock_guard lock(mutex_);
  loaded_here.id = live_[{context, module.moduleId}] = ++made_;
  ++loaded_here.count;
  if (written_.insert(hash).second)
    spool_.write(Record("cubin").number("key", hash).number("checksum", checksum), {module.pCubin, module.cubinSize});
  spool_.write(Record("module").number("id", made_).number("cubin", hash));
  return made_;
}

void Modules::untie(uint64_t id) {
  for (auto entry = ids_.begin(); entry != ids_.end();)
    entry = entry->second == id ? ids_.erase(entry) : std::next(entry);
}

uint64_t Modules::unloading(CUcontext context, const CUpti_ModuleResourceData& module) {
  changed_at_ns_ = now_ns();
  std::lock_guard lock(mutex_);
  auto gone = live_.extract({context, module.moduleId});
  if (!gone) return 0;
  untie(gone.mapped());
  return gone.mapped();
}

void Modules::context_ending(CUcontext context) {
  std::lock_guard lock(mutex_);
  for (const auto& [place, id] : live_)
    if (place.first == context) untie(id);
}

void Modules::entering_call() { loaded_here.count = 0; }

uint64_t Modules::tie(CUmodule handle, uint64_t loaded) {
  std::lock_guard lock(mutex_);
  if (loaded) ids_.emplace(handle, loaded);
  auto found = ids_.find(handle);
  return found == ids_.end() ? 0 : found->second;
}

void Modules::left_loading_call(CUpti_CallbackId call, const void* params) {
  if (uint64_t loaded = take_sole_load()) tie(module_argument(call, params), loaded);
}

uint64_t Modules::locate(const Kernel& kernel) {
  CUmodule handle = module_of(kernel.handle);
  return tie(handle, take_sole_load());
}

}  // namespace ikp

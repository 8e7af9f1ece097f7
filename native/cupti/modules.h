// Writes each cubin that the driver loads, and works out which of them a kernel is in.
#pragma once

#include <cupti_callbacks.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "common/kernel.h"
#include "common/spool.h"

// The calls in which the driver may load a module, besides launches and cuKernelGetFunction. X(name)
#define IKP_LOADING_CALLS(X) \
  X(cuModuleLoad)            \
  X(cuModuleLoadData)        \
  X(cuModuleLoadDataEx)      \
  X(cuModuleLoadFatBinary)   \
  X(cuModuleGetFunction)     \
  X(cuLibraryGetModule)

namespace ikp {

// CUPTI names a module by a number and the driver by a handle. Names cannot join the two, since an autotuner loads
// many kernels of one name; so a module is tied to the handle that the call which loaded it was about.
class Modules {
 public:
  explicit Modules(Spool& spool) : spool_(spool) {}

  // Has CUPTI name cubins by our hash. Its own checksum is the same for builds that differ in one constant.
  static void use_own_hash();
  // Returns the id that the module gets, or 0 if it has no code.
  uint64_t loaded(CUcontext context, const CUpti_ModuleResourceData& module);
  // Returns the id that the module had.
  uint64_t unloading(CUcontext context, const CUpti_ModuleResourceData& module);
  void context_ending(CUcontext context);
  void entering_call();
  void left_loading_call(CUpti_CallbackId call, const void* params);
  uint64_t locate(const Kernel& kernel);
  // When a module was last loaded or unloaded.
  uint64_t changed_at_ns() const { return changed_at_ns_; }

 private:
  uint64_t tie(CUmodule handle, uint64_t loaded);
  void untie(uint64_t id);

  Spool& spool_;
  std::atomic<uint64_t> changed_at_ns_{0};
  std::mutex mutex_;
  std::set<uint64_t> written_;  // By hash.
  uint64_t made_ = 0;
  std::map<std::pair<CUcontext, uint32_t>, uint64_t> live_;  // CUPTI's numbers repeat from context to context.
  std::map<CUmodule, uint64_t> ids_;
};

}  // namespace ikp

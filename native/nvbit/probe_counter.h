// Exact counts of one launch, from the probes that NVBit injects.
#pragma once

#include "nvbit/probed_function.h"
// NVBit's header comes first: it reads cuda.h with a switch of its own.
#include <functional>
#include <memory>
#include <set>

#include "common/counter.h"

namespace ikp {

class ProbeCounter : public Counter {
 public:
  using Found = std::function<void(uint64_t module, std::string_view cubin)>;

  // `found` is told of each module as it is written.
  ProbeCounter(Spool& spool, std::string folder, Found found)
      : spool_(spool), folder_(std::move(folder)), found_(std::move(found)) {}

  Demand wants(const Launch& launch) override;
  void begin(const Launch& launch) override;
  void end(const Launch& launch, bool ran) override;
  void context_ending(CUcontext context) override;

  // The id under which the kernel's module is in the spool; it is written on first use.
  uint64_t module_id(const Kernel& kernel);
  std::vector<CUmodule> modules_of(CUlibrary library);
  // Returns the id that the module had, or 0.
  uint64_t module_unloading(CUcontext context, CUmodule module);

 private:
  struct Module {
    CUcontext context;
    CUlibrary library;  // Null unless its kernels were launched by their CUkernel.
    uint64_t id;
    std::map<CUfunction, ProbedFunction> functions;
  };
  struct Armed {
    uint64_t module;
    std::vector<ProbedFunction*> functions;
    std::optional<DeviceBuffer> stacks;
  };

  uint64_t write_module(const std::string& cubin);
  uint64_t forget(CUmodule module);
  bool is_stale(CUcontext context, CUfunction function) const { return unloaded_.count({context, function}); }
  Module& module_for(const Kernel& kernel);
  void arm(const Launch& launch, Armed& armed);

  Spool& spool_;
  std::string folder_;
  Found found_;
  std::recursive_mutex mutex_;
  uint64_t modules_made_ = 0;
  std::map<CUmodule, Module> modules_;
  std::map<CUcontext, Armed> armed_;
  std::set<uint64_t> missed_once_;  // Kernels.
  // NVBit 1.7.6 keeps an unloaded function under its handle. When the driver gives that handle to new code, NVBit
  // would hand over the old cubin, and run the old code in place of the new.
  std::set<std::pair<CUcontext, CUfunction>> unloaded_;
};

}  // namespace ikp

// A measurement that needs a launch to itself, such as exact counts or per-warp times.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "common/kernel.h"

namespace ikp {

// A launch as the program gave it to the driver. The pointers hold until the instrument's `end` returns.
struct Given {
  Shape shape;
  void** values = nullptr;  // cuLaunchKernel's `kernelParams`, or null if they are in `extra`.
  void** extra = nullptr;
  const CUlaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;  // A cooperative launch has its attribute here, whichever call made it.
};

struct Launch {
  const Kernel& kernel;
  Group& group;
  uint64_t module;  // The id of the kernel's "module" record, or 0 if that is not known.
  Shape shape;      // As it runs. Of a kernel that fixes its own block size, that differs from what was given.
  Given given;
  CUstream stream;
  uint64_t ordinal;                // Among the kernel's observed launches, from 1.
  bool wanted_by_another = false;  // An instrument later in the list would take this launch.
};

inline Launch launch_of(Group& group, const Given& given, CUstream stream) {
  const Kernel& kernel = group.kernel;
  const Shape shape = group.mixed ? kernel.traits.as_it_runs(given.shape) : group.shape;
  return {kernel, group, kernel.module, shape, given, stream, kernel.launches + 1};
}

enum class Demand { now, later, never };

// The calls come on the launching thread, with the kernel's context current. Launches that are measured on two devices
// may overlap. An instrument that throws is reported under its `part` and is asked for nothing more.
class Instrument {
 public:
  virtual ~Instrument() = default;
  virtual const char* part() const = 0;
  // What its launches are recorded as.
  virtual Route route() const { return Route::direct; }

  // Asked at each launch of a selected kernel, in a graph too, until it answers `never` for the launch's group. It may
  // be asked twice about one launch, and on several threads at once, so it must be cheap and leave its state to `begin`
  // and `end`. Only those can count on the launch's parameters and attributes.
  virtual Demand wants(const Launch& launch) = 0;
  // If not, it is asked about only some launches of a steady run, and their ordinals may be too low.
  virtual bool needs_every_launch() const { return true; }
  // The context is idle, no stream is capturing, and other threads' launches on the device wait until `end` returns.
  virtual void begin(const Launch& launch) = 0;
  // The context is idle again. `ran` is false if the driver refused the launch or the kernel faulted.
  virtual void end(const Launch& launch, bool ran) = 0;
  // Only CUPTI tells this. The driver holds locks, and may not be called.
  virtual void module_loaded(uint64_t /*module*/, std::string_view /*cubin*/) {}
  virtual void context_ending(CUcontext) {}
  // What has been recorded is discarded, and every kernel is to be measured anew.
  virtual void restart() {}
};

// A launch goes to the first of these that wants it now. There are at most 32.
using Instruments = std::vector<std::unique_ptr<Instrument>>;

}  // namespace ikp

// A measurement that needs a launch to itself, such as exact counts or per-warp times.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace ikp {

struct Shape {
  std::array<uint32_t, 3> grid{}, block{};
  uint32_t shared_bytes = 0;

  bool operator<(const Shape& other) const {
    return std::tie(grid, block, shared_bytes) < std::tie(other.grid, other.block, other.shared_bytes);
  }
};

// One function in one context, for as long as its module stays loaded.
struct Kernel {
  uint64_t id;  // Never reused. A record that has it as "kernel" is tied to the kernel's name, cubin and device.
  std::string name;
  CUcontext context;
  CUdevice device;
  CUfunction handle;  // As the program passed it; see function_of.
  bool selected;      // By -k. Never so for a kernel that waits on other GPUs.
};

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
  uint64_t module;  // The id of the kernel's "module" record, or 0 if that is not known.
  Shape shape;      // As it runs. Of a kernel that fixes its own block size, that differs from what was given.
  Given given;
  CUstream stream;
  uint64_t ordinal;                // Among the kernel's observed launches, from 1.
  bool wanted_by_another = false;  // An instrument later in the list would take this launch.
};

// How a launch came about. One that is counted or timed is slower than the program's own.
enum class Route { direct, graph, counted, timed };

enum class Demand { now, later, never };

// The calls come on the launching thread, with the kernel's context current. Launches that are measured on two devices
// may overlap. An instrument that throws is reported under its `part` and is asked for nothing more.
class Instrument {
 public:
  virtual ~Instrument() = default;
  virtual const char* part() const = 0;
  // What its launches are recorded as.
  virtual Route route() const { return Route::direct; }

  // Asked at each launch of a selected kernel that it could be given, until it answers `never`. It may be asked twice
  // about one launch, and on several threads at once, so it must be cheap and leave its state to `begin` and `end`.
  virtual Demand wants(const Launch& launch) = 0;
  // The context is idle, no stream is capturing, and other threads' launches on the device wait until `end` returns.
  virtual void begin(const Launch& launch) = 0;
  // The context is idle again. `ran` is false if the driver refused the launch or the kernel faulted.
  virtual void end(const Launch& launch, bool ran) = 0;
  // Only CUPTI tells this. The driver holds locks, and may not be called.
  virtual void module_loaded(uint64_t /*module*/, std::string_view /*cubin*/) {}
  virtual void context_ending(CUcontext) {}
};

// A launch goes to the first of these that wants it now. There are at most 32.
using Instruments = std::vector<std::unique_ptr<Instrument>>;

}  // namespace ikp

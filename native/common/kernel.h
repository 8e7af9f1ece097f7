// A kernel that the process has launched, and its launches of one shape. Both last as long as the process.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

namespace ikp {

using Dim3 = std::array<uint32_t, 3>;

struct Shape {
  Dim3 grid{}, block{};
  uint32_t shared_bytes = 0;

  double threads() const { return 1.0 * grid[0] * grid[1] * grid[2] * block[0] * block[1] * block[2]; }
  bool operator==(const Shape& other) const {
    uint32_t differs = shared_bytes ^ other.shared_bytes;
    for (size_t axis = 0; axis < 3; ++axis)
      differs |= (grid[axis] ^ other.grid[axis]) | (block[axis] ^ other.block[axis]);
    return !differs;
  }
  bool operator<(const Shape& other) const {
    return std::tie(grid, block, shared_bytes) < std::tie(other.grid, other.block, other.shared_bytes);
  }
};

// What a kernel's cubin says about how it is launched.
struct Traits {
  Dim3 block{};              // The block size that it fixes, if any. It may then be launched with a block of 1.
  Dim3 cluster{1, 1, 1};     // How many blocks each unit of the grid that is given stands for.
  bool needs_graph = false;  // Its module controls the graph that it runs in.

  Shape as_it_runs(Shape given) const;
};

// How a launch came about. One that is counted or timed is slower than the program's own.
enum class Route { direct, graph, counted, timed };
constexpr std::array<const char*, 4> kRouteNames = {"direct", "graph", "counted", "timed"};

class Kernels;
struct Group;

// One function in one context, for as long as its module stays loaded.
struct Kernel {
  uint64_t id = 0;  // Never reused. A record that has it as "kernel" is tied to the kernel's name, cubin and device.
  std::string name;
  CUcontext context = nullptr;
  CUdevice device = 0;
  CUfunction handle = nullptr;  // As the program passed it; see function_of.
  bool collective = false;      // It waits on other GPUs.
  bool selected = false;        // By -k. Never so for a collective.

  std::mutex locating;
  std::atomic<bool> located{false};  // Its module has been looked for, and `traits` is set.
  std::atomic<uint64_t> module{0};   // The id of its "module" record, or 0 while that is not known.
  Traits traits;

  std::atomic<uint64_t> launches{0}, counted{0}, estimated_ns{0};
  std::map<Shape, Group*> groups;  // By the shape as it runs. Only Kernels touches it.
};

struct Group {
  Group(Kernels& all, Kernel& kernel, uint64_t id, const Shape& shape, bool mixed);

  // GPU time so far. It is guessed from the shape at each launch, and corrected once the launch's time is known.
  uint64_t estimated_ns() const { return estimated_ns_; }
  uint64_t kernel_ns() const { return kernel.estimated_ns; }
  uint64_t run_ns() const;
  // How many kernels have had more time than this one. It looks at them all.
  size_t rank() const;

  void launched(Route route, uint64_t times = 1);
  void measured(uint64_t duration_ns) { ++timed, timed_ns += duration_ns, add_time(duration_ns - guess_ns_); }
  // Returns the launches by that route since this was last called.
  uint64_t take_launches(Route route) { return unwritten_[static_cast<size_t>(route)].exchange(0); }
  void restart();

  Kernel& kernel;
  const uint64_t id;
  const Shape shape;  // As it runs.
  const bool mixed;   // The kernel has too many shapes, and this group takes all the rest.
  std::atomic<uint64_t> launches{0}, counted{0};
  std::atomic<uint64_t> timed{0}, timed_ns{0};  // The launches whose time has come in, and their sum.
  std::atomic<uint64_t> slowed_ns{0};  // How long a counted launch took, which bounds the others.
  std::atomic<uint32_t> declined{0};   // A bit for each instrument that has answered `never`.

 private:
  void add_time(uint64_t ns);

  Kernels& all_;
  const uint64_t guess_ns_;
  std::atomic<uint64_t> estimated_ns_{0};
  std::array<std::atomic<uint64_t>, kRouteNames.size()> unwritten_{};
};

}  // namespace ikp

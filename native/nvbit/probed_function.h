// One function with probes in it, and its counts over one launch.
#pragma once

#include "nvbit/segments.h"
// NVBit's header comes first: it reads cuda.h with a switch of its own.
#include <optional>

#include "common/driver.h"
#include "common/spool.h"
#include "nvbit/frame.h"

namespace ikp {

// The number of the IKP region that a function of this name begins, if it is such a marker.
std::optional<uint64_t> region_begun_by(const std::string& name);

class ProbedFunction {
 public:
  // Inserts the probes. `in_regions` picks those that look at the warp's region, which cost more.
  ProbedFunction(CUcontext context, CUfunction function, bool in_regions);

  // `regions` gives each plane's region, starting with 0 for outside every marker.
  void arm(const std::vector<uint64_t>& regions, CUdeviceptr stacks);
  // Writes what was counted since `arm`, and returns whether the function ran.
  bool write_counts(Spool& spool, uint64_t kernel, uint64_t cubin) const;
  void disarm();
  // For when the context is ending.
  void abandon() { frame_.abandon(); }

 private:
  void insert_probe(Instr& instruction, ipoint_t where, bool tests, uint32_t slot, bool in_regions);
  std::vector<Tally> summed_over_stripes() const;

  std::string name_;
  DeviceBuffer frame_{sizeof(Frame)};
  std::vector<Run> runs_;
  // A slot for each run, then one for the second probe of each opaque ending.
  uint32_t slots_ = 0;
  bool has_indirect_branch_ = false;
  std::vector<uint64_t> regions_;
  std::optional<DeviceBuffer> tallies_;
};

}  // namespace ikp

// The right to sample one GPU, which one context on the machine holds at a time.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace ikp {

// CUPTI lets a second sampler be set up on a GPU, then shuts itself down at that context's first launch.
class SamplerClaim {
 public:
  // Throws if another context, of this process or another, has it.
  explicit SamplerClaim(CUdevice device);
  SamplerClaim(const SamplerClaim&) = delete;
  ~SamplerClaim();

 private:
  size_t slot_;
  int socket_ = -1;
};

}  // namespace ikp

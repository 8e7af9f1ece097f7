// Tells which pages of a region are in use, and which a launch changed, without copying them off the GPU.
#pragma once

#include "capture/regions.h"

namespace ikp::capture {

constexpr uint64_t kPage = 64 << 10;  // Pages count from a region's start.

// It belongs to the context that was current when it was made, and ends with that context.
class PageHasher {
 public:
  PageHasher();
  // A page of zeros has the hash 0. The driver clears what it allocates, so that is all that a pool has not yet used.
  std::vector<uint64_t> hashes(const Region& region) const;

 private:
  CUfunction kernel_ = nullptr;
};

void copy_to_host(char* to, CUdeviceptr from, size_t bytes);

}  // namespace ikp::capture

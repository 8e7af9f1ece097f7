// What the host and the injected code agree on. workbench/model/accesses.py reads the same Access.
#pragma once

#include <cstdint>

namespace ikp {

// One warp's issue of one memory operand.
struct Access {
  uint32_t site;   // Its place in the list that precedes the accesses.
  uint32_t block;  // x + gridDim.x * (y + gridDim.y * z)
  uint16_t sm, warp;
  uint32_t lanes;                     // Those that access memory. The addresses of the others mean nothing.
  uint32_t shared_lanes, local_lanes;  // Of a generic access: the lanes whose address is in that space.
  uint64_t sequence;                   // From 1. It is written last, and tells the host that the rest is there.
  uint64_t addresses[32];
};
static_assert(sizeof(Access) == 288);

// A shared address has so many bits. Above those of a cp.async's destination are the low bits of its source.
constexpr int kWindowBits = 24;
constexpr uint32_t kEndOfTrace = UINT32_MAX;  // As a site.
constexpr uint64_t kRingSize = 1 << 16;

// In host memory. A warp waits while the ring is full, so nothing is lost and nothing grows.
struct Ring {
  Access accesses[kRingSize];
  uint64_t taken;  // How many the host has passed on.
};

// In device memory.
struct Channel {
  Ring* ring;
  unsigned long long next;  // The number of the next access, from 0.
  unsigned long long room;  // Accesses below this number have a free slot. It saves asking the host each time.
  uint64_t blocks;          // Only blocks below this number are traced.
};

}  // namespace ikp

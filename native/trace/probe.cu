// The function that NVBit calls before each memory operand.
#include "trace/channel.h"

namespace {

using namespace ikp;

constexpr unsigned kPollNanoseconds = 500'000;  // Thousands of warps may be polling, across the bus that drains them.

__device__ __forceinline__ uint64_t reserve(Channel& channel) {
  uint64_t number = atomicAdd(&channel.next, 1);
  volatile unsigned long long& room = channel.room;
  while (number >= room) {
    uint64_t taken = *static_cast<volatile uint64_t*>(&channel.ring->taken);
    atomicMax(&channel.room, taken + kRingSize);
    if (number >= taken + kRingSize) __nanosleep(kPollNanoseconds);
  }
  return number;
}

}  // namespace

extern "C" __device__ __noinline__ void ikp_wb_trace(uint64_t address, uint64_t source, Channel* channel, int guard,
                                                     int predicate, int negated, unsigned site, int is_generic) {
  // Votes are over the active lanes alone, so that the probe joins no fragments that the program left apart.
  unsigned active = __activemask(), lanes = __ballot_sync(active, guard && (predicate != 0) != negated);
  uint64_t block = blockIdx.x + uint64_t{gridDim.x} * (blockIdx.y + gridDim.y * blockIdx.z);
  if (!lanes || block >= channel->blocks) return;
  const void* pointer = reinterpret_cast<const void*>(address);
  unsigned shared_lanes = __ballot_sync(active, is_generic && __isShared(pointer));
  unsigned local_lanes = __ballot_sync(active, is_generic && __isLocal(pointer));

  unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  unsigned lane = thread % 32, leader = __ffs(active) - 1, sm;
  uint64_t number = __shfl_sync(active, lane == leader ? reserve(*channel) : 0, leader);
  Access& access = channel->ring->accesses[number % kRingSize];
  access.addresses[lane] = source ? source << kWindowBits | address % (1 << kWindowBits) : address;
  if (lane == leader) {
    asm("mov.u32 %0, %%smid;" : "=r"(sm));
    access.site = site;
    access.block = block;
    access.sm = sm;
    access.warp = thread / 32;
    access.lanes = lanes;
    access.shared_lanes = shared_lanes & lanes;
    access.local_lanes = local_lanes & lanes;
  }
  __threadfence_system();
  __syncwarp(active);
  if (lane == leader) *static_cast<volatile uint64_t*>(&access.sequence) = number + 1;
}

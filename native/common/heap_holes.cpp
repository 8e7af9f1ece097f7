#include "common/heap_holes.h"

#include <cstdint>
#include <cstdlib>
#include <utility>

namespace ikp {
namespace {

// glibc's malloc: a block has a header, its size goes in steps, and each thread keeps a few freed ones of each size.
constexpr size_t kHeader = 8, kSmallest = 32, kStep = 16, kLargestKept = 1040, kKeptOfASize = 7;
// Once this much comes in one piece, no smaller hole is left: malloc takes the best fit.
constexpr size_t kStretch = 64 << 10;
constexpr size_t kMostHeldBytes = 8 << 20;  // docs/reference/recording.md states it.

}  // namespace

void HeapHoles::fill() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !is_due_.exchange(false)) return;
  release();
  for (size_t bytes = kSmallest; bytes <= kLargestKept; bytes += kStep)
    for (size_t i = 0; i < kKeptOfASize; ++i) hold(bytes);
  hold(kStretch);  // A large request has malloc merge the blocks that it had set aside by size.
  for (size_t stretch = 0; stretch < kStretch;) {
    const auto before = reinterpret_cast<uintptr_t>(last_);
    if (!hold(kSmallest)) return;
    stretch = reinterpret_cast<uintptr_t>(last_) == before + kSmallest ? stretch + kSmallest : 0;
  }
}

bool HeapHoles::hold(size_t bytes) {
  auto* block = held_bytes_ + bytes <= kMostHeldBytes ? static_cast<Block*>(std::malloc(bytes - kHeader)) : nullptr;
  if (!block) return false;
  block->earlier = std::exchange(last_, block);
  held_bytes_ += bytes;
  return true;
}

void HeapHoles::release() {
  while (last_) std::free(std::exchange(last_, last_->earlier));
  held_bytes_ = 0;
}

}  // namespace ikp

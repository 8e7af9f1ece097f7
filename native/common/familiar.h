// The launches that one thread has made before, so that the next of that kernel and shape is known without a lock.
#pragma once

#include "common/gate.h"

namespace ikp {

class FamiliarLaunches {
 public:
  struct Key {
    CUcontext context = nullptr;
    CUfunction handle = nullptr;
    Shape given;
    uint32_t era = 0;  // See Kernels::era.
  };
  struct alignas(64) Entry {
    Key key;
    Group* group = nullptr;
    Gate* gate = nullptr;
  };

  const Entry* find(const Key& key) const {
    for (size_t tries = 0, place = home(key); tries < kMostTries; ++tries)
      if (const Entry& entry = entries_[place + tries]; is_same(entry.key, key)) return &entry;
    return nullptr;
  }

  // It may take the place of another.
  void add(const Entry& entry) {
    if (find(entry.key)) return;
    Entry* const first = &entries_[home(entry.key)];
    Entry* free = first;
    while (free < first + kMostTries - 1 && free->group && free->key.era == entry.key.era) ++free;
    *free = entry;
  }

 private:
  static constexpr size_t kBits = 9, kMostTries = 4;

  static bool is_same(const Key& one, const Key& other) {
    return one.handle == other.handle && one.context == other.context && one.era == other.era &&
           one.given == other.given;
  }

  static size_t home(const Key& key) {
    const auto [x, y, z] = key.given.grid;
    const uint64_t mixed = reinterpret_cast<uintptr_t>(key.handle) + (uint64_t{x} << 16) + (uint64_t{y + 31 * z} << 32);
    return mixed * 0x9E3779B97F4A7C15 >> (64 - kBits);
  }

  std::array<Entry, (1 << kBits) + kMostTries> entries_;
};

}  // namespace ikp

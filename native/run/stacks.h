// Takes the host's stack at some launches. Which frame is the user's is decided afterwards.
#pragma once

#include <unordered_map>

#include "common/spool.h"

namespace ikp {

struct StackSample {
  uint32_t id = 0;      // Of a "stack" record; 0 if none was taken.
  uint32_t weight = 0;  // How many launches it stands for.
};

class Stacks {
 public:
  explicit Stacks(Spool& spool) : spool_(spool) {}

  // Takes every one of a group's first launches, then ever fewer of the later ones, at random.
  // A launch that stands for `weight` of them is so much likelier to be taken.
  StackSample sample(uint64_t earlier_launches, uint32_t weight);

 private:
  uint32_t take();
  template <typename Describe>
  uint32_t intern(uint64_t hash, Describe describe);

  Spool& spool_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, uint32_t> ids_;  // By hash.
};

}  // namespace ikp

// Reads from each loaded cubin what the driver does not tell about its kernels.
#pragma once

#include <string_view>

#include "common/kernel.h"

namespace ikp {

class ModuleTraits {
 public:
  void read(uint64_t module, std::string_view cubin);
  Traits of(uint64_t module, const std::string& kernel) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<uint64_t, std::string>, Traits> unusual_;
};

}  // namespace ikp

// Prints the size that the collector gives each of CUPTI's parameter blocks.
#include <cstdio>

#include "cupti/params.h"

template <typename Block>
void report(const char* name) {
  Block block = ikp::sized<Block>();
  std::printf("%s %zu\n", name, *reinterpret_cast<size_t*>(&block));
}

int main() {
#define REPORT(function, Block, last) report<Block>(#Block);
  IKP_CUPTI_BLOCKS(REPORT)
}

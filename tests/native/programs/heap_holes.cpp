// Leaves argv[1] holes in its heap, a page apart, and has them filled argv[2] times. It prints the bytes that the
// filling holds, and the page of each of 1,000 small objects that it then allocates.
#include "common/heap_holes.h"

#include <malloc.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

size_t size_of(size_t object) { return 40 + object % 30 * 16; }

int main(int, char** argv) {
  std::vector<void*> holes(std::atoi(argv[1])), between(holes.size());
  std::vector<uintptr_t> pages(1000);
  for (size_t i = 0; i < holes.size(); ++i) holes[i] = std::malloc(size_of(i)), between[i] = std::malloc(4096);
  for (void* hole : holes) std::free(hole);
  for (size_t i = 0; i < holes.size() / 10; ++i) std::free(between[i]);  // These merge into one large hole.

  ikp::HeapHoles filler;
  const size_t before = mallinfo2().uordblks;
  for (int i = 0; i < std::atoi(argv[2]); ++i) filler.mark_due(), filler.fill_if_due();
  filler.fill_if_due();
  const size_t held = mallinfo2().uordblks - before;

  for (size_t i = 0; i < pages.size(); ++i) pages[i] = reinterpret_cast<uintptr_t>(std::malloc(size_of(i))) / 4096;
  std::printf("%zu", held);
  for (uintptr_t page : pages) std::printf(" %lu", page);
}

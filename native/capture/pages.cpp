#include "capture/pages.h"

#include <algorithm>

#include "common/driver.h"

namespace ikp::capture {
namespace {

constexpr uint64_t kFewestPagesForGpu = 4;
constexpr unsigned kThreads = 256;

// A block to a page. Each word that is not zero is mixed with its position, and the results are summed.
constexpr char kHashPages[] = R"(
.version 6.3
.target sm_50
.address_size 64
.visible .entry ikp_wb_hash_pages(.param .u64 memory, .param .u64 hashes) {
  .reg .pred used, again;
  .reg .b32 page, thread;
  .reg .b64 start, out, at, address, word, mixed, upper, sum;
  ld.param.u64 start, [memory];
  ld.param.u64 out, [hashes];
  mov.u32 page, %ctaid.x;
  mov.u32 thread, %tid.x;
  mad.wide.u32 start, page, 65536, start;
  mad.wide.u32 out, page, 8, out;
  mul.wide.u32 at, thread, 8;
  mov.u64 sum, 0;
NEXT:
  add.u64 address, start, at;
  ld.global.u64 word, [address];
  mad.lo.u64 mixed, at, 0x9e3779b97f4a7c15, word;
  shr.u64 upper, mixed, 32;
  xor.b64 mixed, mixed, upper;
  mul.lo.u64 mixed, mixed, 0xbf58476d1ce4e5b9;
  shr.u64 upper, mixed, 29;
  xor.b64 mixed, mixed, upper;
  mul.lo.u64 mixed, mixed, 0x94d049bb133111eb;
  shr.u64 upper, mixed, 32;
  xor.b64 mixed, mixed, upper;
  setp.ne.u64 used, word, 0;
  @used add.u64 sum, sum, mixed;
  add.u64 at, at, 2048;
  setp.lt.u64 again, at, 65536;
  @again bra NEXT;
  setp.ne.u64 used, sum, 0;
  @used red.global.add.u64 [out], sum;
  ret;
})";

uint64_t hash_on_host(CUdeviceptr address, size_t bytes) {
  std::string page(bytes, '\0');
  copy_to_host(page.data(), address, bytes);
  return page.find_first_not_of('\0') == page.npos ? 0 : std::hash<std::string>{}(page) | 1;
}

}  // namespace

void copy_to_host(char* to, CUdeviceptr from, size_t bytes) {
  IKP_CUDA(cuMemcpy, reinterpret_cast<CUdeviceptr>(to), from, bytes);
}

PageHasher::PageHasher() {
  CUmodule module;
  IKP_CUDA(cuModuleLoadData, &module, kHashPages);
  IKP_CUDA(cuModuleGetFunction, &kernel_, module, "ikp_wb_hash_pages");
}

std::vector<uint64_t> PageHasher::hashes(const Region& region) const {
  std::vector<uint64_t> hashes;
  const uint64_t whole_pages = region.size / kPage;
  // A kernel that read managed memory would move it.
  if (whole_pages >= kFewestPagesForGpu && region.address % 8 == 0 && region.kind != Kind::managed) {
    DeviceBuffer sums(whole_pages * sizeof(uint64_t));
    CUdeviceptr memory = region.address, out = sums.address();
    void* parameters[] = {&memory, &out};
    IKP_CUDA(cuLaunchKernel, kernel_, whole_pages, 1, 1, kThreads, 1, 1, 0, nullptr, parameters, nullptr);
    hashes = sums.read<uint64_t>();
  }
  for (uint64_t at = hashes.size() * kPage; at < region.size; at += kPage)
    hashes.push_back(hash_on_host(region.address + at, std::min(kPage, region.size - at)));
  return hashes;
}

}  // namespace ikp::capture

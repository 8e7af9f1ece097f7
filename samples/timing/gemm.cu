// A tiled single-precision GEMM with four regions. A block computes 64x64 of C, and a thread 4x4.
// With -DSPLIT_LOAD, the two tiles' loads are a region each, and the wait at the barrier is none.
// With -DSIMPLE, a block computes 32x32 and a thread one element, so there is little work between the markers.
#include <ikp_wb/region.cuh>

#include "sample.cuh"

constexpr int kSize = 4096;
constexpr int kDepth = 32;
#ifdef SIMPLE
constexpr int kTile = 32, kPatch = 1;
#else
constexpr int kTile = 64, kPatch = 4;
#endif
constexpr int kThreads = kTile / kPatch * kTile / kPatch;

__global__ void __launch_bounds__(kThreads)
    gemm(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int size) {
  __shared__ float tile_a[kTile][kDepth];
  __shared__ float tile_b[kDepth][kTile];
  const int row = threadIdx.x / (kTile / kPatch) * kPatch;
  const int column = threadIdx.x % (kTile / kPatch) * kPatch;
  a += blockIdx.y * kTile * size;
  b += blockIdx.x * kTile;
  c += blockIdx.y * kTile * size + blockIdx.x * kTile;
  float sums[kPatch][kPatch] = {};

  const auto load_a = [&](int start) {
#pragma unroll
    for (int n = 0; n < kTile * kDepth / kThreads; ++n) {
      const unsigned i = n * kThreads + threadIdx.x;
      tile_a[i / kDepth][i % kDepth] = a[i / kDepth * size + start + i % kDepth];
    }
  };
  const auto load_b = [&](int start) {
#pragma unroll
    for (int n = 0; n < kTile * kDepth / kThreads; ++n) {
      const unsigned i = n * kThreads + threadIdx.x;
      tile_b[i / kTile][i % kTile] = b[(start + i / kTile) * size + i % kTile];
    }
  };

  for (int start = 0; start < size; start += kDepth) {
#ifdef SPLIT_LOAD
    IKP_WB_BEGIN(load_a);
    load_a(start);
    IKP_WB_END(load_a);
    IKP_WB_BEGIN(load_b);
    load_b(start);
    IKP_WB_END(load_b);
    __syncthreads();
#else
    IKP_WB_BEGIN(load);
    load_a(start);
    load_b(start);
    IKP_WB_END(load);
    IKP_WB_BEGIN(wait);
    __syncthreads();
    IKP_WB_END(wait);
#endif

    IKP_WB_BEGIN(compute);
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      for (int y = 0; y < kPatch; ++y) {
        for (int x = 0; x < kPatch; ++x) sums[y][x] += tile_a[row + y][k] * tile_b[k][column + x];
      }
    }
    IKP_WB_END(compute);
    __syncthreads();
  }

  IKP_WB_BEGIN(store);
  for (int y = 0; y < kPatch; ++y) {
    for (int x = 0; x < kPatch; ++x) c[(row + y) * size + column + x] = sums[y][x];
  }
  IKP_WB_END(store);
}

int main() {
  constexpr size_t kCount = size_t{kSize} * kSize;
  const float* a = device_floats(kCount);
  const float* b = device_floats(kCount);
  float* c = device_floats(kCount);
  run("gemm", c, kCount, [&] { gemm<<<dim3(kSize / kTile, kSize / kTile), kThreads>>>(a, b, c, kSize); });
}

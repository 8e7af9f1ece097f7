// Pairs for the causes that the other sets leave out, and three kernels at a limit of the machine.
// Build with: nvcc -O3 -lineinfo -arch=sm_90 more.cu
#include <cstdint>

#include "../harness.cuh"

KERNEL scan_slow(float* out, const float* in) {
  __shared__ float part[512];
  part[threadIdx.x] = in[thread_index()];
  for (int step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    float before = threadIdx.x >= step ? part[threadIdx.x - step] : 0;
    __syncthreads();
    part[threadIdx.x] += before;
  }
  out[thread_index()] = part[threadIdx.x];
}
__device__ float warp_scan(float x) {
  for (int step = 1; step < 32; step *= 2) {
    float before = __shfl_up_sync(~0u, x, step);
    if (threadIdx.x % 32 >= step) x += before;
  }
  return x;
}
KERNEL scan_fixed(float* out, const float* in) {
  __shared__ float totals[32];
  float x = warp_scan(in[thread_index()]);
  if (threadIdx.x % 32 == 31) totals[threadIdx.x / 32] = x;
  __syncthreads();
  if (threadIdx.x < 32) totals[threadIdx.x] = warp_scan(threadIdx.x < 16 ? totals[threadIdx.x] : 0);
  __syncthreads();
  out[thread_index()] = x + (threadIdx.x >= 32 ? totals[threadIdx.x / 32 - 1] : 0);
}

KERNEL planes_slow(float* out, const float* in) {
  for (int k = 0; k < 4; ++k) out[thread_index() + k * (kSize / 2)] = 2 * in[thread_index() + k * (kSize / 2)];
}
KERNEL planes_fixed(float* __restrict__ out, const float* __restrict__ in) {
  for (int k = 0; k < 4; ++k) out[thread_index() + k * (kSize / 2)] = 2 * in[thread_index() + k * (kSize / 2)];
}

__device__ void unfold(float* out, const float* in, int n, int width, int height, int channels, int window) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) {
    int x = i % width, y = i / width % height, tap = i / width / height % (window * window);
    int channel = i / width / height / (window * window) % channels;
    out[i] = in[(channel * height + y + tap / window) * width + x + tap % window];
  }
}
KERNEL unfold_slow(float* out, const float* in, int n, int w, int h, int c, int k) { unfold(out, in, n, w, h, c, k); }
KERNEL unfold_fixed(float* out, const float* in, int n, int, int, int, int) { unfold(out, in, n, 128, 128, 64, 4); }

KERNEL filter_slow(float* out, const float* in) {
  __shared__ float signal[256 + 64], taps[64];
  for (int i = threadIdx.x; i < 256 + 64; i += 256) signal[i] = in[blockIdx.x * 256 + i];
  if (threadIdx.x < 64) taps[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 64; ++k) sum += taps[k] * signal[threadIdx.x + k];
  out[thread_index()] = sum;
}
KERNEL filter_fixed(float* out, const float* in) {
  __shared__ float signal[5 * 256 + 64], taps[64];
  for (int i = threadIdx.x; i < 5 * 256 + 64; i += 256) signal[i] = in[blockIdx.x * 5 * 256 + i];
  if (threadIdx.x < 64) taps[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  float sum[5] = {};
#pragma unroll
  for (int k = 0; k < 64; ++k)
    for (int r = 0; r < 5; ++r) sum[r] += taps[k] * signal[5 * threadIdx.x + r + k];
  __syncthreads();
  for (int r = 0; r < 5; ++r) signal[5 * threadIdx.x + r] = sum[r];
  __syncthreads();
  for (int r = 0; r < 5; ++r) out[(blockIdx.x * 5 + r) * 256 + threadIdx.x] = signal[r * 256 + threadIdx.x];
}

__device__ void walk(float* out, const float* in, int* table, int steps) {
  table[threadIdx.x] = (threadIdx.x + 32 * int(in[blockIdx.x] * 7 + 1)) % 256;
  __syncthreads();
  int at = threadIdx.x;
#pragma unroll 4
  for (int k = 0; k < steps; ++k) at = table[at];
  out[thread_index()] = at;
}
KERNEL walk_slow(float* out, const float* in, int steps) {
  extern __shared__ char raw[];
  walk(out, in, (int*)(((uintptr_t)raw + 127) & ~(uintptr_t)127), steps);
}
KERNEL walk_fixed(float* out, const float* in, int steps) {
  extern __shared__ char raw[];
  walk(out, in, (int*)(raw + (-(uintptr_t)raw & 127)), steps);
}

struct Curve { float knots[96]; };
__device__ __noinline__ float knot(const Curve& curve, int i) { return curve.knots[i]; }
KERNEL curve_slow(float* out, const float* in, Curve curve) { out[thread_index()] = in[thread_index()] * knot(curve, blockIdx.x % 96); }
KERNEL curve_fixed(float* out, const float* in, const __grid_constant__ Curve curve) {
  out[thread_index()] = in[thread_index()] * knot(curve, blockIdx.x % 96);
}

template <int kUnroll>
__device__ void stir(unsigned* out, const unsigned* in, int rounds) {
  unsigned a = in[thread_index()], b = ~a;
#pragma unroll 1
  for (int r = 0; r < rounds; r++)
#pragma unroll kUnroll
    for (unsigned k = 0; k < 3200; k++) a = a * 2654435761u + b, b = (b >> 3) ^ a ^ 40503u;
  out[thread_index()] = a + b;
}
KERNEL stir_slow(unsigned* out, const unsigned* in, int rounds) { stir<3200>(out, in, rounds); }
KERNEL stir_fixed(unsigned* out, const unsigned* in, int rounds) { stir<64>(out, in, rounds); }

// 280 blocks of 1,024 threads are two waves of 264, the second nearly empty.
__device__ void orbit(float* out, const float* in, int items, int trips) {
  for (int i = thread_index(); i < items; i += gridDim.x * blockDim.x) {
    float x = in[i];
    for (int t = 0; t < trips; ++t) x = __sinf(x) + .5f;
    out[i] = x;
  }
}
KERNEL orbit_slow(float* out, const float* in, int items, int trips) { orbit(out, in, items, trips); }
KERNEL orbit_fixed(float* out, const float* in, int items, int trips) { orbit(out, in, items, trips); }

KERNEL total_slow(float* out, const float* in) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, in[thread_index()]);
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}
KERNEL total_fixed(float* out, const float* in) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  float sum = in[thread_index()];
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(&total, sum);
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}

KERNEL quartiles_slow(unsigned* counts, const float* in) { atomicAdd(counts + int(in[thread_index()] * 4), 1); }
KERNEL quartiles_fixed(unsigned* counts, const float* in) {
  int quartile = in[thread_index()] * 4;
  for (int k = 0; k < 4; ++k) {
    int count = __syncthreads_count(quartile == k);
    if (threadIdx.x == 0) atomicAdd(counts + k, count);
  }
}

KERNEL tally_slow(float* out, const float* in, int n) {
  float sums[8] = {};
  for (int k = 0; k < n; ++k) {
    float x = in[k * gridDim.x * blockDim.x + thread_index()];
    sums[int(x * 8) & 7] += x;
  }
  out[thread_index()] = sums[0] * sums[1] + sums[2] * sums[3] + sums[4] * sums[5] + sums[6] * sums[7];
}
KERNEL tally_fixed(float* out, const float* in, int n) {
  __shared__ float sums[8][256];
  for (int k = 0; k < 8; ++k) sums[k][threadIdx.x] = 0;
  for (int k = 0; k < n; ++k) {
    float x = in[k * gridDim.x * blockDim.x + thread_index()];
    sums[int(x * 8) & 7][threadIdx.x] += x;
  }
  float result = 0;
  for (int k = 0; k < 8; k += 2) result += sums[k][threadIdx.x] * sums[k + 1][threadIdx.x];
  out[thread_index()] = result;
}

__device__ void by_kind(float* out, const float* in, bool is_odd, int trips) {
  float x = in[thread_index()];
  if (is_odd) for (int t = 0; t < trips; ++t) x = x * x * .5f + .1f;
  else for (int t = 0; t < trips; ++t) x = fmaxf(x * .9f, .2f) + .05f;
  out[thread_index()] = x;
}
KERNEL kinds_slow(float* out, const float* in, int trips) { by_kind(out, in, threadIdx.x & 1, trips); }
KERNEL kinds_fixed(float* out, const float* in, int trips) { by_kind(out, in, threadIdx.x & 128, trips); }

struct Pixel { unsigned char r, g, b, a; };
struct alignas(4) PackedPixel { unsigned char r, g, b, a; };
template <typename P>
__device__ void darken(P* out, const P* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) {
    P p = in[i];
    out[i] = {uint8_t(p.r / 2), uint8_t(p.g / 2), uint8_t(p.b / 2), p.a};
  }
}
KERNEL darken_slow(Pixel* out, const Pixel* in, int n) { darken(out, in, n); }
KERNEL darken_fixed(PackedPixel* out, const PackedPixel* in, int n) { darken(out, in, n); }

KERNEL limit_triad(float* __restrict__ out, const float* __restrict__ in) {
  for (int k = 0; k < 4; ++k) {
    int i = blockIdx.x * 1024 + k * 256 + threadIdx.x;
    out[i] = in[i] + 3 * in[i + 2 * kSize];
  }
}
KERNEL limit_fp64(double* out, const float* in, int trips) {
  double x = in[thread_index()], a = x, b = x + 1;
  for (int t = 0; t < trips; ++t) a = a * x + 1, b = b * x + 2;
  out[thread_index()] = a + b;
}
KERNEL limit_l2(float4* out, const float4* in, int n, int rounds) {
  float4 sum = {};
  for (int r = 0; r < rounds; ++r)
    for (int i = (thread_index() + r * 77 * 256) % (gridDim.x * 256); i < n; i += gridDim.x * 256) {
      float4 v = __ldcg(in + i);
      sum = {sum.x + v.x, sum.y + v.y, sum.z + v.z, sum.w + v.w};
    }
  out[thread_index()] = sum;
}

int main() {
  float *out, *in;
  allocate(&out, &in);
  PAIR(scan, kSize / 512, 512);
  PAIR(planes, kSize / 2 / 256, 256);
  PAIR(unfold, 2112, 256, kSize, 128, 128, 64, 4);
  TIME(filter_slow, 20480, 256), TIME(filter_fixed, 4096, 256);
  time_kernel("walk_slow", walk_slow, 2112, 256, 2048, out, in, 512), time_kernel("walk_fixed", walk_fixed, 2112, 256, 2048, out, in, 512);
  PAIR(curve, 8192, 256, Curve{});
  PAIR(stir, 528, 64, 4);
  TIME(orbit_slow, 280, 1024, 280 * 1024, 1024), TIME(orbit_fixed, 2240, 128, 280 * 1024, 1024);
  PAIR(total, 4096, 256);
  PAIR(quartiles, 4096, 256);
  PAIR(tally, 1056, 256, 64);
  PAIR(kinds, 4224, 256, 256);
  PAIR(darken, 2112, 256, kSize);
  TIME(limit_triad, 2 * kSize / 1024, 256), TIME(limit_fp64, 4224, 256, 512), TIME(limit_l2, 1056, 256, 1 << 20, 32);
  return cudaDeviceSynchronize() != cudaSuccess;
}

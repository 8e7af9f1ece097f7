// Pairs in the shapes of everyday kernels, and five kernels at a limit of the machine.
// Build with: nvcc -O3 -lineinfo -arch=sm_90 timed.cu
#include <cuda_fp16.h>

#include "../harness.cuh"

__device__ float warp_sum(float x) {
  for (int step = 16; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}

// Each block adds up the squares of its part of a row.
__device__ void row_norm(float* out, const float* in, int columns) {
  const float* part = in + (blockIdx.x * gridDim.y + blockIdx.y) * columns;
  float sum = 0;
  for (int c = threadIdx.x; c < columns; c += blockDim.x) sum += part[c] * part[c];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) atomicAdd(out + 64 * blockIdx.x, sum);
}
KERNEL norms_slow(float* out, const float* in, int columns) { row_norm(out, in, columns); }
KERNEL norms_fixed(float* out, const float* in, int columns) { row_norm(out, in, columns); }

__device__ void iterate(float* out, const float* in, int trips) {
  float x = in[thread_index()], y = 0.5f;
  for (int t = 0; t < trips; ++t) x = x * y + 0.25f, y = y * x - 0.125f;
  out[thread_index()] = x + y;
}
KERNEL eight_slow(float* out, const float* in, int trips) { iterate(out, in, trips); }
KERNEL eight_fixed(float* out, const float* in, int trips) { iterate(out, in, trips); }
KERNEL rounds_slow(float* out, const float* in, int trips) { iterate(out, in, trips); }
KERNEL rounds_fixed(float* out, const float* in, int trips) { iterate(out, in, trips); }

KERNEL axpy_slow(float* out, const float* in) { out[thread_index()] += 2 * in[thread_index()]; }
KERNEL axpy_fixed(float* out, const float* in) { out[thread_index()] += 2 * in[thread_index()]; }

KERNEL center_slow(float* out, const float* in) {
  __shared__ float part[1024];
  float x = part[threadIdx.x] = in[thread_index()];
  __syncthreads();
  for (int step = blockDim.x / 2; step; step /= 2) {
    if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];
    __syncthreads();
  }
  out[thread_index()] = x - part[0] / 1024;
}
KERNEL center_fixed(float* out, const float* in) {
  __shared__ float part[32];
  float x = in[thread_index()], sum = warp_sum(x);
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = sum;
  __syncthreads();
  out[thread_index()] = x - warp_sum(part[threadIdx.x % 32]) / 1024;
}

KERNEL shift_slow(float* out, const float* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) out[i] = in[i] + 1;
}
KERNEL shift_fixed(float* out, const float* in, int n) {
  int stride = gridDim.x * blockDim.x;
  for (int i = thread_index(); i < n; i += 4 * stride) {
    float x[4];
    for (int k = 0; k < 4; ++k) x[k] = in[i + k * stride];
    for (int k = 0; k < 4; ++k) out[i + k * stride] = x[k] + 1;
  }
}

template <typename Index>
__device__ void add_bias(float* out, const float* in, Index width, Index height, Index channels) {
  Index i = thread_index(), x = i % width, y = i / width % height, c = i / width / height % channels;
  out[i] = in[i] + in[c] + (x == 0 || y == 0);
}
KERNEL bias_slow(float* out, const float* in, long width, long height, long channels) { add_bias(out, in, width, height, channels); }
KERNEL bias_fixed(float* out, const float* in, long, long, long) { add_bias(out, in, 56u, 56u, 96u); }

KERNEL relax_slow(float* out, const float* in, float mass, int trips) {
  float x = in[thread_index()], v = 0;
  for (int t = 0; t < trips; ++t) v -= (x + 2) / mass, x += v * 0.01f;
  out[thread_index()] = x;
}
KERNEL relax_fixed(float* out, const float* in, float mass, int trips) {
  float x = in[thread_index()], v = 0, inverse = 1 / mass;
  for (int t = 0; t < trips; ++t) v -= (x + 2) * inverse, x += v * 0.01f;
  out[thread_index()] = x;
}

KERNEL bell_slow(float* out, const float* in) {
  float x = in[thread_index()];
  out[thread_index()] = exp(-0.5 * x * x) / sqrt(2.0 + x);
}
KERNEL bell_fixed(float* out, const float* in) {
  float x = in[thread_index()];
  out[thread_index()] = expf(-0.5f * x * x) / sqrtf(2.0f + x);
}

KERNEL gamma_slow(float* out, const float* in, float power) { out[thread_index()] = powf(in[thread_index()], power); }
KERNEL gamma_fixed(float* out, const float* in, float power) { out[thread_index()] = __powf(in[thread_index()], power); }

KERNEL fourier_slow(float* out, const float* in, int terms) {
  float x = in[thread_index()], sum = 0;
  for (int k = 1; k <= terms; ++k) sum += sinf(k * x) + cosf(k * x);
  out[thread_index()] = sum;
}
KERNEL fourier_fixed(float* out, const float* in, int terms) {
  float x = in[thread_index()], sum = 0;
  for (int k = 1; k <= terms; ++k) sum += __sinf(k * x) + __cosf(k * x);
  out[thread_index()] = sum;
}

KERNEL taps_slow(float* out, const float* in, int taps) {
  for (int k = 0; k < taps; ++k) out[thread_index()] += in[thread_index() + k] * in[k];
}
KERNEL taps_fixed(float* __restrict__ out, const float* __restrict__ in, int taps) {
  for (int k = 0; k < taps; ++k) out[thread_index()] += in[thread_index() + k] * in[k];
}

// Distances between two sets of points. A thread takes kEach points of each set.
template <int kEach>
__device__ void distances(float* out, const float* in, int depth) {
  __shared__ float a[kEach * 16][17], b[16][kEach * 16 + 1];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 * kEach + y, column = blockIdx.x * 16 * kEach + x;
  float sums[kEach][kEach] = {};
  for (int first = 0; first < depth; first += 16) {
    for (int i = 0; i < kEach; ++i) {
      a[y + 16 * i][x] = in[(row + 16 * i) * depth + first + x];
      b[y][x + 16 * i] = in[(first + y) * 1024 + column + 16 * i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      for (int i = 0; i < kEach; ++i)
        for (int j = 0; j < kEach; ++j) sums[i][j] += fabsf(a[y + 16 * i][k] - b[k][x + 16 * j]);
    __syncthreads();
  }
  for (int i = 0; i < kEach; ++i)
    for (int j = 0; j < kEach; ++j) out[(row + 16 * i) * 1024 + column + 16 * j] = sums[i][j];
}
KERNEL taxicab_slow(float* out, const float* in, int depth) { distances<1>(out, in, depth); }
KERNEL taxicab_fixed(float* out, const float* in, int depth) { distances<4>(out, in, depth); }

KERNEL residual_slow(half* out, const half* in, int n) {
  if (thread_index() < n) out[thread_index()] = in[thread_index()] + in[n + thread_index()];
}
KERNEL residual_fixed(uint4* out, const uint4* in, int n) {
  if (thread_index() >= n) return;
  uint4 a = in[thread_index()], b = in[n + thread_index()];
  for (int k = 0; k < 4; ++k) ((half2*)&a)[k] += ((half2*)&b)[k];
  out[thread_index()] = a;
}

KERNEL energy_slow(double* out, const float* in) { atomicAdd(out, in[thread_index()] * in[thread_index()]); }
KERNEL energy_fixed(double* out, const float* in) {
  float sum = warp_sum(in[thread_index()] * in[thread_index()]);
  if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

KERNEL weights_slow(float* out, const float* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(out + int(in[i] * 256), in[i]);
}
KERNEL weights_fixed(float* out, const float* in, int n) {
  __shared__ float bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(bins + int(in[i] * 256), in[i]);
  __syncthreads();
  atomicAdd(out + threadIdx.x, bins[threadIdx.x]);
}

__device__ void window(float* out, const float* in, int trips) {
  float sums[48] = {};
  for (int t = 0; t < trips; ++t) {
    float x = in[thread_index() + t * 256];
#pragma unroll
    for (int k = 0; k < 48; ++k) sums[k] = sums[k] * x + k;
  }
  float product = 1;
#pragma unroll
  for (int k = 0; k < 48; ++k) product *= sums[k];
  out[thread_index()] = product;
}
KERNEL __launch_bounds__(256, 6) capped_slow(float* out, const float* in, int trips) { window(out, in, trips); }
KERNEL __launch_bounds__(256, 2) capped_fixed(float* out, const float* in, int trips) { window(out, in, trips); }

template <int kPad>
__device__ void transpose(float* out, const float* in, int n) {
  __shared__ float tile[32][32 + kPad];
  int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int k = 0; k < 32; k += 8) tile[threadIdx.y + k][x] = in[(top + threadIdx.y + k) * n + left + x];
  __syncthreads();
  for (int k = 0; k < 32; k += 8) out[(left + threadIdx.y + k) * n + top + x] = tile[x][threadIdx.y + k];
}
KERNEL tile_slow(float* out, const float* in, int n) { transpose<0>(out, in, n); }
KERNEL tile_fixed(float* out, const float* in, int n) { transpose<1>(out, in, n); }

KERNEL matvec_slow(float* out, const float* in, int columns) {
  float sum = 0;
  for (int c = 0; c < columns; ++c) sum += in[thread_index() * columns + c] * in[c];
  out[thread_index()] = sum;
}
KERNEL matvec_fixed(float* out, const float* in, int columns) {
  float sum = 0;
  for (int c = threadIdx.x % 32; c < columns; c += 32) sum += in[thread_index() / 32 * columns + c] * in[c];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) out[thread_index() / 32] = sum;
}

__device__ void heat(float* out, const float* in, int x, int y, int n) {
  int i = (y + 1) * n + x;
  out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
KERNEL heat_slow(float* out, const float* in, int n) { heat(out, in, blockIdx.y * 16 + threadIdx.y, blockIdx.x * 16 + threadIdx.x, n); }
KERNEL heat_fixed(float* out, const float* in, int n) { heat(out, in, blockIdx.x * 16 + threadIdx.x, blockIdx.y * 16 + threadIdx.y, n); }

KERNEL limit_copy(float4* out, const float4* in) { out[thread_index()] = in[thread_index()]; }
KERNEL limit_sum(float* out, const float4* in, int n) {
  float sum = 0;
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) sum += in[i].x + in[i].y + in[i].z + in[i].w;
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) out[thread_index() / 32] = sum;
}
KERNEL limit_special(float* out, const float* in, int trips) {
  float a = in[thread_index()], b = a + 1;
  for (int t = 0; t < trips; ++t) a = __sinf(a), b = __cosf(b);
  out[thread_index()] = a + b;
}
KERNEL limit_integer(unsigned* out, const unsigned* in, int trips) {
  unsigned a = in[thread_index()], b = ~a;
  for (int t = 0; t < trips; ++t) a ^= b >> 7, b ^= __funnelshift_l(a, a, 13);
  out[thread_index()] = a + b;
}
KERNEL limit_tensor(float* out, const unsigned* in, int trips) {
  unsigned a = in[thread_index()];
  float c[4][4] = {};
  for (int t = 0; t < trips; ++t)
    for (float(&d)[4] : c)
      asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
                   : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                   : "r"(a));
  out[thread_index()] = c[0][0] + c[1][1] + c[2][2] + c[3][3];
}

int main() {
  float *out, *in;
  allocate(&out, &in);
  TIME(norms_slow, 32, 512, kSize / 32), TIME(norms_fixed, dim3(32, 32), 512, kSize / 1024);
  TIME(eight_slow, 32768, 8, 1024), TIME(eight_fixed, 1024, 256, 1024);
  TIME(rounds_slow, 144, 1024, 4400), TIME(rounds_fixed, 1152, 128, 4400);
  TIME(axpy_slow, kSize / 32, 32), TIME(axpy_fixed, kSize / 256, 256);
  PAIR(center, kSize / 1024, 1024);
  PAIR(shift, 512, 128, kSize);
  PAIR(bias, kSize / 256, 256, 56, 56, 96);
  PAIR(relax, 4224, 256, 3, 256);
  PAIR(bell, kSize / 256, 256);
  PAIR(gamma, kSize / 256, 256, 2.2f);
  PAIR(fourier, 4224, 256, 64);
  PAIR(taps, 16384, 256, 32);
  TIME(taxicab_slow, dim3(64, 128), dim3(16, 16), 256), TIME(taxicab_fixed, dim3(16, 32), dim3(16, 16), 256);
  TIME(residual_slow, 2 * kSize / 256, 256, 2 * kSize), TIME(residual_fixed, kSize / 4 / 256, 256, kSize / 4);
  PAIR(energy, 1024, 256);
  PAIR(weights, 1056, 256, kSize / 4);
  PAIR(capped, 4224, 256, 64);
  PAIR(tile, dim3(128, 128), dim3(32, 8), 4096);
  TIME(matvec_slow, 512, 128, 256), TIME(matvec_fixed, 512 * 32, 128, 256);
  PAIR(heat, dim3(256, 256), dim3(16, 16), 4096);
  TIME(limit_copy, kSize / 256, 256), TIME(limit_sum, 2112, 256, kSize);
  TIME(limit_special, 4224, 256, 256), TIME(limit_integer, 4224, 256, 512), TIME(limit_tensor, 2112, 256, 256);
  return cudaDeviceSynchronize() != cudaSuccess;
}

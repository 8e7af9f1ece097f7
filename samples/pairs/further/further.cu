// Ten pairs: NAME_slow has one fault, and NAME_fixed is its usual cure.
// Build with: nvcc -O3 -lineinfo -arch=sm_90 further.cu
#include <cuda_fp16.h>

#include "../harness.cuh"

// The launch is the fault: 24 blocks for a streaming loop, and blocks of one warp.
__device__ void clamp_all(float4* out, const float4* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) {
    float4 v = in[i];
    out[i] = {fminf(v.x, .9f), fminf(v.y, .9f), fminf(v.z, .9f), fminf(v.w, .9f)};
  }
}
KERNEL clamp_slow(float4* out, const float4* in, int n) { clamp_all(out, in, n); }
KERNEL clamp_fixed(float4* out, const float4* in, int n) { clamp_all(out, in, n); }

__device__ void blur(float* out, const float* in, int side) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * side + x;
  if (x > 0 && y > 0 && x < side - 1 && y < side - 1) out[i] = .25f * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
}
KERNEL blur_slow(float* out, const float* in, int side) { blur(out, in, side); }
KERNEL blur_fixed(float* out, const float* in, int side) { blur(out, in, side); }

KERNEL histogram_slow(unsigned* bins, const float* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(bins + int(in[i] * 255), 1);
}
KERNEL histogram_fixed(unsigned* bins, const float* in, int n) {
  __shared__ unsigned own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(own + int(in[i] * 255), 1);
  __syncthreads();
  atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}

template <bool kFast>
__device__ void potential(float* out, const float4* bodies, int n) {
  float4 own = bodies[thread_index()];
  float sum = 0;
  for (int k = 0; k < n; ++k) {
    float4 other = bodies[k];
    float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z, squared = x * x + y * y + z * z + .01f;
    sum += other.w * (kFast ? rsqrtf(squared) : 1 / sqrtf(squared));
  }
  out[thread_index()] = sum;
}
KERNEL potential_slow(float* out, const float4* bodies, int n) { potential<false>(out, bodies, n); }
KERNEL potential_fixed(float* out, const float4* bodies, int n) { potential<true>(out, bodies, n); }

struct Particle { float x, y, z, vx, vy, vz, mass, charge; };
KERNEL drift_slow(Particle* out, const Particle* in) {
  int i = thread_index();
  out[i].x = in[i].x + .1f * in[i].vx;
}
KERNEL drift_fixed(float* out, const float* in) {
  int i = thread_index();
  out[i] = in[i] + .1f * in[i + kSize];
}

template <int kRow>
__device__ void row_sums(float* out, const float* in, int rounds) {
  __shared__ float tile[128][kRow];
  for (int k = 0; k < 32; ++k) tile[k * 4 + threadIdx.x / 32][threadIdx.x % 32] = in[blockIdx.x * 4096 + k * 128 + threadIdx.x];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < rounds; ++k) sum = sum * .5f + tile[threadIdx.x][k * 5 % 32];
  out[thread_index()] = sum;
}
KERNEL rows_slow(float* out, const float* in, int rounds) { row_sums<32>(out, in, rounds); }
KERNEL rows_fixed(float* out, const float* in, int rounds) { row_sums<33>(out, in, rounds); }

__device__ float gelu_slow_one(float x) { return 0.5 * x * (1.0 + tanh(0.7978845608 * (x + 0.044715 * x * x * x))); }
__device__ float gelu_one(float x) { return .5f * x * (1.f + tanhf(.7978845608f * (x + .044715f * x * x * x))); }
KERNEL gelu_slow(float4* out, const float4* in) {
  float4 v = in[thread_index()];
  out[thread_index()] = {gelu_slow_one(v.x), gelu_slow_one(v.y), gelu_slow_one(v.z), gelu_slow_one(v.w)};
}
KERNEL gelu_fixed(float4* out, const float4* in) {
  float4 v = in[thread_index()];
  out[thread_index()] = {gelu_one(v.x), gelu_one(v.y), gelu_one(v.z), gelu_one(v.w)};
}

KERNEL deposit_slow(double* cells, const float* in) {
  float x = in[thread_index()];
  auto* cell = reinterpret_cast<unsigned long long*>(cells + int(x * 65535));
  unsigned long long seen = *cell, expected;
  do {
    expected = seen;
    seen = atomicCAS(cell, expected, __double_as_longlong(__longlong_as_double(expected) + x));
  } while (seen != expected);
}
KERNEL deposit_fixed(double* cells, const float* in) {
  float x = in[thread_index()];
  atomicAdd(cells + int(x * 65535), double(x));
}

KERNEL product_slow(float* out, const float* in, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  out[row * n + column] = 0;
  for (int k = 0; k < n; ++k) out[row * n + column] += in[row * n + k] * in[kSize + k * n + column];
}
KERNEL product_fixed(float* out, const float* in, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += in[row * n + k] * in[kSize + k * n + column];
  out[row * n + column] = sum;
}

KERNEL halves_slow(__half* out, const __half* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) out[i] = __hmax(in[i], __half(0));
}
KERNEL halves_fixed(uint4* out, const uint4* in, int n) {
  for (int i = thread_index(); i < n / 8; i += gridDim.x * blockDim.x) {
    uint4 v = in[i];
    auto* pairs = reinterpret_cast<__half2*>(&v);
    for (int k = 0; k < 4; ++k) pairs[k] = __hmax2(pairs[k], __half2(0, 0));
    out[i] = v;
  }
}

int main() {
  float *out, *in;
  allocate(&out, &in);
  TIME(clamp_slow, 24, 256, kSize / 4), TIME(clamp_fixed, 1056, 256, kSize / 4);
  TIME(blur_slow, dim3(128, 4096), dim3(32, 1), 4096), TIME(blur_fixed, dim3(128, 512), dim3(32, 8), 4096);
  PAIR(histogram, 1056, 256, kSize / 4);
  PAIR(potential, 1056, 256, 256);
  PAIR(drift, kSize / 4 / 256, 256);
  PAIR(rows, 4096, 128, 32);
  PAIR(gelu, kSize / 4 / 256, 256);
  PAIR(deposit, 4096, 256);
  PAIR(product, dim3(24, 96), dim3(32, 8), 768);
  PAIR(halves, 1056, 256, 4 * kSize);
  return cudaDeviceSynchronize() != cudaSuccess;
}

// Times kernels for a set of pairs, and prints each one's median as CSV.
#pragma once
#include <algorithm>
#include <cstdio>
#include <vector>

#define KERNEL extern "C" __global__ void
constexpr int kSize = 1 << 24;
__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <typename... Parameters, typename... Arguments>
void time_kernel(const char* name, void (*kernel)(Parameters...), dim3 grid, dim3 block, int shared, Arguments... arguments) {
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  std::vector<float> times(5);
  for (float& ms : times) {
    cudaEventRecord(start);
    for (int k = 0; k < 10; ++k) kernel<<<grid, block, shared>>>((Parameters)arguments...);
    cudaEventRecord(end), cudaEventSynchronize(end), cudaEventElapsedTime(&ms, start, end);
  }
  std::sort(times.begin(), times.end());
  cudaError_t status = cudaGetLastError();
  printf("%s,%.1f%s\n", name, times[2] * 1000 / 10, status == cudaSuccess ? "" : cudaGetErrorString(status));
}
#define TIME(kernel, grid, block, ...) time_kernel(#kernel, kernel, grid, block, 0, out, in, ##__VA_ARGS__)
#define PAIR(name, ...) TIME(name##_slow, __VA_ARGS__), TIME(name##_fixed, __VA_ARGS__)

// Two arrays of 4 * kSize floats. `in` has pseudo-random values from 0 to 1.
inline void allocate(float** out, float** in) {
  std::vector<float> values(4 * kSize);
  unsigned state = 1;
  for (float& value : values) value = ((state = state * 1664525 + 1013904223) >> 8) / 16777216.f;
  cudaMalloc(in, 16 * kSize), cudaMalloc(out, 16 * kSize), cudaMemset(*out, 0, 16 * kSize);
  cudaMemcpy(*in, values.data(), 16 * kSize, cudaMemcpyHostToDevice);
  puts("kernel,microseconds");
}

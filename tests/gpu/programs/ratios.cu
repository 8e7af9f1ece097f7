// A kernel for `try` and `replay --with`: a template, bound by exact divisions, with outputs of two types.
#include <cuda_fp16.h>

#include <vector>

#ifndef SKEW
#define SKEW 1  // A little more makes both outputs a little wrong.
#endif

template <typename Value, int kTerms>
__global__ void ratios(Value* sums, __half* copies, const Value* in) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  Value x = in[i] * SKEW, sum = 0;
  for (int k = 1; k <= kTerms; ++k) sum += k / (x + k);
  sums[i] = sum;
  copies[i] = x;
}

int main() {
  constexpr int kCount = 1 << 19;
  std::vector<float> values(kCount);
  for (int i = 0; i < kCount; ++i) values[i] = 1 + i % 997 / 100.f;
  float *in, *sums;
  __half* copies;
  cudaMalloc(&in, kCount * sizeof(float));
  cudaMalloc(&sums, kCount * sizeof(float));
  cudaMalloc(&copies, kCount * sizeof(__half));
  cudaMemcpy(in, values.data(), kCount * sizeof(float), cudaMemcpyHostToDevice);
  ratios<float, 64><<<kCount / 256, 256>>>(sums, copies, in);
  ratios<float, 32><<<kCount / 256, 256>>>(sums, copies, in);
  return cudaDeviceSynchronize() != cudaSuccess;
}

// `long_trace TRIPS` makes 2^22 lane accesses a trip, of the four kinds that benchmarks/locality.py generates.
#include <cstdlib>

constexpr unsigned kThreads = 1 << 20, kElements = 1 << 26;

extern "C" __global__ void mixed(const float* in, const float* table, float* out, unsigned trips) {
  __shared__ volatile float tile[32][32];
#pragma unroll 1
  for (unsigned trip = 0; trip < trips; ++trip) {
    const unsigned i = trip * kThreads + blockIdx.x * blockDim.x + threadIdx.x;
    unsigned random = (i ^ i >> 16) * 0x7feb352d;
    random = (random ^ random >> 15) * 0x846ca68b;
    const float value = in[i % kElements] + table[(random ^ random >> 16) % kElements];
    tile[threadIdx.x % 32][(threadIdx.x / 32 + trip) % 32] = value;
    out[i % kElements] = value;
  }
}

int main(int, char** argv) {
  float* buffers[3];
  for (float*& buffer : buffers) {
    cudaMalloc(&buffer, kElements * sizeof(float));
    cudaMemset(buffer, 0, kElements * sizeof(float));
  }
  mixed<<<kThreads / 256, 256>>>(buffers[0], buffers[1], buffers[2], atoi(argv[1]));
  return cudaDeviceSynchronize() != cudaSuccess;
}

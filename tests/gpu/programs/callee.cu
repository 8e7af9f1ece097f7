// Under -rdc, `fetch` is a function of its own.
__device__ __noinline__ float fetch(const float* in, int i) { return in[32 * i]; }

extern "C" __global__ void caller(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = fetch(in, i);
}

int main() {
  float *in, *out;
  cudaMalloc(&in, 1 << 20);
  cudaMalloc(&out, 1 << 20);
  cudaMemset(in, 1, 1 << 20);
  caller<<<16, 256>>>(in, out);
  return cudaDeviceSynchronize() != cudaSuccess;
}

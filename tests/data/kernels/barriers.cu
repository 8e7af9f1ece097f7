// Barriers that are legal though they lie under a condition on the thread's index (legal_), barriers that are legal
// only for some arguments (doubtful_), and barriers that never are (illegal_). They are only ever compiled.
#define K extern "C" __global__ void
__shared__ float tile[1024];

template <class Index> __device__ __forceinline__ void sum_to(Index bound, const float* in, float* out, Index n) {
  float sum = 0;
  for (Index i = threadIdx.x; i < bound; i += blockDim.x) {
    tile[threadIdx.x] = i < n ? in[i] : 0.f;
    __syncthreads();
    sum += tile[threadIdx.x ^ 1];
    __syncthreads();
  }
  out[threadIdx.x] = sum;
}
template <class Index> __device__ __forceinline__ Index padded(Index n, Index step) { return (n + step - 1) / step * step; }

K legal_padded(float* p, unsigned n) { sum_to(padded<unsigned>(n, blockDim.x), p, p, n); }
K legal_padded_signed(float* p, int n) { sum_to(padded<int>(n, blockDim.x), p, p, n); }
K legal_padded_wide(float* p, size_t n) { sum_to(padded<size_t>(n, blockDim.x), p, p, n); }
K doubtful_unpadded(float* p, int n) { sum_to(n, p, p, n); }

K legal_by_block(float* p, int n) {
  if ((blockIdx.x * blockDim.x + threadIdx.x) / blockDim.x < n) { tile[threadIdx.x] = *p; __syncthreads(); p[1] = tile[n]; }
  p[threadIdx.x] *= 3;
}
K legal_by_three_warps(float* p) {
  if (threadIdx.x / 96 % 2) { tile[threadIdx.x] = *p; __syncthreads(); atomicAdd(p, tile[1]); }
  p[threadIdx.x] *= 3;
}
K legal_butterfly(float* p) {
  float most = p[threadIdx.x];
  for (int step = 16; step; step /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, step));
  if (most > 0) { tile[threadIdx.x] = most; __syncthreads(); p[1] = tile[1]; }
  p[threadIdx.x] *= 3;
}
K legal_early_return(float* p) {
  if (threadIdx.x >= 20) {
    p[threadIdx.x] = 0;
    return;
  }
  tile[threadIdx.x] = __sinf(p[threadIdx.x + 32]) + p[threadIdx.x + 64] * p[threadIdx.x + 96];
  __syncthreads();
  p[threadIdx.x] = tile[threadIdx.x ^ 1] * tile[threadIdx.x ^ 2] + tile[threadIdx.x ^ 3];
}
K illegal_one_side(float* p) {
  float value = 0;
  if (threadIdx.x < 20) {
    tile[threadIdx.x] = __sinf(p[threadIdx.x + 32]) + p[threadIdx.x + 64] * p[threadIdx.x + 96];
    __syncthreads();
    value = tile[threadIdx.x ^ 1] * tile[threadIdx.x ^ 2] + tile[threadIdx.x ^ 3];
  }
  p[threadIdx.x] = value;
}
K illegal_every_third(float* p) {
  if (threadIdx.x % 3 == 1) { tile[threadIdx.x] = *p; __syncthreads(); atomicAdd(p, tile[1]); }
  p[threadIdx.x] *= 3;
}
K doubtful_by_data(float* p) {
  if (p[threadIdx.x] > 0) { tile[threadIdx.x] = *p; __syncthreads(); atomicAdd(p, tile[1]); }
  p[threadIdx.x] *= 3;
}

// Kernels whose addresses follow from their source. `patterns NAME` launches one, and `patterns` each in turn.
#include <cstring>

#ifndef PAD
#define PAD 0  // -DPAD=1 ends the bank conflict of `transpose`.
#endif

#define KERNEL extern "C" __global__ void

constexpr int kElements = 1 << 22, kSide = 384, kImage = 2048, kTile = 32, kTable = 1 << 24;

__device__ int thread_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ unsigned scrambled(unsigned x) {
  x = (x ^ x >> 16) * 0x7feb352d;
  x = (x ^ x >> 15) * 0x846ca68b;
  return x ^ x >> 16;
}

KERNEL copy(const float4* in, float4* out) { out[thread_id()] = in[thread_id()]; }

KERNEL column(const float* in, float* out) {
  int i = thread_id();
  out[i] = in[i % 1024 * 1024 + i / 1024];
}

KERNEL naive_matmul(const float* a, const float* b, float* c) {
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
#pragma unroll 4
  for (int k = 0; k < kSide; ++k) sum += a[y * kSide + k] * b[k * kSide + x];
  c[y * kSide + x] = sum;
}

KERNEL tiled_matmul(const float* a, const float* b, float* c) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
#pragma unroll 1
  for (int start = 0; start < kSide; start += 16) {
    a_tile[threadIdx.y][threadIdx.x] = a[y * kSide + start + threadIdx.x];
    b_tile[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * kSide + x];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += a_tile[threadIdx.y][k] * b_tile[k][threadIdx.x];
    __syncthreads();
  }
  c[y * kSide + x] = sum;
}

KERNEL stencil(const float* in, float* out) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, i = y * kImage + x;
  if (x > 0 && y > 0 && x < kImage - 1 && y < kImage - 1)
    out[i] = in[i] + in[i - 1] + in[i + 1] + in[i - kImage] + in[i + kImage];
}

// Each block weighs the same 4 KiB, and every warp of it reads them all.
KERNEL weigh(const float* in, const float* weights, float* out) {
  float sum = 0;
#pragma unroll 4
  for (int k = threadIdx.x % 32; k < 1024; k += 32) sum += weights[k] * k;
  out[thread_id()] = sum * in[thread_id()];
}

KERNEL gather(const float* table, float* out) { out[thread_id()] = table[scrambled(thread_id()) % kTable]; }

KERNEL small_gather(const float* table, float* out) { out[thread_id()] = table[scrambled(thread_id()) % (1 << 20)]; }

KERNEL transpose(const float* in, float* out) {
  __shared__ float tile[kTile][kTile + PAD];
  int x = blockIdx.x * kTile, y = blockIdx.y * kTile;
  int column = threadIdx.x, row = threadIdx.y;
  for (int step = 0; step < kTile; step += 8) tile[row + step][column] = in[(y + row + step) * kImage + x + column];
  __syncthreads();
  for (int step = 0; step < kTile; step += 8) out[(x + row + step) * kImage + y + column] = tile[column][row + step];
}

// Bin 7 takes half of all the additions.
KERNEL histogram(unsigned* bins) {
  __shared__ unsigned own[64];
  if (threadIdx.x < 64) own[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&own[threadIdx.x / 4], threadIdx.x);
  atomicAdd(&bins[thread_id() % 2 ? 7 : 16 + thread_id() / 2 % 240], threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) bins[256 + blockIdx.x] = own[blockIdx.x % 64];
}

int main(int argc, char** argv) {
  float *a, *b, *c;
  for (float** buffer : {&a, &b, &c}) {
    cudaMalloc(buffer, kTable * sizeof(float));
    cudaMemset(*buffer, 0, kTable * sizeof(float));
  }
  auto wanted = [&](const char* name) { return argc < 2 || !std::strcmp(argv[1], name); };
  dim3 squares(kSide / 16, kSide / 16), square(16, 16);
  if (wanted("copy")) copy<<<kElements / 256, 256>>>(reinterpret_cast<float4*>(a), reinterpret_cast<float4*>(b));
  if (wanted("column")) column<<<4096, 256>>>(a, b);
  if (wanted("naive_matmul")) naive_matmul<<<squares, square>>>(a, b, c);
  if (wanted("tiled_matmul")) tiled_matmul<<<squares, square>>>(a, b, c);
  if (wanted("stencil")) stencil<<<dim3(kImage / 32, kImage / 8), dim3(32, 8)>>>(a, b);
  if (wanted("weigh")) weigh<<<512, 512>>>(a, b, c);
  if (wanted("gather")) gather<<<kElements / 256, 256>>>(a, b);
  if (wanted("small_gather")) small_gather<<<kElements / 256, 256>>>(a, b);
  if (wanted("transpose")) transpose<<<dim3(kImage / kTile, kImage / kTile), dim3(32, 8)>>>(a, b);
  if (wanted("histogram")) histogram<<<64, 256>>>(reinterpret_cast<unsigned*>(c));
  return cudaDeviceSynchronize() != cudaSuccess;
}

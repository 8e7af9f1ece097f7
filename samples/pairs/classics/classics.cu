// Kernels from the usual CUDA courses, each as first written and after the course's next step.
// Build with: nvcc -O3 -lineinfo -arch=sm_90 classics.cu
#include "../harness.cuh"

KERNEL sgemm_slow(float* C, const float* A, int n) {
  const float* B = A + n * n;
  int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || col >= n) return;
  float sum = 0.0f;
  for (int k = 0; k < n; k++) sum += A[row * n + k] * B[k * n + col];
  C[row * n + col] = sum;
}

// A block of 32 x (32 / kRows) threads makes a 32 x 32 tile, and each thread kRows of its results.
template <int kRows>
__device__ void tiled_sgemm(float* C, const float* A, int n) {
  __shared__ float As[32][32], Bs[32][32];
  const float* B = A + n * n;
  int tx = threadIdx.x, ty = threadIdx.y * kRows, row = blockIdx.y * 32 + ty, col = blockIdx.x * 32 + tx;
  float sum[kRows] = {};
  for (int tile = 0; tile < n; tile += 32) {
    for (int r = 0; r < kRows; r++) {
      As[ty + r][tx] = A[(row + r) * n + tile + tx];
      Bs[ty + r][tx] = B[(tile + ty + r) * n + col];
    }
    __syncthreads();
    for (int k = 0; k < 32; k++)
      for (int r = 0; r < kRows; r++) sum[r] += As[ty + r][k] * Bs[k][tx];
    __syncthreads();
  }
  for (int r = 0; r < kRows; r++) C[(row + r) * n + col] = sum[r];
}
KERNEL sgemm_fixed(float* C, const float* A, int n) { tiled_sgemm<4>(C, A, n); }
KERNEL coarsen_slow(float* C, const float* A, int n) { tiled_sgemm<1>(C, A, n); }
KERNEL coarsen_fixed(float* C, const float* A, int n) { tiled_sgemm<8>(C, A, n); }

KERNEL convolve_slow(float* out, const float* image, int width) {
  const float* mask = image + 2 * kSize;
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  float sum = 0.0f;
  for (int j = 0; j < 7; j++)
    for (int i = 0; i < 7; i++) sum += image[(y + j) * width + x + i] * mask[j * 7 + i];
  out[y * width + x] = sum;
}
__constant__ float kMask[49];
KERNEL convolve_fixed(float* out, const float* image, int width) {
  __shared__ float tile[14][38];
  for (int j = threadIdx.y; j < 14; j += 8)
    for (int i = threadIdx.x; i < 38; i += 32) tile[j][i] = image[(blockIdx.y * 8 + j) * width + blockIdx.x * 32 + i];
  __syncthreads();
  float sum = 0.0f;
  for (int j = 0; j < 7; j++)
    for (int i = 0; i < 7; i++) sum += tile[threadIdx.y + j][threadIdx.x + i] * kMask[j * 7 + i];
  out[(blockIdx.y * 8 + threadIdx.y) * width + blockIdx.x * 32 + threadIdx.x] = sum;
}

enum Tree { kModulo, kStrided, kSequential, kShuffled };
template <Tree kTree>
__device__ void reduce(int* out, const int* in, unsigned n) {
  __shared__ int sdata[256];
  unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
  int mine = i < n ? in[i] : 0;
  if (kTree == kShuffled) {
    for (int s = 16; s > 0; s >>= 1) mine += __shfl_down_sync(~0u, mine, s);
    if (tid % 32 == 0) sdata[tid / 32] = mine;
    __syncthreads();
    if (tid >= 32) return;
    mine = tid < 8 ? sdata[tid] : 0;
    for (int s = 4; s > 0; s >>= 1) mine += __shfl_down_sync(~0u, mine, s);
    if (tid == 0) out[blockIdx.x] = mine;
    return;
  }
  sdata[tid] = mine;
  __syncthreads();
  if (kTree == kSequential)
    for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
      if (tid < s) sdata[tid] += sdata[tid + s];
      __syncthreads();
    }
  else
    for (unsigned s = 1; s < blockDim.x; s *= 2) {
      if (kTree == kModulo && tid % (2 * s) == 0) sdata[tid] += sdata[tid + s];
      if (kTree == kStrided && 2 * s * tid < blockDim.x) sdata[2 * s * tid] += sdata[2 * s * tid + s];
      __syncthreads();
    }
  if (tid == 0) out[blockIdx.x] = sdata[0];
}
KERNEL modulo_slow(int* out, const int* in, unsigned n) { reduce<kModulo>(out, in, n); }
KERNEL modulo_fixed(int* out, const int* in, unsigned n) { reduce<kStrided>(out, in, n); }
KERNEL strided_slow(int* out, const int* in, unsigned n) { reduce<kStrided>(out, in, n); }
KERNEL strided_fixed(int* out, const int* in, unsigned n) { reduce<kSequential>(out, in, n); }
KERNEL tree_slow(int* out, const int* in, unsigned n) { reduce<kSequential>(out, in, n); }
KERNEL tree_fixed(int* out, const int* in, unsigned n) { reduce<kShuffled>(out, in, n); }

#define NBODY(name, inverse_distance)                                                    \
  KERNEL name(float4* force, const float4* body, int n) {                                \
    float4 me = body[thread_index()], f = {};                                            \
    for (int j = 0; j < n; j++) {                                                        \
      float dx = body[j].x - me.x, dy = body[j].y - me.y, dz = body[j].z - me.z;         \
      float r2 = dx * dx + dy * dy + dz * dz, inv = inverse_distance;                    \
      float s = body[j].w * inv * inv * inv;                                             \
      f.x += dx * s, f.y += dy * s, f.z += dz * s;                                       \
    }                                                                                    \
    force[thread_index()] = f;                                                           \
  }
NBODY(nbody_slow, 1.0f / sqrtf(r2 + 1e-9f))
NBODY(nbody_fixed, rsqrtf(r2 + 1e-9f))
NBODY(soften_slow, rsqrtf(r2 + 1e-9))
NBODY(soften_fixed, rsqrtf(r2 + 1e-9f))

KERNEL softmax_slow(float* y, const float* x, int rows, int cols) {
  int row = thread_index();
  if (row >= rows) return;
  float top = -INFINITY, sum = 0.0f;
  for (int c = 0; c < cols; c++) top = fmaxf(top, x[row * cols + c]);
  for (int c = 0; c < cols; c++) sum += expf(x[row * cols + c] - top);
  for (int c = 0; c < cols; c++) y[row * cols + c] = expf(x[row * cols + c] - top) / sum;
}
KERNEL softmax_fixed(float* y, const float* x, int rows, int cols) {
  int row = thread_index() / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float top = -INFINITY, sum = 0.0f;
  for (int c = lane; c < cols; c += 32) top = fmaxf(top, x[row * cols + c]);
  for (int s = 16; s > 0; s >>= 1) top = fmaxf(top, __shfl_xor_sync(~0u, top, s));
  for (int c = lane; c < cols; c += 32) sum += expf(x[row * cols + c] - top);
  for (int s = 16; s > 0; s >>= 1) sum += __shfl_xor_sync(~0u, sum, s);
  for (int c = lane; c < cols; c += 32) y[row * cols + c] = expf(x[row * cols + c] - top) / sum;
}

struct Particle {
  float x, y, z, vx, vy, vz, mass, charge;
};
KERNEL particles_slow(Particle* p, const float*, int n) {
  int i = thread_index();
  if (i < n) p[i].x += 0.01f * p[i].vx;
}
KERNEL particles_fixed(float* x, const float* vx, int n) {
  int i = thread_index();
  if (i < n) x[i] += 0.01f * vx[i];
}

KERNEL invert_slow(unsigned char* out, const unsigned char* in, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) out[y * width + x] = 255 - in[y * width + x];
}
KERNEL invert_fixed(uint4* out, const uint4* in, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  uint4 v = in[y * width + x];
  out[y * width + x] = {~v.x, ~v.y, ~v.z, ~v.w};
}

__device__ void mandelbrot(int* out, int size) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, n = 0;
  float cr = x * (3.0f / 2048) - 2, ci = y * (3.0f / 2048) - 1.5f, zr = 0, zi = 0;
  while (n < 200 && zr * zr + zi * zi < 4) {
    float next = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci, zr = next, n++;
  }
  out[y * size + x] = n;
}
KERNEL mandelbrot_slow(int* out, const float*, int size) { mandelbrot(out, size); }
KERNEL mandelbrot_fixed(int* out, const float*, int size) { mandelbrot(out, size); }

__device__ void dot(float* out, const float* a, int n) {
  __shared__ float cache[256];
  float sum = 0;
  for (int i = thread_index(); i < n; i += blockDim.x * gridDim.x) sum += a[i] * a[n + i];
  cache[threadIdx.x] = sum;
  __syncthreads();
  for (int s = blockDim.x / 2; s > 0; s /= 2) {
    if (threadIdx.x < s) cache[threadIdx.x] += cache[threadIdx.x + s];
    __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = cache[0];
}
KERNEL dot_slow(float* out, const float* a, int n) { dot(out, a, n); }
KERNEL dot_fixed(float* out, const float* a, int n) { dot(out, a, n); }

KERNEL cells_slow(double* grid, const float* position, int cells) {
  auto* address = (unsigned long long*)(grid + int(position[thread_index()] * cells));
  unsigned long long old = *address, assumed;
  do {
    assumed = old;
    old = atomicCAS(address, assumed, __double_as_longlong(1.5 + __longlong_as_double(assumed)));
  } while (assumed != old);
}
KERNEL cells_fixed(double* grid, const float* position, int cells) {
  atomicAdd(grid + int(position[thread_index()] * cells), 1.5);
}

KERNEL letters_slow(unsigned* bins, const unsigned char* text, int n) {
  for (int i = thread_index(); i < n; i += blockDim.x * gridDim.x) atomicAdd(&bins[text[i]], 1);
}
KERNEL letters_fixed(unsigned* bins, const unsigned char* text, int n) {
  __shared__ unsigned mine[256];
  mine[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_index(); i < n; i += blockDim.x * gridDim.x) atomicAdd(&mine[text[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], mine[threadIdx.x]);
}

template <typename Size>
__device__ void max_pool(float* out, const float* in, Size channels, Size height, Size width) {
  int i = thread_index(), w = i % width, h = i / width % height, c = i / width / height % channels;
  int n = i / width / height / channels;
  const float* corner = in + ((n * channels + c) * 2 * height + 2 * h) * 2 * width + 2 * w;
  out[i] = fmaxf(fmaxf(corner[0], corner[1]), fmaxf(corner[2 * width], corner[2 * width + 1]));
}
KERNEL pool_slow(float* out, const float* in, int c, int h, int w) { max_pool(out, in, c, h, w); }
KERNEL pool_fixed(float* out, const float* in, int, int, int) { max_pool(out, in, 48, 28, 28); }

KERNEL columns_slow(float* sums, const float* matrix, int rows, int cols) {
  int col = thread_index();
  if (col >= cols) return;
  sums[col] = 0;
  for (int r = 0; r < rows; r++) sums[col] += matrix[r * cols + col];
}
KERNEL columns_fixed(float* sums, const float* matrix, int rows, int cols) {
  int col = thread_index();
  if (col >= cols) return;
  float sum = 0;
  for (int r = 0; r < rows; r++) sum += matrix[r * cols + col];
  sums[col] = sum;
}

// Each block finds the mean of one group, a short chunk at a time, and then subtracts it.
__device__ void group_mean(float* y, const float* x, int size) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  float sum = 0;
  for (int i = threadIdx.x; i < size; i += blockDim.x) sum += x[blockIdx.x * size + i];
  for (int s = 16; s > 0; s >>= 1) sum += __shfl_down_sync(~0u, sum, s);
  if (threadIdx.x % 32 == 0) atomicAdd(&total, sum);
  __syncthreads();
  for (int i = threadIdx.x; i < size; i += blockDim.x) y[blockIdx.x * size + i] = x[blockIdx.x * size + i] - total;
}
KERNEL groups_slow(float* y, const float* x, int size) { group_mean(y, x, size); }
KERNEL groups_fixed(float* y, const float* x, int size) { group_mean(y, x, size); }

__device__ void darts(unsigned* hits, int throws) {
  unsigned state = thread_index() * 2654435761u + 1, inside = 0;
  for (int t = 0; t < throws; t++) {
    state ^= state << 13, state ^= state >> 17, state ^= state << 5;
    float x = (state & 0xffff) / 65536.0f, y = (state >> 16) / 65536.0f;
    inside += x * x + y * y <= 1.0f;
  }
  hits[thread_index()] = inside;
}
KERNEL darts_slow(unsigned* hits, const float*, int throws) { darts(hits, throws); }
KERNEL darts_fixed(unsigned* hits, const float*, int throws) { darts(hits, throws); }

KERNEL nearest_slow(float* out, const float* distance, int candidates) {
  float best[8];
  for (int k = 0; k < 8; k++) best[k] = 2.0f;
  for (int c = 0; c < candidates; c++) {
    float d = distance[c * blockDim.x * gridDim.x + thread_index()];
    if (d >= best[7]) continue;
    int k = 7;
#pragma unroll 1
    for (; k > 0 && best[k - 1] > d; k--) best[k] = best[k - 1];
    best[k] = d;
  }
  out[thread_index()] = best[7];
}
KERNEL nearest_fixed(float* out, const float* distance, int candidates) {
  float best[8];
  for (int k = 0; k < 8; k++) best[k] = 2.0f;
  for (int c = 0; c < candidates; c++) {
    float d = distance[c * blockDim.x * gridDim.x + thread_index()];
    for (int k = 0; k < 8; k++) {
      float larger = fmaxf(best[k], d);
      best[k] = fminf(best[k], d), d = larger;
    }
  }
  out[thread_index()] = best[7];
}

KERNEL momentum_slow(float* state, const float* gradient, int n) {
  int i = thread_index();
  for (int part = 0; part < 4; part++) state[part * n + i] = 0.9f * state[part * n + i] + gradient[part * n + i];
}
KERNEL momentum_fixed(float* state, const float* gradient, int n) {
  int i = thread_index();
  float next[4];
  for (int part = 0; part < 4; part++) next[part] = 0.9f * state[part * n + i] + gradient[part * n + i];
  for (int part = 0; part < 4; part++) state[part * n + i] = next[part];
}

KERNEL flip_slow(float* out, const float* in, int n) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) out[x * n + y + j] = in[(y + j) * n + x];
}
KERNEL flip_fixed(float* out, const float* in, int n) {
  __shared__ float tile[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * n + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) out[(y + j) * n + x] = tile[threadIdx.x][threadIdx.y + j];
}

int main() {
  float *out, *in;
  allocate(&out, &in);
  TIME(sgemm_slow, dim3(64, 64), dim3(16, 16), 1024), TIME(sgemm_fixed, dim3(32, 32), dim3(32, 8), 1024);
  TIME(coarsen_slow, dim3(32, 32), dim3(32, 32), 1024), TIME(coarsen_fixed, dim3(32, 32), dim3(32, 4), 1024);
  PAIR(convolve, dim3(64, 256), dim3(32, 8), 2048);
  PAIR(modulo, kSize / 512, 256, kSize / 2);
  PAIR(strided, kSize / 512, 256, kSize / 2);
  PAIR(tree, kSize / 512, 256, kSize / 2);
  PAIR(nbody, 512, 256, 1024);
  PAIR(soften, 512, 256, 1024);
  TIME(softmax_slow, 256, 256, 65536, 128), TIME(softmax_fixed, 8192, 256, 65536, 128);
  PAIR(particles, kSize / 512, 256, kSize / 2);
  TIME(invert_slow, dim3(256, 512), dim3(32, 8), 8192, 4096), TIME(invert_fixed, dim3(16, 512), dim3(32, 8), 512, 4096);
  TIME(mandelbrot_slow, dim3(512, 512), dim3(4, 4), 2048), TIME(mandelbrot_fixed, dim3(128, 128), dim3(16, 16), 2048);
  TIME(dot_slow, 32, 256, kSize / 2), TIME(dot_fixed, 1056, 256, kSize / 2);
  cudaMemset(out, 0, 16 * kSize);
  PAIR(cells, 8192, 256, 1 << 18);
  PAIR(letters, 1056, 256, kSize / 8);
  PAIR(pool, 16384, 256, 48, 28, 28);
  PAIR(columns, 256, 256, 256, 65536);
  TIME(groups_slow, 256, 128, 32768), TIME(groups_fixed, 256, 1024, 32768);
  TIME(darts_slow, 150, 1024, 1024), TIME(darts_fixed, 1200, 128, 1024);
  PAIR(nearest, 1024, 256, 64);
  PAIR(momentum, 8192, 256, kSize / 8);
  PAIR(flip, dim3(128, 128), dim3(32, 8), 4096);
  return cudaDeviceSynchronize() != cudaSuccess;
}

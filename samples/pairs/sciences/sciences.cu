// Kernels from simulation, imaging, finance and graphs, with doubles, 64-bit indexes and small data among them.
// Build with: nvcc -O3 -lineinfo -arch=sm_90 sciences.cu
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>

#include "../harness.cuh"

namespace cg = cooperative_groups;

// A 7-point Laplacian. The slow one has threadIdx.x along the array's slowest axis.
__device__ void laplace(float* v, const float* u, size_t i, size_t j, size_t k, size_t n) {
  if (i == 0 || j == 0 || k == 0 || i == n - 1 || j == n - 1 || k == n - 1) return;
  size_t at = (i * n + j) * n + k;
  v[at] = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n] - 6.0f * u[at];
}
KERNEL laplace_slow(float* v, const float* u, size_t n) {
  laplace(v, u, blockIdx.x * 32 + threadIdx.x, blockIdx.y * 8 + threadIdx.y, blockIdx.z, n);
}
KERNEL laplace_fixed(float* v, const float* u, size_t n) {
  laplace(v, u, blockIdx.z, blockIdx.y * 8 + threadIdx.y, blockIdx.x * 32 + threadIdx.x, n);
}

// One step of a wave on a torus.
template <typename Wrap>
__device__ void ripple(float* next, const float* now, unsigned long long side, Wrap wrap) {
  unsigned long long x = blockIdx.x * 128 + threadIdx.x, y = blockIdx.y;
  float around = now[y * side + wrap(x + 1)] + now[y * side + wrap(x + side - 1)];
  around += now[wrap(y + 1) * side + x] + now[wrap(y + side - 1) * side + x];
  next[y * side + x] = 0.25f * around;
}
KERNEL torus_slow(float* next, const float* now, unsigned long long side) {
  ripple(next, now, side, [=](unsigned long long i) { return i % side; });
}
KERNEL torus_fixed(float* next, const float* now, unsigned long long side) {
  ripple(next, now, side, [=](unsigned long long i) { return i >= side ? i - side : i; });
}

KERNEL springs_slow(double* position, const float* start, double mass, int steps) {
  double x = start[thread_index()], v = 0;
  for (int s = 0; s < steps; s++) v += (1.5 - x) / mass, x += 0.01 * v;
  position[thread_index()] = x;
}
KERNEL springs_fixed(double* position, const float* start, double mass, int steps) {
  double x = start[thread_index()], v = 0, inverse = 1 / mass;
  for (int s = 0; s < steps; s++) v += (1.5 - x) * inverse, x += 0.01 * v;
  position[thread_index()] = x;
}

KERNEL paths_slow(float* payoff, const float* seed, int days) {
  float price = 100, u = seed[thread_index()] + 0.01f;
  for (int d = 0; d < days; d++) {
    u = u * 7.31f - floorf(u * 7.31f) + 0.001f;
    price *= expf(0.01f * sqrtf(2.0f - logf(u)) * cosf(40.0f * u));
  }
  payoff[thread_index()] = fmaxf(price - 100, 0);
}
KERNEL paths_fixed(float* payoff, const float* seed, int days) {
  float price = 100, u = seed[thread_index()] + 0.01f;
  for (int d = 0; d < days; d++) {
    u = u * 7.31f - floorf(u * 7.31f) + 0.001f;
    float square = 2.0f - __logf(u);
    price *= __expf(0.01f * square * rsqrtf(square) * __cosf(40.0f * u));
  }
  payoff[thread_index()] = fmaxf(price - 100, 0);
}

KERNEL luma_slow(float* gray, const float4* rgba) {
  float4 c = rgba[thread_index()];
  gray[thread_index()] = pow(0.2126 * c.x + 0.7152 * c.y + 0.0722 * c.z, 1 / 2.2);
}
KERNEL luma_fixed(float* gray, const float4* rgba) {
  float4 c = rgba[thread_index()];
  gray[thread_index()] = powf(0.2126f * c.x + 0.7152f * c.y + 0.0722f * c.z, 1 / 2.2f);
}

KERNEL lorenz_slow(float* out, const float* in, int steps) {
  float x = in[thread_index()], y = 1, z = 1;
  while (steps--) {
    float dx = 10 * (y - x), dy = x * (28 - z) - y, dz = x * y - 8.0 / 3 * z;
    x += 0.001f * dx, y += 0.001f * dy, z += 0.001f * dz;
  }
  out[thread_index()] = x + y + z;
}
KERNEL lorenz_fixed(float* out, const float* in, int steps) {
  float x = in[thread_index()], y = 1, z = 1;
  while (steps--) {
    float dx = 10 * (y - x), dy = x * (28 - z) - y, dz = x * y - 8.0f / 3 * z;
    x += 0.001f * dx, y += 0.001f * dy, z += 0.001f * dz;
  }
  out[thread_index()] = x + y + z;
}

// A sparse product with 64 entries in each row.
KERNEL sparse_slow(float* y, const float* values, int entries) {
  const float* x = values + 3 * kSize;
  float sum = 0;
  for (int e = thread_index() * entries; e < (thread_index() + 1) * entries; e++) sum += values[e] * x[e % 4096];
  y[thread_index()] = sum;
}
KERNEL sparse_fixed(float* y, const float* values, int entries) {
  const float* x = values + 3 * kSize;
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int row = thread_index() / 32;
  float sum = 0;
  for (int e = row * entries + warp.thread_rank(); e < (row + 1) * entries; e += 32) sum += values[e] * x[e % 4096];
  sum = cg::reduce(warp, sum, cg::plus<float>());
  if (warp.thread_rank() == 0) y[row] = sum;
}

// Each thread adds up a stretch of a cloud of points.
struct Point {
  float coordinate[3];
};
KERNEL moments_slow(Point* mean, const Point* cloud, int points) {
  for (int p = 0; p < points; p++)
    for (int axis = 0; axis < 3; axis++) mean[thread_index()].coordinate[axis] += cloud[blockIdx.x + p].coordinate[axis];
}
KERNEL moments_fixed(Point* mean, const Point* cloud, int points) {
  Point sum = mean[thread_index()];
  for (int p = 0; p < points; p++)
    for (int axis = 0; axis < 3; axis++) sum.coordinate[axis] += cloud[blockIdx.x + p].coordinate[axis];
  mean[thread_index()] = sum;
}

KERNEL clusters_slow(float* sums, const float* x, int clusters) {
  float value = x[thread_index()];
  atomicAdd(&sums[2 * int(value * clusters)], value), atomicAdd(&sums[2 * int(value * clusters) + 1], 1.0f);
}
KERNEL clusters_fixed(float* sums, const float* x, int clusters) {
  __shared__ float local[32];
  if (threadIdx.x < 32) local[threadIdx.x] = 0;
  __syncthreads();
  float value = x[thread_index()];
  atomicAdd(&local[2 * int(value * clusters)], value), atomicAdd(&local[2 * int(value * clusters) + 1], 1.0f);
  __syncthreads();
  if (threadIdx.x < 2 * clusters) atomicAdd(&sums[threadIdx.x], local[threadIdx.x]);
}

KERNEL depths_slow(unsigned* buffer, const unsigned* z, unsigned pixels) {
  unsigned depth = z[thread_index()], *pixel = buffer + (thread_index() / 8 & pixels - 1), seen = *pixel, wanted;
  do wanted = seen;
  while ((seen = atomicCAS(pixel, wanted, wanted + depth % 4 + 1)) != wanted);
}
KERNEL depths_fixed(unsigned* buffer, const unsigned* z, unsigned pixels) {
  atomicAdd(buffer + (thread_index() / 8 & pixels - 1), z[thread_index()] % 4 + 1);
}

KERNEL blend_slow(__nv_bfloat16* out, const __nv_bfloat16* in, size_t n) {
  for (size_t i = thread_index(); i < n; i += size_t(gridDim.x) * blockDim.x) out[i] = __hmax(in[i], in[n + i]);
}
KERNEL blend_fixed(uint4* out, const uint4* in, size_t n) {
  for (size_t i = thread_index(); i < n; i += size_t(gridDim.x) * blockDim.x) {
    uint4 a = in[i], b = in[n + i];
    for (int k = 0; k < 4; k++) ((__nv_bfloat162*)&a)[k] = __hmax2(((__nv_bfloat162*)&a)[k], ((__nv_bfloat162*)&b)[k]);
    out[i] = a;
  }
}

// Each thread smooths a line of doubles in shared memory.
template <int kPitch>
__device__ void sweep(double* out, const float* in, int sweeps) {
  __shared__ double lines[128][kPitch];
  for (int k = 0; k < 16; k++) lines[threadIdx.x][k] = in[k * 128 + thread_index()];
  for (int s = 0; s < sweeps; s++) {
    __syncthreads();
    for (int k = 0; k < 16; k++) lines[threadIdx.x][k] += 0.5 * lines[threadIdx.x][(k + s) % 16];
  }
  out[thread_index()] = lines[threadIdx.x][sweeps % 16];
}
KERNEL sweep_slow(double* out, const float* in, int sweeps) { sweep<16>(out, in, sweeps); }
KERNEL sweep_fixed(double* out, const float* in, int sweeps) { sweep<17>(out, in, sweeps); }

// Correlates a signal with 64 weights. A thread makes kEach neighbouring results.
template <int kEach>
__device__ void correlate(float* out, const float* in) {
  __shared__ float signal[256 * kEach + 64], weights[64];
  for (int i = threadIdx.x; i < 256 * kEach + 64; i += 256) signal[i] = in[blockIdx.x * 256 * kEach + i];
  if (threadIdx.x < 64) weights[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  float sums[kEach] = {};
  for (int w = 0; w < 64; w++)
    for (int e = 0; e < kEach; e++) sums[e] += weights[w] * signal[threadIdx.x * kEach + e + w];
  for (int e = 0; e < kEach; e++) out[thread_index() * kEach + e] = sums[e];
}
KERNEL correlate_slow(float* out, const float* in) { correlate<1>(out, in); }
KERNEL correlate_fixed(float* out, const float* in) { correlate<5>(out, in); }

// The squared distances between two sets of points.
KERNEL gram_slow(float* out, const float* a, int n, int depth) {
  int i = blockIdx.y * 8 + threadIdx.y, j = blockIdx.x * 32 + threadIdx.x;
  float sum = 0;
  for (int d = 0; d < depth; d++) sum += (a[d * n + i] - a[d * n + j]) * (a[d * n + i] - a[d * n + j]);
  out[i * n + j] = sum;
}
KERNEL gram_fixed(float* out, const float* a, int n, int depth) {
  __shared__ float rows[32][33], columns[32][32];
  int x = threadIdx.x, y = threadIdx.y;
  float sum = 0;
  for (int first = 0; first < depth; first += 32) {
    rows[y][x] = a[(first + y) * n + blockIdx.y * 32 + x], columns[y][x] = a[(first + y) * n + blockIdx.x * 32 + x];
    __syncthreads();
    for (int d = 0; d < 32; d++) sum += (rows[d][y] - columns[d][x]) * (rows[d][y] - columns[d][x]);
    __syncthreads();
  }
  out[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x] = sum;
}

KERNEL extremes_slow(double* out, const double* in) {
  __shared__ double top[512];
  auto block = cg::this_thread_block();
  top[block.thread_rank()] = in[thread_index()];
  for (unsigned half = 256; half; half /= 2) {
    block.sync();
    if (block.thread_rank() < half) top[threadIdx.x] = fmax(top[threadIdx.x], top[threadIdx.x + half]);
  }
  if (block.thread_rank() == 0) out[blockIdx.x] = top[0];
}
KERNEL extremes_fixed(double* out, const double* in) {
  __shared__ double top[16];
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  double mine = cg::reduce(warp, in[thread_index()], cg::greater<double>());
  if (warp.thread_rank() == 0) top[warp.meta_group_rank()] = mine;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  mine = cg::reduce(warp, top[threadIdx.x % 16], cg::greater<double>());
  if (threadIdx.x == 0) out[blockIdx.x] = mine;
}

// Moves five populations of a lattice one cell on.
KERNEL lattice_slow(float* to, const float* from, int cells) {
  for (int q = 0; q < 5; q++) to[q * cells + thread_index() + 32 * q] = 0.99f * from[q * cells + thread_index()];
}
KERNEL lattice_fixed(float* __restrict__ to, const float* __restrict__ from, int cells) {
  float f[5];
  for (int q = 0; q < 5; q++) f[q] = from[q * cells + thread_index()];
  for (int q = 0; q < 5; q++) to[q * cells + thread_index() + 32 * q] = 0.99f * f[q];
}

__device__ void hash_rounds(unsigned* out, int rounds) {
  unsigned h = thread_index();
  for (int r = 0; r < rounds; r++) h = (h ^ h >> 15) * 0x2c1b3c6du + r, h = (h ^ h >> 12) * 0x297a2d39u;
  out[thread_index()] = h;
}
KERNEL keys_slow(unsigned* out, const float*, int rounds) { hash_rounds(out, rounds); }
KERNEL keys_fixed(unsigned* out, const float*, int rounds) { hash_rounds(out, rounds); }
KERNEL batch_slow(unsigned* out, const float*, int rounds) { hash_rounds(out, rounds); }
KERNEL batch_fixed(unsigned* out, const float*, int rounds) { hash_rounds(out, rounds); }

__device__ void threshold(float* out, const float* in, int width) {
  int at = (blockIdx.y * blockDim.y + threadIdx.y) * width + blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = in[at] > 0.5f;
}
KERNEL mask_slow(float* out, const float* in, int width) { threshold(out, in, width); }
KERNEL mask_fixed(float* out, const float* in, int width) { threshold(out, in, width); }

struct Spline {
  float knots[96];
};
__device__ __noinline__ float evaluate(const Spline& spline, float x) {
  int k = x * 94;
  return spline.knots[k] + (x * 94 - k) * (spline.knots[k + 1] - spline.knots[k]);
}
KERNEL spline_slow(float* out, const float* in, Spline spline) { out[thread_index()] = evaluate(spline, in[blockIdx.x]); }
KERNEL spline_fixed(float* out, const float* in, const __grid_constant__ Spline spline) {
  out[thread_index()] = evaluate(spline, in[blockIdx.x]);
}

__device__ float react(float x, int kind, int steps) {
  if (kind)
    for (int s = 0; s < steps; s++) x = x * x * 0.3f + 0.2f * x + 0.1f;
  else
    for (int s = 0; s < steps; s++) x = (1 - x) * x * 2.5f + 0.01f;
  return x;
}
KERNEL species_slow(float* out, const float* in, int steps) { out[thread_index()] = react(in[thread_index()], threadIdx.x & 1, steps); }
KERNEL species_fixed(float* out, const float* in, int steps) { out[thread_index()] = react(in[thread_index()], threadIdx.x & 32, steps); }

KERNEL limit_daxpy(double2* y, const double2* x) {
  double2 a = x[thread_index()], b = y[thread_index()];
  y[thread_index()] = {2 * a.x + b.x, 2 * a.y + b.y};
}
KERNEL limit_horner(float* out, const float* in, int rounds) {
  float x = in[thread_index()], a = 0, b = 1, c = 2, d = 3;
#pragma unroll 32
  for (int r = 0; r < rounds; r++) a = a * x + 1, b = b * x + 2, c = c * x + 3, d = d * x + 4;
  out[thread_index()] = a + b + c + d;
}

int main() {
  float *out, *in;
  allocate(&out, &in);
  PAIR(laplace, dim3(6, 24, 192), dim3(32, 8), 192);
  PAIR(torus, dim3(15, 1920), 128, 1920);
  PAIR(springs, 2112, 256, 3.0, 100);
  PAIR(paths, 2112, 256, 60);
  PAIR(luma, 16384, 256);
  PAIR(lorenz, 2112, 256, 200);
  TIME(sparse_slow, 1024, 256, 64), TIME(sparse_fixed, 32768, 256, 64);
  PAIR(moments, 1056, 256, 32);
  PAIR(clusters, 512, 1024, 10);
  PAIR(depths, 4096, 256, 1 << 20);
  TIME(blend_slow, 2112, 256, kSize), TIME(blend_fixed, 2112, 256, kSize / 8);
  PAIR(sweep, 2112, 128, 8);
  TIME(correlate_slow, 20480, 256), TIME(correlate_fixed, 4096, 256);
  TIME(gram_slow, dim3(64, 256), dim3(32, 8), 2048, 64), TIME(gram_fixed, dim3(64, 64), dim3(32, 32), 2048, 64);
  PAIR(extremes, 16384, 512);
  PAIR(lattice, 8192, 256, 1 << 21);
  TIME(keys_slow, 24, 1024, 2000), TIME(keys_fixed, 192, 128, 2000);
  TIME(batch_slow, 280, 512, 1500), TIME(batch_fixed, 1120, 128, 1500);
  TIME(mask_slow, dim3(256, 512), dim3(8, 4), 2048), TIME(mask_fixed, dim3(64, 256), dim3(32, 8), 2048);
  PAIR(spline, 4096, 256, Spline{});
  PAIR(species, 2112, 256, 400);
  TIME(limit_daxpy, kSize / 256, 256), TIME(limit_horner, 4224, 256, 512);
  return cudaDeviceSynchronize() != cudaSuccess;
}

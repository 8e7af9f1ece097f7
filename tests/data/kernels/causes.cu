// Faults that the code alone shows, each on a line marked with its rule. The kernels with no mark are clean.
#include <cuda_fp16.h>

#include <cstdint>
#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL add_by_swap(float* total, const float* x) {
  int* word = (int*)(total + (INDEX & 15));
  int seen = *word, want;
  float v = x[INDEX];
  do {
    want = seen;
    seen = atomicCAS(word, want, __float_as_int(__int_as_float(want) + v));  // cas-loop
  } while (seen != want);
}
KERNEL add_doubles_by_swap(unsigned long long* total, const double* x) {
  unsigned long long* word = total + (INDEX & 15);
  unsigned long long seen = *word, want;
  do {
    want = seen;
    seen = atomicCAS(word, want, __double_as_longlong(x[INDEX] + __longlong_as_double(want)));  // cas-loop
  } while (seen != want);
}
KERNEL max_by_swap(int* best, const int* x) {
  int v = x[INDEX], *word = best + (v & 15), seen = *word, want;
  do {
    want = seen;
    seen = atomicCAS(word, want, max(want, v));  // cas-loop
  } while (seen != want);
}
KERNEL count_by_swap(unsigned* counts, const int* x) {
  unsigned *word = counts + x[INDEX], seen;
  do seen = *(volatile unsigned*)word;
  while (atomicCAS(word, seen, seen + 1) != seen);  // cas-loop
}
KERNEL add_at_once(float* total, const float* x) { atomicAdd(total + (INDEX & 15), x[INDEX]); }
KERNEL float_max_by_swap(int* best, const float* x) {
  int *word = best + (INDEX & 15), seen = *word, want;
  do {
    want = seen;
    seen = atomicCAS(word, want, __float_as_int(fmaxf(__int_as_float(want), x[INDEX])));
  } while (seen != want);
}
KERNEL count_to_a_limit(int* counts, int limit) {
  int *word = counts + (INDEX & 15), seen = *word, want;
  do {
    want = seen;
    if (want >= limit) break;
    seen = atomicCAS(word, want, want + 1);
  } while (seen != want);
}
KERNEL locked(int* lock, float* total) {
  if (threadIdx.x) return;
  while (atomicCAS(lock, 0, 1)) {}
  total[0] += 1;
  __threadfence();
  atomicExch(lock, 0);
}
KERNEL adds_that_memory_lacks(__half* halves, float* out) {
  __shared__ float sums[256];
  atomicAdd(sums + (INDEX * 7 & 255), 1.f);
  atomicAdd(halves + INDEX / 2, __half(1));
  __syncthreads();
  out[INDEX] = sums[threadIdx.x];
}

KERNEL all_on_one(float* total, const float* x, int n) {
  if (INDEX < n) atomicAdd(total, x[INDEX]);  // contended-atomic
}
KERNEL all_on_one_in_a_loop(float* total, const float* x, int n) {
  for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) atomicAdd(total, x[i]);  // contended-atomic
}
KERNEL one_of_each_block(float* total, const float* x) {
  if (threadIdx.x == 0) atomicAdd(total, x[blockIdx.x]);
}
KERNEL rarely_on_one(float* total, const float* x) {
  if (x[INDEX] > 1e6f) atomicAdd(total, x[INDEX]);
}

__device__ void sum_tiles(float* tile, const float* in, float* out, int n) {
  float sum = 0;
#pragma unroll 1
  for (int base = 0; base < n; base += 256) {
    tile[threadIdx.x] = in[base + threadIdx.x];
    __syncthreads();
    for (int k = 0; k < 4; k++) sum += tile[(threadIdx.x + k * 7) & 255];  // generic-shared
    __syncthreads();
  }
  out[INDEX] = sum;
}
extern __shared__ char raw[];
KERNEL through_an_integer(const float* in, float* out, int n) { sum_tiles((float*)(((uintptr_t)raw + 127) & ~127ul), in, out, n); }
KERNEL by_an_offset(const float* in, float* out, int n) { sum_tiles((float*)(raw + (-(uintptr_t)raw & 127)), in, out, n); }
KERNEL shared_or_global(const float* in, float* out, int n) { sum_tiles(n < 4096 ? (float*)raw : out + 4096, in, out, n); }

struct Table { float w[128]; };
__device__ __noinline__ float pick(const Table& t, int i) { return t.w[i & 127]; }
KERNEL copied(Table t, const int* key, float* out) { out[INDEX] = pick(t, key[INDEX]); }  // parameter-copy
KERNEL in_place(const __grid_constant__ Table t, const int* key, float* out) { out[INDEX] = pick(t, key[INDEX]); }

KERNEL split_by_sizes(float* out, const float* in, long a, long b, long c, long d) {
  long i = INDEX, x = i % a, y = i / a % b, z = i / a / b % c;  // slow-division
  out[i] = in[(z % d * b + y) * a + x];
}
KERNEL split_by_small_sizes(float* out, const float* in, int a, int b, int c) {
  int i = INDEX, x = i % a, y = i / a % b, z = i / a / b % c;  // slow-division
  out[i] = in[(x * b + y) * c + z];
}
KERNEL divides_its_data(long4_16a* x, const long4_16a* by) {
  long4_16a a = x[INDEX], b = by[INDEX];
  x[INDEX] = {a.x / b.x, a.y / b.y, a.z / b.z, a.w / b.w};
}
KERNEL split_once(float* out, const float* in, int width) { out[INDEX] = in[INDEX % width]; }

KERNEL wrapped_in_a_loop(float* t, const float* p, float a, float b, int n) {
  for (int i = threadIdx.x + 64; i < n; i += blockDim.x)
    t[i] = p[i] + a * (
        0.25 * p[i + 1] + 0.25 * p[i - 1] +
        0.125 * p[i + 64] + 0.125 * p[i - 64] +
        0.1 * p[i + 128] + 0.1 * p[i - 128] +
        b * p[i]);  // fp64-in-loop
}
KERNEL double_in_no_loop(float* x) { x[INDEX] = x[INDEX] * 0.3 + 1.7; }  // stray-fp64
KERNEL double_on_purpose(float* x, float a) { x[INDEX] = (double)x[INDEX] * a - 1e-9; }
KERNEL doubles_step_by_step(float* x) {
  double a = x[INDEX];
  double b = a * a + 0.1;
  double c = b * b + a;
  double d = c * c + b;
  double e = d * d + c;
  double f = e * e + d;
  x[INDEX] = f * f + e;
}

KERNEL precise(float* x) { x[INDEX] = powf(x[INDEX], 1.7f) + sinf(x[INDEX]); }  // precise-math
KERNEL approximate(float* x) { x[INDEX] = __powf(x[INDEX], 1.7f) + __sinf(x[INDEX]); }

KERNEL sum_in_memory(float* out, const float* in, int n) {
  for (int k = 0; k < n; ++k) out[INDEX] += in[k * n + INDEX];  // memory-accumulator
}
KERNEL two_sums_in_memory(float* sum, float* squares, const float* in, int n) {
  for (int k = 0; k < n; ++k) sum[INDEX] += in[k * n + INDEX], squares[INDEX] += in[k] * in[k];  // memory-accumulator
}
KERNEL sum_in_shared(float* out, int n, int row) {
  __shared__ float tile[64][65];
  tile[threadIdx.y][threadIdx.x] = out[INDEX];
  __syncthreads();
  for (int k = 0; k < n; ++k) tile[row][threadIdx.x] -= tile[k][threadIdx.x] * .5f;  // memory-accumulator
  __syncthreads();
  out[INDEX] = tile[threadIdx.x][threadIdx.y];
}
KERNEL sum_restricted(float* __restrict__ out, const float* __restrict__ in, int n) {
  float sum = out[INDEX];
  for (int k = 0; k < n; ++k) sum += in[k * n + INDEX];
  out[INDEX] = sum;
}
KERNEL running_sums(float* out, const float* in, int n) {
  float sum = 0;
  for (int k = 0; k < n; ++k) out[k * n + INDEX] = sum += in[k * n + INDEX];
}
KERNEL volatile_tail(float* out) {
  __shared__ volatile float part[64];
  part[threadIdx.x] = out[INDEX];
  for (int step = 32; step; step /= 2) part[threadIdx.x] += part[threadIdx.x + step];
  out[INDEX] = part[0];
}

struct alignas(16) Halves { __half h[8]; };
KERNEL halves_one_by_one(const Halves* in, float* out) {
  float sum = 0;
  for (int j = 0; j < 8; j++) sum += __half2float(in[INDEX].h[j]);  // narrow-access
  out[INDEX] = sum;
}
KERNEL four_stores(const float4* in, float* out) {
  float4 v = in[INDEX];
  out[4 * INDEX] = v.x, out[4 * INDEX + 1] = v.z, out[4 * INDEX + 2] = v.y, out[4 * INDEX + 3] = v.w;  // narrow-access
}
KERNEL byte_a_thread(char* out, const char* in) { out[INDEX] = ~in[INDEX]; }  // narrow-access
KERNEL halves_at_once(const Halves* in, float* out) {
  Halves all = in[INDEX];
  float sum = 0;
  for (int j = 0; j < 8; j++) sum += __half2float(all.h[j]);
  out[INDEX] = sum;
}
KERNEL stencil(float* out, const float* in) {
  const float* p = in + INDEX;
  out[INDEX] = p[0] + p[1] + p[2] + p[3];
}
KERNEL triples(float* out, const float3* in) { out[INDEX] = in[INDEX].x + in[INDEX].y * in[INDEX].z; }

KERNEL __launch_bounds__(16) half_a_warp(float* x) { x[INDEX] += 1; }  // small-block

// The same 64 columns, as four narrow wgmmas for each step of k or as a wide one.
#define D8(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
template <bool kWide>
__device__ void multiply(float* out, uint64_t a, uint64_t b, int trips) {
  float d[32] = {};
#pragma unroll 1
  for (int t = 0; t < trips; ++t) {
    asm volatile("wgmma.fence.sync.aligned;");
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (kWide)
        asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
                     "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %33, 1, 1, 1, 0, 0;"
                     : D8(0), D8(8), D8(16), D8(24) : "l"(a + k), "l"(b + k));
#pragma unroll
      for (int n = 0; n < (kWide ? 0 : 4); ++n)
        asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %9, 1, 1, 1, 0, 0;" : D8(8 * n) : "l"(a + k), "l"(b + k + 64 * n));  // narrow-mma
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  }
  for (int i = 0; i < 32; ++i) out[i * 128 + threadIdx.x] = d[i];
}
KERNEL narrow_shapes(float* out, uint64_t a, uint64_t b, int trips) { multiply<false>(out, a, b, trips); }
KERNEL wide_shapes(float* out, uint64_t a, uint64_t b, int trips) { multiply<true>(out, a, b, trips); }

__device__ void mma(float (&d)[4], unsigned a, unsigned b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%5,%5}, {%0,%1,%2,%3};" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a), "r"(b));  // narrow-mma
}
template <bool kGathers>
__device__ void convolve(float* out, const unsigned* in, int width, int height, int trips) {
  float d[4] = {};
#pragma unroll 1
  for (int t = 0; t < trips; ++t)
    for (int k = 0; k < 8; ++k) {
      int i = t * 256 + k * 32 + threadIdx.x, x = min(i % 13 + i / 13 % 3, width), y = min(i / 39 % 11 + i / 429 % 3, height);
      mma(d, in[kGathers ? y * width + x : i], t);
    }
  out[INDEX] = d[0] + d[1] + d[2] + d[3];
}
KERNEL indexes_every_trip(float* out, const unsigned* in, int w, int h, int trips) { convolve<true>(out, in, w, h, trips); }
KERNEL steps_a_pointer(float* out, const unsigned* in, int w, int h, int trips) { convolve<false>(out, in, w, h, trips); }

KERNEL tiles_by_halves(float* out, const __half* in, int stride, int trips) {
  __shared__ __half tile[8][64];
  float d[4] = {};
#pragma unroll 1
  for (int t = 0; t < trips; ++t) {
    for (int k = 0; k < 8; ++k) tile[k][threadIdx.x] = in[k * stride + t * 64 + threadIdx.x];  // narrow-access
    __syncthreads();
    for (int k = 0; k < 8; ++k) mma(d, reinterpret_cast<unsigned*>(tile[k])[threadIdx.x % 32], t);
    __syncthreads();
  }
  out[INDEX] = d[0] + d[1] + d[2] + d[3];
}

KERNEL divides_by_a_constant(float* x, float mass, int trips) {
  float v = x[INDEX];
  for (int t = 0; t < trips; ++t) v = (v + 2) / mass;  // slow-path-in-loop
  x[INDEX] = v;
}
KERNEL divides_by_its_result(float* x, float mass, int trips) {
  float v = x[INDEX];
  for (int t = 0; t < trips; ++t) v = mass / (v + 2);  // slow-path-in-loop
  x[INDEX] = v;
}

KERNEL sines_behind_the_loads(float4* out, const float4* in) {
  float4 v = in[INDEX];
  out[INDEX] = {sinf(v.x), sinf(v.y), sinf(v.z), sinf(v.w)};
}
KERNEL one_thread_in_doubles(float* scale, double factor) { *scale = *scale * factor; }
KERNEL one_thread_in_halves(__half* out, const __half* in) { *out = in[0] + in[64]; }
KERNEL adds_at_a_flat_index(float* out, const float* in, const int* at, int dims, int n) {
  for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) {
    int index = 0;
    for (int d = 0; d < dims; ++d) index = index * 8 + at[d * n + i];
    out[index] += in[i];
  }
}

KERNEL strides(float* x, int n) {
  for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) x[i] *= 2;
}
KERNEL only_asks_for_the_grid(float* x, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += x[i];
  x[n + INDEX] = sum / gridDim.x;
}

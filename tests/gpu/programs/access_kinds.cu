#include <cuda_pipeline.h>

#include <initializer_list>

// The rarer kinds of access, on one block: generic, local, cp.async, ldmatrix, and wide shared ones.
extern "C" __global__ void kinds(float* data, int pick) {
  __shared__ __align__(128) float staged[4096];
  int lane = threadIdx.x;
  __pipeline_memcpy_async(&staged[lane * 4], &data[lane * 8], 16);
  __pipeline_memcpy_async(&staged[1024 + lane * 2], &data[lane], 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();

  volatile float own[16];
  for (int i = 0; i < 16; ++i) own[i] = i;
  float sum = own[(lane + pick) % 16];
  const volatile float* either = lane % 2 == pick ? &staged[lane * 32 % 4096] : &data[2048 + lane];
  asm volatile("" : "+l"(either));
  sum += *either;

  unsigned base = __cvta_generic_to_shared(staged), r[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(base + lane % 32 * 64));
  sum += r[0] + r[1] + r[2] + r[3];
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(r[0]) : "r"(base + lane % 32 * 16));
  sum += r[0];
#pragma unroll
  for (int index : {lane, lane / 2, lane % 8, lane / 8, lane * 2, 0, lane % 2 * 8, lane % 16}) {
    float4 v;
    asm volatile("ld.volatile.shared.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "r"(base + (index + pick) * 16));
    sum += v.x + v.y + v.z + v.w;
    asm volatile("ld.volatile.shared.v2.f32 {%0,%1}, [%2];" : "=f"(v.x), "=f"(v.y) : "r"(base + (index + pick) * 8));
    sum += v.x + v.y;
    asm volatile("st.volatile.shared.v2.f32 [%0], {%1,%1};" ::"r"(base + 8192 + (index + pick) * 8), "f"(sum));
    asm volatile("ld.volatile.global.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "l"(data + (index + pick) * 4));
    sum += v.x + v.y + v.z + v.w;
  }
  data[4096 + lane] = sum;
}

int main() {
  float* data;
  cudaMalloc(&data, 1 << 20);
  cudaMemset(data, 0, 1 << 20);
  kinds<<<1, 64>>>(data, 0);
  return cudaDeviceSynchronize() != cudaSuccess;
}

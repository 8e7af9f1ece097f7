// A tcgen05 pipeline with a warp for each job. It is only ever compiled, for sm_100a.

__device__ __forceinline__ void wait_for(unsigned barrier, int phase) {
  asm volatile("{.reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again;}"
               ::"r"(barrier), "r"(phase));
}

// The descriptor of D(f32) += A * B, with the type of A and B, M and N in the bits that the PTX manual gives them.
__host__ __device__ constexpr unsigned describe(unsigned type, unsigned m, unsigned n) {
  return 1 << 4 | type << 7 | type << 10 | n / 8 << 17 | m / 16 << 24;
}

#define MULTIPLY(form, descriptor)                                                                        \
  asm volatile("{.reg .pred p; setp.eq.u32 p, 0, 0; tcgen05.mma." form " [%0], %1, %1, %2, p;}" ::"r"(columns), \
               "l"(tile), "r"(descriptor))

extern "C" __global__ void __launch_bounds__(256) jobs(float* out, const void* in, unsigned long long tile, int trips) {
  __shared__ alignas(16) unsigned long long memory[64];
  unsigned shared = __cvta_generic_to_shared(memory), warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == 0) asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 128;" ::"r"(shared + 32));
  __syncthreads();
  unsigned columns = memory[4];
  if (warp == 0) {
#pragma unroll 1
    for (int trip = 0; trip < trips; ++trip) {
      wait_for(shared, trip & 1);
      MULTIPLY("cta_group::1.kind::f16", describe(1, 128, 64));
      MULTIPLY("cta_group::1.kind::tf32", describe(2, 64, 128));
    }
  } else if (warp == 1) {
#pragma unroll 1
    for (int trip = 0; trip < trips; ++trip) {
      wait_for(shared + 8, trip & 1);
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"
                   ::"r"(shared + 256), "l"(in), "r"(shared));
    }
  } else if (warp == 2) {
#pragma unroll 1
    for (int trip = 0; trip < trips; ++trip) {
      wait_for(shared + 16, trip & 1);
      asm volatile("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [%0], [%1];"
                   ::"r"(shared + 48), "r"(shared + 16));
    }
  } else {
#pragma unroll 1
    for (int trip = 0; trip < trips; ++trip) {
      wait_for(shared + 24, trip & 1);
      float value;
      asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1]; tcgen05.wait::ld.sync.aligned;"
                   : "=f"(value) : "r"(columns));
      out[trip * 256 + threadIdx.x] = value;
    }
  }
}

extern "C" __global__ void __cluster_dims__(2) pair(unsigned columns, unsigned long long tile, unsigned chosen) {
  MULTIPLY("cta_group::2.kind::f8f6f4", describe(0, 256, 256));
  MULTIPLY("cta_group::2.kind::i8", chosen);
}

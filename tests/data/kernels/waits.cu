// Loops that only wait, and loops that look like them but work. They are only ever compiled.

__device__ __forceinline__ void wait_for(unsigned barrier, int phase) {
  asm volatile("{.reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again;}"
               ::"r"(barrier), "r"(phase));
}

extern "C" __global__ void two_barriers(float* out, int trips) {
  __shared__ unsigned long long barriers[2];
  unsigned full = __cvta_generic_to_shared(barriers);
  wait_for(full + 8, 0);
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
    wait_for(full, trip & 1);
    out[trip * 32 + threadIdx.x] *= 3;
  }
}

extern "C" __global__ void global_flag(volatile int* flag, float* out) {
  while (flag[blockIdx.x] == 0) __nanosleep(20);
  out[threadIdx.x] = 1;
}

extern "C" __global__ void shared_flag(float* out) {
  __shared__ volatile int flag;
  if (threadIdx.x == 40) flag = 1;
  while (flag == 0) {}
  out[threadIdx.x] = 1;
}

extern "C" __global__ void lock(int* held, float* out) {
  while (atomicCAS(held, 0, 1) != 0) {}
  *out += 1;
  atomicExch(held, 0);
}

extern "C" __global__ void delay(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}

extern "C" __global__ void update(unsigned* value) {
  for (unsigned seen = *value, old = ~seen; seen != old;) old = seen, seen = atomicCAS(value, old, old * 3);
}

extern "C" __global__ void search(volatile int* list, int* out) {
  int at = threadIdx.x;
  while (list[at] != 0) at += 32;
  *out = at;
}

extern "C" __global__ void add_up(volatile int* value, int* out, int trips) {
  int sum = 0;
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) sum += *value;
  *out = sum;
}

extern "C" __global__ void queue(int* next, int* out, int jobs) {
  int job = 0;
  while (job < jobs) job = atomicAdd(next, 1);
  *out = job;
}

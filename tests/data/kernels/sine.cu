// sinf has a slow path with a loop, for huge arguments.
extern "C" __global__ void sine(float* p) { p[threadIdx.x] = sinf(p[threadIdx.x]); }

// The slow path of sinf keeps an array in local memory, and fills it in a loop.
extern "C" __global__ void sine(float* p) { p[threadIdx.x] = sinf(p[threadIdx.x]); }

// Three steps of a loop under NVTX ranges, with copies, two streams and a graph, for Nsight Systems to time.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <vector>

constexpr int kCount = 1 << 20;

template <int Rounds>
__global__ void smooth(float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float value = x[i];
  for (int round = 0; round < Rounds; ++round) value = value * 0.5f + 1.0f;
  x[i] = value;
}

extern "C" __global__ void scale(float* x, float by) { x[blockIdx.x * blockDim.x + threadIdx.x] *= by; }

int main() {
  std::vector<float> pageable(kCount, 1.0f);
  float *x, *y, *pinned;
  cudaMalloc(&x, kCount * sizeof(float));
  cudaMalloc(&y, kCount * sizeof(float));
  cudaMallocHost(&pinned, kCount * sizeof(float));
  cudaStream_t side;
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaMemset(y, 0, kCount * sizeof(float));

  for (int step = 0; step < 3; ++step) {
    nvtxRangePushA("step");
    cudaMemcpy(x, pageable.data(), kCount * sizeof(float), cudaMemcpyHostToDevice);
    nvtxRangePushA("forward");
    smooth<2000><<<kCount / 256, 256>>>(x, kCount);
    smooth<2000><<<8, 256>>>(x, 2048);
    nvtxRangePop();
    scale<<<kCount / 128, 128, 0, side>>>(y, 2.0f);
    cudaMemcpy(pinned, x, kCount * sizeof(float), cudaMemcpyDeviceToHost);
    cudaStreamSynchronize(side);
    nvtxRangePop();
  }

  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamBeginCapture(side, cudaStreamCaptureModeGlobal);
  smooth<10><<<kCount / 256, 256, 0, side>>>(y, kCount);
  cudaStreamEndCapture(side, &graph);
  cudaGraphInstantiate(&ready, graph);
  nvtxRangeId_t replay = nvtxRangeStartA("replay");
  for (int again = 0; again < 2; ++again) cudaGraphLaunch(ready, side);
  cudaStreamSynchronize(side);
  nvtxRangeEnd(replay);
  return cudaGetLastError() != cudaSuccess;
}

// A small training loop's worth of events: NVTX ranges, copies, a memset, a graph, and one kernel with two launch sites.
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <vector>

constexpr int kSize = 1 << 22, kThreads = 256, kSteps = 20;

extern "C" __global__ void scale(float* data, int trips) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float x = data[i];
  for (int trip = 0; trip < trips; ++trip) x = x * 0.5f + 1;
  data[i] = x;
}

extern "C" __global__ void shift(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

extern "C" __global__ void warm_up(float* data) { data[threadIdx.x] = 0; }

struct Range {
  explicit Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
};

void forward(float* data, cudaStream_t stream) {
  Range range("forward");
  scale<<<kSize / kThreads, kThreads, 0, stream>>>(data, 300);
}

void backward(float* data, cudaStream_t stream) {
  Range range("backward");
  scale<<<kSize / kThreads, kThreads, 0, stream>>>(data, 900);
}

int main() {
  float *data, *pinned;
  std::vector<float> result(1024);
  cudaStream_t stream;
  cudaMalloc(&data, 4 * kSize), cudaMallocHost(&pinned, kSize), cudaStreamCreate(&stream);
  for (int i = 0; i < kSize / 4; ++i) pinned[i] = i;
  cudaMemsetAsync(data, 0, 4 * kSize, stream);
  for (int i = 0; i < 3; ++i) warm_up<<<1, 32, 0, stream>>>(data);

  cudaGraph_t graph;
  cudaGraphExec_t update;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < 2; ++i) shift<<<kSize / kThreads, kThreads, 0, stream>>>(data);
  cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&update, graph), cudaGraphDestroy(graph);

  for (int step = 0; step < kSteps; ++step) {
    Range range("step");
    cudaMemcpyAsync(data, pinned, kSize, cudaMemcpyHostToDevice, stream);
    forward(data, stream);
    backward(data, stream);
    cudaGraphLaunch(update, stream);
    cudaMemcpyAsync(result.data(), data, 4 * result.size(), cudaMemcpyDeviceToHost, stream);
    usleep(1000);  // The GPU stands idle.
  }
  printf("%g\n", result.back());
  return cudaDeviceSynchronize() != cudaSuccess;
}

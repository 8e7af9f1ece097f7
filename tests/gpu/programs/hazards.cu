// What programs do that can trip a collector up, one scenario for each argument. Each prints what its kernels computed.
#include <cooperative_groups.h>
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace cg = cooperative_groups;

#define CHECK(call)                                           \
  if (int status = (call)) {                                  \
    printf("line %d: error %d\n", __LINE__, status), exit(3); \
  }

constexpr int kBlocks = 64, kThreads = 128;       // 256 warps.
constexpr long long kPatienceCycles = 8ll << 30;  // Seconds, so that no scenario can hold a GPU for ever.

__device__ __forceinline__ void work(unsigned* sum, unsigned seed) {
  unsigned x = threadIdx.x + seed;
#pragma unroll 1
  for (int trip = 0; trip < 5000; ++trip) x = x * x + 3;
  atomicAdd(sum, x);
}

#define KERNEL(name, seed) \
  extern "C" __global__ void name(unsigned* sum) { work(sum, seed); }
KERNEL(first, 1)
KERNEL(second, 2)
KERNEL(graph_only, 3)
KERNEL(during_capture, 4)

extern "C" __global__ void whole_grid(unsigned* sum) {
  work(sum, 5);
  cg::this_grid().sync();
  work(sum, 6);
}

extern "C" __global__ void clustered(unsigned* sum) {
  work(sum, 7);
#if __CUDA_ARCH__ >= 900
  cg::this_cluster().sync();
#endif
}

// Like a collective, it ends only once the host has gone on to launch its peer.
extern "C" __global__ void ncclDevKernel_wait(volatile int* flag, long long cycles = kPatienceCycles) {
  for (long long start = clock64(); !*flag && clock64() - start < cycles;) {
  }
}

extern "C" __global__ void trapping() { __trap(); }

// An indirect branch whose cases fall through, a shuffle under divergence, and lanes that exit early.
extern "C" __global__ void branches(unsigned* sum, unsigned mask) {
  unsigned x = threadIdx.x;
  if (x >= 100) return;
  asm volatile(
      "{ targets: .branchtargets A, B, C, D; brx.idx %1, targets;"
      "A: mad.lo.u32 %0, %0, %0, 1; B: mad.lo.u32 %0, %0, %0, 2; bra E; C: mad.lo.u32 %0, %0, %0, 3; D: mad.lo.u32 %0, "
      "%0, %0, 4; E: }"
      : "+r"(x)
      : "r"(threadIdx.x & 3));
  if (mask >> (threadIdx.x & 31) & 1 && threadIdx.x < 96) x += __shfl_xor_sync(mask, x, 2);
  atomicAdd(sum, x);
}

struct Sum {
  unsigned* on_gpu;
  Sum() {
    CHECK(cudaMalloc(&on_gpu, 4));
    CHECK(cudaMemset(on_gpu, 0, 4));
    CHECK(cudaDeviceSynchronize());
  }
  void print() const {
    unsigned value;
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&value, on_gpu, 4, cudaMemcpyDeviceToHost));
    printf("%u\n", value), fflush(stdout);
  }
};

void launch(void (*kernel)(unsigned*), const Sum& sum, int times, cudaStream_t stream = 0) {
  for (int i = 0; i < times; ++i) kernel<<<kBlocks, kThreads, 0, stream>>>(sum.on_gpu);
}

cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void plain() {
  Sum sum;
  launch(first, sum, 50), sum.print();
}

void threads() {
  Sum sum;
  std::vector<std::thread> all;
  for (int i = 0; i < 8; ++i)
    all.emplace_back([&, i] { launch(i % 2 ? first : second, sum, 50, i < 4 ? new_stream() : cudaStreamPerThread); });
  for (auto& thread : all) thread.join();
  sum.print();
}

void contexts() {
  CHECK(cuInit(0));
  CUcontext both[2];
  for (CUcontext& context : both) {
    CHECK(cuCtxCreate(&context, nullptr, 0, 0));
    plain();
  }
  for (CUcontext context : {both[1], both[0]}) CHECK(cuCtxDestroy(context));
  plain();
  CHECK(cudaDeviceReset());
  plain();
}

void resets() {
  plain();
  CHECK(cudaDeviceReset());
}

void exit_while_running(long long cycles) {
  plain();
  int* flag;
  CHECK(cudaMallocHost(&flag, 4));
  *flag = 0;
  ncclDevKernel_wait<<<1, 32>>>(flag, cycles);
}

void lingers() { exit_while_running(kPatienceCycles); }

// For half a minute or more, which outlasts the collector's reminder.
void stuck() { exit_while_running(60'000'000'000); }

void graphs() {
  Sum sum;
  cudaStream_t stream = new_stream(), beside = new_stream();
  launch(first, sum, 1, stream);
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch(first, sum, 2, stream), launch(graph_only, sum, 1, stream), launch(second, sum, 1, stream);
  std::thread([&] { launch(during_capture, sum, 1, beside); }).join();
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  for (int i = 0; i < 20; ++i) {
    CHECK(cudaGraphLaunch(runnable, stream));
    if (i == 9) launch(second, sum, 1, stream);  // Patched and restored under a graph that holds it.
  }
  sum.print();
}

void cooperative() {
  Sum sum;
  void* arguments[] = {&sum.on_gpu};
  for (int i = 0; i < 10; ++i) CHECK(cudaLaunchCooperativeKernel((void*)whole_grid, kBlocks, kThreads, arguments));
  cudaLaunchAttribute pairs{cudaLaunchAttributeClusterDimension};
  pairs.val.clusterDim = {2, 1, 1};
  int major;
  CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  cudaLaunchConfig_t config{kBlocks, kThreads, 0, 0, &pairs, major >= 9};
  for (int i = 0; i < 10; ++i) CHECK(cudaLaunchKernelEx(&config, clustered, sum.on_gpu));
  sum.print();
}

void forks() {
  if (fork() == 0) plain(), exit(0);
  wait(nullptr);
  plain();
  if (fork() == 0) exit(0);  // It has our exit handlers, and no driver.
  wait(nullptr);
  plain();
}

// Three builds of one name, as an autotuner makes. Each is unloaded in turn, but the first, which runs again last.
void unloads() {
  Sum sum;
  CUfunction kept;
  void* arguments[] = {&sum.on_gpu};
  for (int build = 1; build <= 3; ++build) {
    std::string ptx =
        ".version 8.0\n.target sm_75\n.address_size 64\n.entry tuned(.param .u64 p) { .reg .u64 a; .reg .u32 x, i; "
        ".reg .pred q;"
        "ld.param.u64 a, [p]; mov.u32 x, %tid.x; mov.u32 i, 0; L: .pragma \"nounroll\"; mad.lo.u32 x, x, x, 3; add.u32 "
        "i, i, 1;"
        "setp.lt.u32 q, i, " +
        std::to_string(build * 1000) + "; @q bra L; red.add.u32 [a], x; }";
    CUmodule module;
    CUfunction function;
    CHECK(cuModuleLoadData(&module, ptx.c_str()));
    CHECK(cuModuleGetFunction(&function, module, "tuned"));
    for (int i = 0; i < 100 * build; ++i)
      CHECK(cuLaunchKernel(function, kBlocks, 1, 1, kThreads, 1, 1, 0, 0, arguments, 0));
    CHECK(cuCtxSynchronize());
    if (build == 1) kept = function;
    if (build > 1) CHECK(cuModuleUnload(module));
  }
  CHECK(cuLaunchKernel(kept, kBlocks, 1, 1, kThreads, 1, 1, 0, 0, arguments, 0));
  sum.print();
}

void collective() {
  Sum sum;
  int* flag;
  CHECK(cudaMallocHost(&flag, 4));
  *flag = 0;
  ncclDevKernel_wait<<<1, 32>>>(flag);
  printf("%s\n", cudaGetErrorName(cudaStreamQuery(0)));
  *flag = 1;
  launch(first, sum, 2), sum.print();
}

// The program's own profiler subscribes before CUDA starts.
void profiled() {
  void* cupti = dlopen(getenv("OWN_CUPTI"), RTLD_NOW);
  void* subscriber;
  auto subscribe = (int (*)(void**, void (*)(), void*))dlsym(cupti, "cuptiSubscribe");
  CHECK(subscribe(&subscriber, [] {}, nullptr));
  plain();
}

void refused() {
  Sum sum;
  first<<<1, 4096>>>(sum.on_gpu);
  printf("%s\n", cudaGetErrorName(cudaGetLastError()));
  launch(first, sum, 3), sum.print();
  trapping<<<1, 1>>>();
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}

void branching() {
  Sum sum;
  branches<<<kBlocks, kThreads>>>(sum.on_gpu, 0x0f0f0f0f), sum.print();
}

// Works for a second, says so, and goes on until it is stopped.
void endless() {
  Sum sum;
  for (auto start = std::chrono::steady_clock::now();
       std::chrono::steady_clock::now() - start < std::chrono::seconds(1);) {
    launch(first, sum, 50);
    CHECK(cudaDeviceSynchronize());
  }
  printf("%d\n", getpid()), fflush(stdout);
  for (alarm(20);;) launch(first, sum, 50);
}

int main(int, char** argv) {
  std::map<std::string, void (*)()> scenarios = {
      {"resets", resets},           {"lingers", lingers},   {"plain", plain},
      {"threads", threads},         {"contexts", contexts}, {"graphs", graphs},
      {"cooperative", cooperative}, {"forks", forks},       {"unloads", unloads},
      {"collective", collective},   {"profiled", profiled}, {"refused", refused},
      {"branching", branching},     {"endless", endless},   {"stuck", stuck}};
  scenarios.at(argv[1])();
}

// Runs of many kinds and lengths, one scenario for each argument. Each prints what its kernels computed.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call)                                           \
  if (int status = (call)) {                                  \
    printf("line %d: error %d\n", __LINE__, status), exit(3); \
  }

constexpr int kBlocks = 64, kThreads = 128;

// These do not commute, so the value tells whether each ran once and in its turn.
__device__ __forceinline__ void mix(unsigned* value, unsigned salt) {
  if (blockIdx.x + threadIdx.x == 0) *value = *value * 31 + salt + gridDim.x;
}

#define KERNEL(name, salt) \
  extern "C" __global__ void name(unsigned* value, unsigned more) { mix(value, salt + more); }
KERNEL(head, 1)
KERNEL(left, 2)
KERNEL(right, 3)
KERNEL(inner, 4)
KERNEL(other_inner, 5)
KERNEL(skipped, 6)
KERNEL(swapped_in, 7)
KERNEL(body, 8)

extern "C" __global__ void tick(unsigned* count) { ++*count; }

extern "C" __global__ void together(unsigned* value) {
  cooperative_groups::this_grid().sync();
  mix(value, 9);
}

extern "C" __global__ void paired(unsigned* value) { mix(value, cooperative_groups::this_cluster().num_blocks()); }

extern "C" __block_size__((64, 2, 1)) __global__ void sized(unsigned* value) {
  if (threadIdx.y == 0) mix(value, blockDim.x * blockDim.y);
}

extern "C" __block_size__((64, 2, 1), (2, 1, 1)) __global__ void sized_pairs(unsigned* value) {
  if (threadIdx.y == 0) mix(value, blockDim.x * blockDim.y);
}

// No graph is run in steps whose kernels share a module with this one.
#ifdef LOOPING
extern "C" __global__ void again(unsigned* trips, cudaGraphConditionalHandle loop) {
  cudaGraphSetConditional(loop, ++*trips % 3 != 0);
}
#endif

extern "C" __global__ void spin(unsigned* value, int trips) {
  unsigned x = threadIdx.x;
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) x = x * x + 3;
  if (x == 1) *value = x;
}

struct Values {
  unsigned* at;
  cudaStream_t stream;
  Values() {
    CHECK(cudaMalloc(&at, 16));
    CHECK(cudaMemset(at, 0, 16));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaDeviceSynchronize());
  }
  void print() const {
    unsigned held[4];
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(held, at, 16, cudaMemcpyDeviceToHost));
    printf("%u %u %u %u\n", held[0], held[1], held[2], held[3]), fflush(stdout);
  }
  void spin_for(int trips) const { spin<<<1056, 256, 0, stream>>>(at, trips); }
};

template <typename Launches>
cudaGraph_t captured(cudaStream_t stream, Launches launches) {
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launches();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void replay(cudaGraphExec_t graph, const Values& values, int times) {
  for (int i = 0; i < times; ++i) CHECK(cudaGraphLaunch(graph, values.stream));
  values.print();
}

// Every node is changed after the graph is instantiated and before it first runs.
void changed_graph() {
  Values values;
  unsigned zero = 0, more = 100, *first = values.at, *second = values.at + 1;
  void *on_first[] = {&first, &zero}, *on_second[] = {&second, &zero}, *with_more[] = {&first, &more};
  auto kernel = [](auto* function, void** arguments) {
    return cudaKernelNodeParams{(void*)function, kBlocks, kThreads, 0, arguments};
  };
  auto child_of = [&](auto* function) {
    return captured(values.stream, [&] { function<<<kBlocks, kThreads, 0, values.stream>>>(first, 0); });
  };
  cudaGraph_t graph;
  cudaGraphNode_t top, arms[2], child, kept_child, off, copy, set;
  cudaKernelNodeParams nodes[] = {kernel(head, on_first), kernel(left, on_first), kernel(right, on_second),
                                  kernel(skipped, on_first), kernel(swapped_in, with_more)};
  cudaMemsetParams fill{values.at + 3, 4, 1, 4, 1, 1};
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddKernelNode(&top, graph, nullptr, 0, &nodes[0]));
  for (int arm = 0; arm < 2; ++arm) CHECK(cudaGraphAddKernelNode(&arms[arm], graph, &top, 1, &nodes[1 + arm]));
  CHECK(cudaGraphAddChildGraphNode(&child, graph, arms, 2, child_of(body)));
  CHECK(cudaGraphAddChildGraphNode(&kept_child, graph, &child, 1, child_of(inner)));
  CHECK(cudaGraphAddKernelNode(&off, graph, &kept_child, 1, &nodes[3]));
  CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &off, 1, values.at + 2, second, 4, cudaMemcpyDeviceToDevice));
  CHECK(cudaGraphAddMemsetNode(&set, graph, &copy, 1, &fill));
  cudaGraphExec_t runnable;
  CHECK(cudaGraphInstantiate(&runnable, graph));
  fill.value = 77;
  CHECK(cudaGraphExecKernelNodeSetParams(runnable, arms[0], &nodes[4]));
  CHECK(cudaGraphExecChildGraphNodeSetParams(runnable, child, child_of(other_inner)));
  CHECK(cudaGraphNodeSetEnabled(runnable, off, 0));
  CHECK(cudaGraphExecMemcpyNodeSetParams1D(runnable, copy, values.at + 2, first, 4, cudaMemcpyDeviceToDevice));
  CHECK(cudaGraphExecMemsetNodeSetParams(runnable, set, &fill));
  replay(runnable, values, 1), replay(runnable, values, 9);
}

// Its kernels need their attributes, and the whole graph is updated.
void updated_graph() {
  Values values;
  auto with = [&](unsigned more) {
    return captured(values.stream, [&] {
      void* arguments[] = {&values.at};
      head<<<kBlocks, kThreads, 0, values.stream>>>(values.at, more);
      CHECK(cudaLaunchCooperativeKernel((void*)together, kBlocks, kThreads, arguments, 0, values.stream));
      cudaLaunchAttribute pairs{cudaLaunchAttributeClusterDimension};
      pairs.val.clusterDim = {2, 1, 1};
      cudaLaunchConfig_t config{kBlocks, kThreads, 0, values.stream, &pairs, 1};
      CHECK(cudaLaunchKernelEx(&config, paired, values.at));
    });
  };
  cudaGraphExec_t runnable;
  cudaGraphExecUpdateResultInfo result;
  CHECK(cudaGraphInstantiate(&runnable, with(0)));
  CHECK(cudaGraphExecUpdate(runnable, with(5), &result));
  replay(runnable, values, 10);
}

// The GPU runs the body three times a launch.
void looping_graph() {
  Values values;
  cudaGraph_t graph, same;
  cudaGraphNode_t node;
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  loop.conditional.type = cudaGraphCondTypeWhile, loop.conditional.size = 1;
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  CHECK(cudaStreamBeginCaptureToGraph(values.stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  body<<<kBlocks, kThreads, 0, values.stream>>>(values.at, 0);
#ifdef LOOPING
  again<<<1, 1, 0, values.stream>>>(values.at + 1, loop.conditional.handle);
#endif
  CHECK(cudaStreamEndCapture(values.stream, &same));
  cudaGraphExec_t runnable;
  CHECK(cudaGraphInstantiate(&runnable, graph));
  replay(runnable, values, 10);
}

void block_size() {
  Values values;
  auto both = [&] {
    sized<<<4, 1, 0, values.stream>>>(values.at);
    sized_pairs<<<4, 1, 0, values.stream>>>(values.at + 1);
  };
  cudaGraphExec_t runnable;
  CHECK(cudaGraphInstantiate(&runnable, captured(values.stream, both)));
  replay(runnable, values, 2);
  both(), both(), values.print();
}

// The stream is of one context while another is current.
void foreign_stream() {
  Values values;
  cudaKernel_t kernel;
  CUcontext other;
  unsigned more = 0;
  void* arguments[] = {&values.at, &more};
  CHECK(cudaGetKernel(&kernel, head));
  CHECK(cuCtxCreate(&other, nullptr, 0, 0));
  for (int i = 0; i < 10; ++i)
    CHECK(cuLaunchKernel((CUfunction)kernel, kBlocks, 1, 1, kThreads, 1, 1, 0, values.stream, arguments, nullptr));
  CHECK(cuCtxPopCurrent(&other));
  values.print();
}

void profiler_calls() {
  Values values;
  for (int part = 0; part < 2; ++part) {
    for (int i = 0; i < 30; ++i) head<<<kBlocks, kThreads>>>(values.at, 0), values.spin_for(5000);
    CHECK(cudaProfilerStart());
    for (int i = 0; i < 10; ++i) values.spin_for(1000);
    CHECK(cudaProfilerStop());
  }
  values.spin_for(5000), values.print();
}

// Five launches of about 10 us.
void brief() {
  Values values;
  for (int i = 0; i < 5; ++i) values.spin_for(250);
  values.print();
}

// The second launch is of the same shape as the first, and takes ten thousand times as long.
void surprise() {
  Values values;
  values.spin_for(250), values.spin_for(2'500'000), values.print();
}

// Two threads launch for so many seconds.
void steady() {
  Values values;
  auto end = std::chrono::steady_clock::now() + std::chrono::seconds(atoi(getenv("RUN_SECONDS")));
  auto work = [&] {
    while (std::chrono::steady_clock::now() < end) {
      for (int i = 0; i < 100; ++i) values.spin_for(1000);
      CHECK(cudaStreamSynchronize(values.stream));
    }
  };
  std::thread beside(work);
  work(), beside.join(), values.print();
}

// Until `end`, a kernel that the host cannot launch as fast as it runs. Each launch is checked to have run once.
template <typename Meanwhile>
void hurry(std::chrono::steady_clock::time_point end, Meanwhile meanwhile) {
  Values values;
  for (unsigned launched = 0, ran; std::chrono::steady_clock::now() < end; meanwhile(values)) {
    for (int i = 0; i < 100; ++i, ++launched) tick<<<1, 1, 0, values.stream>>>(values.at);
    CHECK(cudaMemcpyAsync(&ran, values.at, 4, cudaMemcpyDeviceToHost, values.stream));
    CHECK(cudaStreamSynchronize(values.stream));
    CHECK(ran != launched);
  }
}

void hurried_threads() {
  Values values;
  auto end = std::chrono::steady_clock::now() + std::chrono::seconds(atoi(getenv("RUN_SECONDS")));
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) threads.emplace_back([end] { hurry(end, [](const Values&) {}); });
  for (std::thread& thread : threads) thread.join();
  values.print();
}

// The profiler starts, which ends a sampler, and stops, while four threads launch.
void profiler_beside_threads() {
  Values first;
  tick<<<1, 1, 0, first.stream>>>(first.at);  // Starting CUDA and counting come before the clock.
  std::thread beside(hurried_threads);
  for (auto call : {cudaProfilerStart, cudaProfilerStop}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1500));
    CHECK(call());
  }
  beside.join();
}

// For long enough that sampling ends, and with too few launches for windows. Then come a few launches of a new kernel.
void hurried_then_brief() {
  Values first;
  tick<<<1, 1, 0, first.stream>>>(first.at);  // Starting CUDA and counting come before the clock.
  auto end = std::chrono::steady_clock::now() + std::chrono::seconds(atoi(getenv("RUN_SECONDS")));
  hurry(end, [](const Values&) { std::this_thread::sleep_for(std::chrono::microseconds(600)); });
  brief();
}

// Two threads and two sites, for long enough to be skimmed. Then come a few launches of a new kernel.
void hurried_sites() {
  auto work = [] {
    Values values;
    for (int i = 0; i < 50'000; ++i) {
      tick<<<1, 1, 0, values.stream>>>(values.at);
      for (int k = 0; k < 3; ++k) tick<<<1, 1, 0, values.stream>>>(values.at);
    }
    values.print();
  };
  std::thread beside(work);
  work(), beside.join();
  brief();
}

// After 2.5 s it takes up a kernel of its own module, and one of a new module. At the end come a graph and a reset.
void hurried_phases() {
  const char* ptx = R"(.version 8.0
    .target sm_75
    .address_size 64
    .entry late() {
      .reg .u32 start, now; .reg .pred more;
      mov.u32 start, %clock;
      again: mov.u32 now, %clock; sub.u32 now, now, start; setp.lt.u32 more, now, 50000; @more bra again;
    })";
  Values values;
  auto start = std::chrono::steady_clock::now();
  hurry(start + std::chrono::milliseconds(2500), [](const Values&) {});
  cudaLibrary_t library;
  cudaKernel_t late;
  CHECK(cudaLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(cudaLibraryGetKernel(&late, library, "late"));
  hurry(start + std::chrono::milliseconds(6500), [&](const Values& own) {
    own.spin_for(1000);
    CHECK(cudaLaunchKernel((void*)late, 1056, 32, nullptr, 0, own.stream));
  });
  updated_graph();
  CHECK(cudaDeviceReset());
}

// As fast as the host can, with sizes that keep changing.
void many() {
  Values values;
  for (int i = 0, count = atoi(getenv("RUN_LAUNCHES")); i < count; ++i)
    head<<<1 + i % 1000, 32, 0, values.stream>>>(values.at, 0);
  values.print();
}

// The program asks for activity records itself, and carries on whatever CUPTI answers.
void use_activity(bool before_cuda) {
  constexpr int kConcurrentKernel = 10, kForced = 1;
  void* cupti = dlopen(getenv("OWN_CUPTI"), RTLD_NOW);
  auto call = [&](const char* name, auto... arguments) {
    ((int (*)(decltype(arguments)...))dlsym(cupti, name))(arguments...);
  };
  auto give = +[](void** buffer, size_t* size, size_t* most) { *buffer = malloc(*size = 1 << 20), *most = 0; };
  auto take = +[](void*, unsigned, void* buffer, size_t, size_t) { free(buffer); };
  if (before_cuda) call("cuptiActivityRegisterCallbacks", give, take), call("cuptiActivityEnable", kConcurrentKernel);
  Values values;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 100; ++i) values.spin_for(1000);
    call("cuptiActivityRegisterCallbacks", give, take), call("cuptiActivityEnable", kConcurrentKernel);
    for (int i = 0; i < 100; ++i) head<<<kBlocks, kThreads, 0, values.stream>>>(values.at, 0);
    CHECK(cudaDeviceSynchronize());
    call("cuptiActivityFlushAll", kForced), call("cuptiActivityDisable", kConcurrentKernel);
  }
  values.print();
}

int main(int, char** argv) {
  std::map<std::string, void (*)()> scenarios = {{"changed_graph", changed_graph},
                                                 {"updated_graph", updated_graph},
                                                 {"looping_graph", looping_graph},
                                                 {"block_size", block_size},
                                                 {"foreign_stream", foreign_stream},
                                                 {"profiler_calls", profiler_calls},
                                                 {"brief", brief},
                                                 {"surprise", surprise},
                                                 {"steady", steady},
                                                 {"hurried_threads", hurried_threads},
                                                 {"profiler_beside_threads", profiler_beside_threads},
                                                 {"hurried_then_brief", hurried_then_brief},
                                                 {"hurried_sites", hurried_sites},
                                                 {"hurried_phases", hurried_phases},
                                                 {"many", many},
                                                 {"activity_first", [] { use_activity(true); }},
                                                 {"activity_later", [] { use_activity(false); }}};
  scenarios.at(argv[1])();
}

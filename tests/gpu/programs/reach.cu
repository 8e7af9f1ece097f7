// One kernel for each way in which a launch can reach memory. It prints a digest of all their results.
// With arguments, only the named parts run.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define KERNEL extern "C" __global__ void
#define CHECK(call) \
  if (int status = (call)) printf("%s failed with %d\n", #call, status), exit(1)

constexpr int kCount = 1024;
__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL scale(int* out, const int* in, int count) {
  if (thread_index() < count) out[thread_index()] = in[thread_index()] * 2 + 1;
}

// `scale` under another name, so that each kind of memory has a kernel of its own.
#define SCALE_AS(name) \
  KERNEL name(int* out, const int* in) { out[thread_index()] = in[thread_index()] * 2 + out[thread_index()] + 1; }
SCALE_AS(stream_ordered)
SCALE_AS(expandable)
SCALE_AS(pinned)
SCALE_AS(registered)
SCALE_AS(pooled)
SCALE_AS(in_graph)
SCALE_AS(shaped)

struct Row {
  const int* values;
  int* sums;
};
KERNEL chained(Row* const* rows) {
  const Row& row = *rows[blockIdx.x];
  row.sums[threadIdx.x] += row.values[threadIdx.x];
}

__constant__ int weights[4];
__device__ int calls;
__device__ int totals[kCount];
KERNEL variables(int* totals_again) {
  totals_again[thread_index()] = totals[thread_index()] + weights[thread_index() % 4];
  if (thread_index() == 0) ++calls;
}

KERNEL float_sum(float* sums, const int* in) { atomicAdd(&sums[threadIdx.x % 64], 1.f / (in[threadIdx.x] + blockIdx.x + 1)); }

KERNEL append(int* list, int* length) { list[atomicAdd(length, 1)] = thread_index(); }

KERNEL cooperative(int* out, int* staged, const int* in) {
  staged[thread_index()] = in[thread_index()] + 7;
  cooperative_groups::this_grid().sync();
  out[thread_index()] = staged[kCount - 1 - thread_index()];
}

KERNEL clustered(int* out, const int* in) {
#if __CUDA_ARCH__ >= 900
  extern __shared__ int tile[];
  auto cluster = cooperative_groups::this_cluster();
  tile[threadIdx.x] = in[thread_index()];
  cluster.sync();
  out[thread_index()] = cluster.map_shared_rank(tile, cluster.num_blocks() - 1 - cluster.block_rank())[threadIdx.x];
  cluster.sync();
#endif
}

KERNEL tensor_map(int* out, const __grid_constant__ CUtensorMap map) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(128) int tile[256];
  __shared__ alignas(8) unsigned long long arrived;
  const unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier));
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 1024;" ::"r"(barrier));
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2}], [%3];" ::
                     "r"(to), "l"(&map), "r"(blockIdx.x * 8), "r"(barrier));
    asm volatile("{.reg .pred done; WAIT: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra WAIT;}" ::"r"(barrier)
                 : "memory");
  }
  __syncthreads();
  out[thread_index()] = tile[threadIdx.x] + 3;
#endif
}

KERNEL textured(int* out, cudaTextureObject_t texture) { out[thread_index()] = tex1Dfetch<int>(texture, thread_index()) + 5; }

// Its input is reached only through an offset, which no scan can tell from a number.
KERNEL hidden(int* out, unsigned long long disguised) { out[thread_index()] = reinterpret_cast<int*>(~disguised)[thread_index()] + 9; }

unsigned long long digest = 0;

void fill(int* to, int count = kCount) {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = i * 7 % 1001 + 1;
  CHECK(cudaMemcpy(to, values.data(), count * sizeof(int), cudaMemcpyDefault));
}

int* filled(size_t count = kCount) {
  int* memory;
  CHECK(cudaMalloc(&memory, count * sizeof(int)));
  fill(memory, count);
  return memory;
}

void add_to_digest(const int* results) {
  std::vector<int> values(kCount);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(values.data(), results, kCount * sizeof(int), cudaMemcpyDefault));
  for (int value : values) digest = digest * 31 + value;
}

void run_scaling(void (*kernel)(int*, const int*), int* out, int* in) {
  fill(out), fill(in);
  kernel<<<4, 256>>>(out, in);
  add_to_digest(out);
}

// The same launch again and again, so that all but the first find their results in place.
void run_scale() {
  int *out = filled(), *in = filled();
  for (int i = 0; i < 20; ++i) scale<<<4, 256>>>(out, in, 1000), cudaDeviceSynchronize();
  add_to_digest(out);
}

void run_shaped() {
  int *out = filled(1 << 24), *in = filled(1 << 24);
  for (int i = 0; i < 12; ++i) shaped<<<1, 32>>>(out, in);
  for (int i = 0; i < 8; ++i) shaped<<<1 << 16, 256>>>(out, in), cudaDeviceSynchronize();
  add_to_digest(out);
}

void run_chained() {
  Row* pointers[2];
  Row row;
  for (Row*& pointer : pointers) {
    row = {filled(), filled()};
    CHECK(cudaMalloc(&pointer, sizeof row));
    CHECK(cudaMemcpy(pointer, &row, sizeof row, cudaMemcpyDefault));
  }
  Row** table;
  CHECK(cudaMalloc(&table, sizeof pointers));
  CHECK(cudaMemcpy(table, pointers, sizeof pointers, cudaMemcpyDefault));
  chained<<<2, 256>>>(table);
  add_to_digest(row.sums);
}

void run_variables() {
  const int chosen[4] = {2, 3, 5, 7};
  int* address;
  CHECK(cudaMemcpyToSymbol(weights, chosen, sizeof chosen));
  CHECK(cudaGetSymbolAddress(reinterpret_cast<void**>(&address), totals));
  fill(address);
  variables<<<4, 256>>>(address);
  add_to_digest(address);
}

void run_atomics() {
  int *sums = filled(), *list = filled(1 << 18), *length = filled();
  CHECK(cudaMemset(sums, 0, kCount * sizeof(int)));
  float_sum<<<1024, 256>>>(reinterpret_cast<float*>(sums), filled());
  append<<<512, 256>>>(list, length);
  add_to_digest(length);
}

void run_launch_kinds() {
  int *out = filled(), *staged = filled(), *in = filled();
  void* parameters[] = {&out, &staged, &in};
  CHECK(cudaLaunchCooperativeKernel(cooperative, 4, 256, parameters));
  add_to_digest(out);

  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{4, 256, 100 << 10, nullptr, &cluster, 1};
  CHECK(cudaFuncSetAttribute(clustered, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10));
  CHECK(cudaLaunchKernelEx(&config, clustered, out, in));
  add_to_digest(out);

  CUtensorMap map;
  const cuuint64_t sizes[] = {32, 32}, strides[] = {128};
  const cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
  CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, in, sizes, strides, box, steps, {}, {}, {}, {}));
  tensor_map<<<4, 256>>>(out, map);
  add_to_digest(out);
}

void run_graph() {
  int *out = filled(), *in = filled();
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  in_graph<<<4, 256, 0, stream>>>(out, in);
  in_graph<<<4, 256, 0, stream>>>(in, out);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&ready, graph));
  CHECK(cudaGraphDestroy(graph));
  for (int i = 0; i < 8; ++i) {
    CHECK(cudaGraphLaunch(ready, stream));
    add_to_digest(in);
  }
}

// Two mappings at the start of a larger range, with the input across their border.
int* across_mappings() {
  constexpr size_t kMapping = 2 << 20;
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr range;
  CHECK(cuMemAddressReserve(&range, 1ull << 36, 0, 0, 0));
  for (size_t at : {size_t{0}, kMapping}) {
    CUmemGenericAllocationHandle handle;
    CHECK(cuMemCreate(&handle, kMapping, &properties, 0));
    CHECK(cuMemMap(range + at, kMapping, 0, handle, 0));
    CHECK(cuMemSetAccess(range + at, kMapping, &access, 1));
  }
  return reinterpret_cast<int*>(range + kMapping) - kCount / 2;
}

void run_allocators() {
  int *out = filled(), *memory;
  CHECK(cudaMallocAsync(&memory, 100 << 20, nullptr));
  CHECK(cudaDeviceSynchronize());
  run_scaling(stream_ordered, memory, memory + (20 << 20));
  run_scaling(expandable, out, across_mappings());
  CHECK(cudaMallocHost(&memory, kCount * sizeof(int)));
  run_scaling(pinned, memory, filled());
  memory = static_cast<int*>(malloc(1 << 20));
  CHECK(cudaHostRegister(memory, 1 << 20, cudaHostRegisterDefault));
  run_scaling(registered, out, memory);
}

void run_pool() {
  int* pool;
  CHECK(cudaMalloc(&pool, 6ull << 30));
  run_scaling(pooled, pool + (1 << 30), pool);
  CHECK(cudaFree(pool));
}

void run_unreplayable() {
  int *out = filled(), *in = filled();
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {in, cudaCreateChannelDesc<int>(), kCount * sizeof(int)};
  const cudaTextureDesc reading{};
  cudaTextureObject_t texture;
  CHECK(cudaCreateTextureObject(&texture, &resource, &reading, nullptr));
  textured<<<4, 256>>>(out, texture);
  add_to_digest(out);
  hidden<<<4, 256>>>(out, ~reinterpret_cast<unsigned long long>(in));
  add_to_digest(out);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)();
  } parts[] = {{"scale", run_scale},         {"shaped", run_shaped},   {"chained", run_chained},
               {"variables", run_variables}, {"atomics", run_atomics}, {"launch_kinds", run_launch_kinds},
               {"graph", run_graph},         {"pool", run_pool},       {"allocators", run_allocators},
               {"unreplayable", run_unreplayable}};
  for (const auto& part : parts) {
    bool named = argc == 1;
    for (int i = 1; i < argc; ++i) named |= strcmp(argv[i], part.name) == 0;
    if (named) part.run();
  }
  printf("%llx\n", digest);
}

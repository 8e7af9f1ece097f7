// A stand-in for libcuda.so.1, with just enough to capture and replay. Device memory is this process's own, and the
// kernels of tests/gpu/programs/reach.cu are written out again below. A variant picks a fault by naming a variable
// fake_wrong, fake_idle, fake_crash, fake_hang, fake_slow or fake_fast. Times are made up, and test no GPU.
#include <cuda.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr size_t kPage = 1 << 16;

struct Module {
  std::string image;
  std::map<std::string, std::vector<char>> variables;
  bool has(const char* word) const { return image.find(word) != image.npos; }
};
struct Function {
  Module* module;
  std::string name;
};
struct Allocation {
  size_t size;
  CUmemorytype type;
};

std::map<CUdeviceptr, Allocation> allocations;
std::map<CUdeviceptr, size_t> mappings;
double clock_ms = 0;
CUresult fault = CUDA_SUCCESS;

template <typename T = char>
T* at(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

CUdeviceptr map_at(CUdeviceptr address, size_t size, int protection, int flags) {
  return (CUdeviceptr)mmap(at(address), size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

CUdeviceptr allocate(size_t size, CUmemorytype type) {
  CUdeviceptr address = map_at(0, size + 4096, PROT_READ | PROT_WRITE, 0);
  allocations[address] = {size, type};
  return address;
}

void crash_if_asked(const char* variable) {
  if (getenv(variable)) raise(SIGSEGV);
}

bool is_mapped(uint64_t address) {
  auto after = mappings.upper_bound(address);
  return after != mappings.begin() && address - std::prev(after)->first < std::prev(after)->second;
}

std::vector<size_t> parameter_sizes(const std::string& kernel) {
  if (kernel == "scale") return {8, 8, 4};
  return kernel == "chained" || kernel == "variables" ? std::vector<size_t>{8} : std::vector<size_t>{8, 8};
}

void run_helper(const std::string& name, const uint64_t* p, size_t blocks) {
  for (size_t page = 0; name == "ikp_wb_compare" && page < blocks; ++page)
    if (memcmp(at(p[0]) + page * kPage, at(p[1]) + page * kPage, std::min(kPage, p[2] - page * kPage))) at(p[3])[page] = 1;
  for (size_t i = 0; name == "ikp_wb_flip" && i < p[1] / 8; ++i)
    at<uint64_t>(p[0])[i] ^= p[2] ? 0x0101010101010101 : at<uint64_t>(p[0])[i] >> 44 != 7;
  for (size_t page = 0; name == "ikp_wb_hash_pages" && page < blocks; ++page) {
    static const char zeros[kPage] = {};
    const char* bytes = at(p[0]) + page * kPage;
    if (memcmp(bytes, zeros, kPage)) at<uint64_t>(p[1])[page] = std::hash<std::string_view>{}({bytes, kPage}) | 1;
  }
}

void run_kernel(const Function& function, const uint64_t* p, int blocks, int block) {
  const std::string& name = function.name;
  auto variable = [&](const char* symbol) { return reinterpret_cast<int*>(function.module->variables[symbol].data()); };
  int *out = at<int>(p[0]), *in = at<int>(p[1]);
  if (name == "hidden" && !is_mapped(~p[1])) fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  for (int i = 0; i < blocks * block && !fault; ++i) {
    if (name == "scale" && i < static_cast<int>(p[2])) out[i] = in[i] * 2 + 1;
    if (name == "pinned" || name == "pooled") out[i] += in[i] * 2 + 1;
    if (name == "hidden") out[i] = at<int>(~p[1])[i] + 9;
    if (name == "variables") out[i] = variable("totals")[i] + variable("weights")[i % 4], *variable("calls") += i == 0;
    if (name == "chained") {
      int** row = at<int**>(p[0])[i / block];
      row[1][i % block] += row[0][i % block];
    }
  }
}

CUresult launch(CUfunction handle, unsigned blocks, unsigned block, void** values, void** extra) {
  const Function& function = *reinterpret_cast<Function*>(handle);
  const Module& module = *function.module;
  uint64_t parameters[8] = {};
  if (extra) memcpy(parameters, extra[1], std::min(*static_cast<size_t*>(extra[3]), sizeof parameters));
  for (size_t i = 0; values && i < parameter_sizes(function.name).size(); ++i)
    memcpy(&parameters[i], values[i], parameter_sizes(function.name)[i]);
  if (function.name.rfind("ikp_wb_", 0) == 0) return run_helper(function.name, parameters, blocks), fault;
  if (block > 1024) return CUDA_ERROR_INVALID_VALUE;
  while (module.has("fake_hang")) pause();
  if (module.has("fake_crash")) fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (!module.has("fake_idle")) run_kernel(function, parameters, blocks, block);
  if (module.has("fake_wrong")) at(parameters[0])[401] ^= 1;
  clock_ms += (module.has("fake_slow") ? 20 : module.has("fake_fast") ? 5 : 10) * (1 + rand() % 100 / 2000.0);
  return CUDA_SUCCESS;
}

void read_symbols(Module& module, const char* image) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(image + header.e_shoff);
  module.image.assign(image, header.e_shoff);
  for (const Elf64_Shdr* table = sections; table < sections + header.e_shnum; ++table) {
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(image + table->sh_offset);
    for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; ++i)
      if (ELF64_ST_TYPE(symbols[i].st_info) == STT_OBJECT)
        module.variables[image + sections[table->sh_link].sh_offset + symbols[i].st_name].resize(symbols[i].st_size);
  }
}

std::map<std::string, void*>& functions() {
  static std::map<std::string, void*> by_name;
  return by_name;
}

}  // namespace

// cuda-python asks for each call by its name without a version, and the collector links to the name with one.
#define CALL(name, ...)                                                       \
  static const void* known_##name = functions()[#name] = (void*)&name; \
  extern "C" CUresult name(__VA_ARGS__)
#define OK(...) \
  { return (__VA_ARGS__), CUDA_SUCCESS; }

CALL(cuGetProcAddress, const char* name, void** found, int, cuuint64_t, CUdriverProcAddressQueryResult*)
OK(*found = functions()[name])
CALL(cuInit, unsigned) { return getenv("FAKE_NO_DEVICE") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CALL(cuGetErrorName, CUresult, const char** name) OK(*name = "CUDA_ERROR_FAKE")
CALL(cuDriverGetVersion, int* version) OK(*version = 13000)
CALL(cuDeviceGetCount, int* count) OK(*count = 1)
CALL(cuDeviceGet, CUdevice* device, int) OK(*device = 0)
CALL(cuDeviceGetName, char* name, int, CUdevice) OK(strcpy(name, "a fake GPU"))
CALL(cuDeviceGetAttribute, int* value, CUdevice_attribute which, CUdevice)
OK(*value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
            : which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT   ? 132
            : which == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE          ? 4096
                                                                  : 0)
CALL(cuDevicePrimaryCtxRetain, CUcontext* context, CUdevice) OK(*context = at<CUctx_st>(1))
CALL(cuCtxSetCurrent, CUcontext) { return CUDA_SUCCESS; }
CALL(cuCtxSynchronize) { return fault; }

CALL(cuMemAlloc, CUdeviceptr* address, size_t size) OK(*address = allocate(size, CU_MEMORYTYPE_DEVICE))
CALL(cuMemAllocHost, void** address, size_t size) OK(*address = at(allocate(size, CU_MEMORYTYPE_HOST)))
CALL(cuMemFree, CUdeviceptr address) OK(munmap(at(address), allocations.extract(address).mapped().size))
CALL(cuMemsetD8, CUdeviceptr to, unsigned char value, size_t size) OK(memset(at(to), value, size))
CALL(cuMemcpy, CUdeviceptr to, CUdeviceptr from, size_t size) OK(memcpy(at(to), at(from), size))
CALL(cuMemcpyAsync, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream) OK(memcpy(at(to), at(from), size))
CALL(cuMemcpyHtoD, CUdeviceptr to, const void* from, size_t size) OK(memcpy(at(to), from, size))
CALL(cuMemcpyDtoH, void* to, CUdeviceptr from, size_t size) OK(memcpy(to, at(from), size))
CALL(cuMemAddressReserve, CUdeviceptr* address, size_t size, size_t, CUdeviceptr wish, unsigned long long)
OK(*address = map_at(getenv("FAKE_ADDRESSES_TAKEN") ? 0 : wish, size, PROT_NONE, 0))
CALL(cuMemAddressFree, CUdeviceptr address, size_t size) OK(munmap(at(address), size))
CALL(cuMemCreate, CUmemGenericAllocationHandle* handle, size_t, const CUmemAllocationProp*, unsigned long long) OK(*handle = 1)
CALL(cuMemRelease, CUmemGenericAllocationHandle) { return CUDA_SUCCESS; }
CALL(cuMemMap, CUdeviceptr address, size_t size, size_t, CUmemGenericAllocationHandle, unsigned long long)
OK(crash_if_asked("FAKE_CRASH_IN_MAP"), mappings[address] = size)
CALL(cuMemSetAccess, CUdeviceptr address, size_t size, const CUmemAccessDesc*, size_t)
OK(mprotect(at(address), size, PROT_READ | PROT_WRITE))
CALL(cuMemUnmap, CUdeviceptr address, size_t size)
OK(crash_if_asked("FAKE_CRASH_IN_UNMAP"), mappings.erase(address), map_at(address, size, PROT_NONE, MAP_FIXED))
CALL(cuPointerGetAttribute, void*, CUpointer_attribute, CUdeviceptr) { return CUDA_ERROR_INVALID_VALUE; }
CALL(cuPointerGetAttributes, unsigned count, CUpointer_attribute* names, void** answers, CUdeviceptr address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return CUDA_SUCCESS;
  const auto& [start, allocation] = *std::prev(after);
  for (unsigned i = 0; i < count && address - start < allocation.size; ++i) {
    if (names[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) *static_cast<unsigned*>(answers[i]) = allocation.type;
    if (names[i] == CU_POINTER_ATTRIBUTE_MAPPED) *static_cast<unsigned*>(answers[i]) = 1;
    if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *static_cast<int*>(answers[i]) = !!getenv("FAKE_PEER");
    if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) *static_cast<CUdeviceptr*>(answers[i]) = address;
    if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) *static_cast<CUdeviceptr*>(answers[i]) = start;
    if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *static_cast<size_t*>(answers[i]) = allocation.size;
  }
  return CUDA_SUCCESS;
}

CALL(cuModuleLoadData, CUmodule* handle, const void* image) {
  auto* module = new Module;
  if (memcmp(image, ELFMAG, SELFMAG) == 0) read_symbols(*module, static_cast<const char*>(image));
  return *handle = reinterpret_cast<CUmodule>(module), CUDA_SUCCESS;
}
CALL(cuModuleUnload, CUmodule module) OK(delete reinterpret_cast<Module*>(module))
CALL(cuModuleGetFunction, CUfunction* function, CUmodule module, const char* name)
OK(*function = reinterpret_cast<CUfunction>(new Function{reinterpret_cast<Module*>(module), name}))
CALL(cuModuleGetGlobal, CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  auto& variables = reinterpret_cast<Module*>(module)->variables;
  if (!variables.count(name)) return CUDA_ERROR_NOT_FOUND;
  return *address = reinterpret_cast<CUdeviceptr>(variables[name].data()), *size = variables[name].size(), CUDA_SUCCESS;
}
CALL(cuFuncGetModule, CUmodule* module, CUfunction function)
OK(*module = reinterpret_cast<CUmodule>(reinterpret_cast<Function*>(function)->module))
CALL(cuFuncGetAttribute, int*, CUfunction_attribute, CUfunction) { return CUDA_ERROR_INVALID_VALUE; }
CALL(cuFuncSetAttribute, CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }
CALL(cuFuncGetParamInfo, CUfunction function, size_t index, size_t* offset, size_t* size) {
  const std::vector<size_t> sizes = parameter_sizes(reinterpret_cast<Function*>(function)->name);
  return index < sizes.size() ? (*offset = index * 8, *size = sizes[index], CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE;
}
CALL(cuLaunchKernel, CUfunction function, unsigned blocks, unsigned, unsigned, unsigned block, unsigned, unsigned,
     unsigned, CUstream, void** values, void** extra) {
  return launch(function, blocks, block, values, extra);
}
CALL(cuLaunchKernelEx, const CUlaunchConfig* config, CUfunction function, void** values, void** extra) {
  for (unsigned i = 0; i < config->numAttrs; ++i)
    if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && (config->attrs[i].value.cooperative != 1 || extra))
      return CUDA_ERROR_INVALID_VALUE;
  return launch(function, config->gridDimX, config->blockDimX, values, extra);
}

CALL(cuEventCreate, CUevent* event, unsigned) OK(*event = reinterpret_cast<CUevent>(new double))
CALL(cuEventDestroy, CUevent event) OK(delete reinterpret_cast<double*>(event))
CALL(cuEventRecord, CUevent event, CUstream) OK(*reinterpret_cast<double*>(event) = clock_ms)
CALL(cuEventSynchronize, CUevent) { return fault; }
CALL(cuEventElapsedTime, float* ms, CUevent start, CUevent stop)
OK(*ms = *reinterpret_cast<double*>(stop) - *reinterpret_cast<double*>(start))

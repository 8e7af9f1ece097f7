#include "common/driver.h"

#include <dlfcn.h>

namespace ikp {

void* driver_library() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Failure("NO_DRIVER", "libcuda.so.1");
  return library;
}

void check_cuda(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  IKP_DRIVER(cuGetErrorName)(result, &name);
  throw Failure(name ? name : "CUDA_ERROR_" + std::to_string(result), call);
}

CUfunction function_of(CUfunction handle) {
  CUmodule module;
  if (IKP_DRIVER(cuFuncGetModule)(&module, handle) == CUDA_SUCCESS) return handle;
  CUfunction function;
  IKP_CUDA(cuKernelGetFunction, &function, reinterpret_cast<CUkernel>(handle));
  return function;
}

CUmodule module_of(CUfunction handle) {
  CUmodule module;
  IKP_CUDA(cuFuncGetModule, &module, function_of(handle));
  return module;
}

CUlibrary library_of(CUfunction handle) {
  CUlibrary library = nullptr;
  if (function_of(handle) != handle) IKP_CUDA(cuKernelGetLibrary, &library, reinterpret_cast<CUkernel>(handle));
  return library;
}

std::vector<CUfunction> functions_in(CUmodule module) {
  unsigned count = 0;
  IKP_CUDA(cuModuleGetFunctionCount, &count, module);
  std::vector<CUfunction> functions(count);
  if (count) IKP_CUDA(cuModuleEnumerateFunctions, functions.data(), count, module);
  return functions;
}

const char* name_of(CUfunction handle) {
  const char* name = nullptr;
  if (IKP_DRIVER(cuFuncGetName)(&name, handle) != CUDA_SUCCESS)
    IKP_CUDA(cuKernelGetName, &name, reinterpret_cast<CUkernel>(handle));
  return name;
}

CUcontext context_of(CUstream stream) {
  if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) return nullptr;
  CUcontext context = nullptr;
  CUgreenCtx green = nullptr;
  return IKP_DRIVER(cuStreamGetCtx_v2)(stream, &context, &green) == CUDA_SUCCESS && !green ? context : nullptr;
}

CurrentContext::CurrentContext(CUcontext context) : pop_(IKP_DRIVER(cuCtxPopCurrent)) {
  IKP_CUDA(cuCtxPushCurrent, context);
}

CurrentContext::~CurrentContext() {
  CUcontext popped;
  pop_(&popped);
}

RelaxedCapture::RelaxedCapture() : exchange_(IKP_DRIVER(cuThreadExchangeStreamCaptureMode)) { exchange_(&mode_); }

DeviceBuffer::DeviceBuffer(size_t bytes, size_t zeroed_bytes) : bytes_(bytes), free_(IKP_DRIVER(cuMemFree)) {
  IKP_CUDA(cuMemAlloc, &address_, bytes);
  if (CUresult result = IKP_DRIVER(cuMemsetD8)(address_, 0, zeroed_bytes)) {
    free_(address_);
    check_cuda(result, "cuMemsetD8");
  }
}

DeviceBuffer::DeviceBuffer(DeviceBuffer&& other) noexcept
    : address_(std::exchange(other.address_, 0)), bytes_(other.bytes_), free_(other.free_) {}

void DeviceBuffer::copy_in(const void* from, size_t bytes) const { IKP_CUDA(cuMemcpyHtoD, address_, from, bytes); }

void DeviceBuffer::copy_out(void* to, size_t bytes) const { IKP_CUDA(cuMemcpyDtoH, to, address_, bytes); }

DeviceBuffer::~DeviceBuffer() {
  if (address_) free_(address_);
}

}  // namespace ikp

// Calls into the CUDA driver. It is opened at run time, so a collector builds where there is none.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <vector>

#include "common/failure.h"

// IKP_CUDA(cuCtxGetDevice, &device) throws Failure; IKP_DRIVER(cuCtxGetDevice)(&device) returns the CUresult.
#define IKP_DRIVER(function) IKP_FUNCTION(::ikp::driver_library(), function)
#define IKP_CUDA(function, ...) ::ikp::check_cuda(IKP_DRIVER(function)(__VA_ARGS__), #function)

namespace ikp {

void* driver_library();
void check_cuda(CUresult result, const char* call);

// A launch names its kernel by a CUfunction, or by a CUkernel cast to one. This loads the code if it is not yet.
CUfunction function_of(CUfunction handle);
CUmodule module_of(CUfunction handle);
CUlibrary library_of(CUfunction handle);  // Null for a CUfunction.
std::vector<CUfunction> functions_in(CUmodule module);
const char* name_of(CUfunction handle);

// Null for a default stream, which is of the current context, and for a green context's.
CUcontext context_of(CUstream stream);

// Makes a context current on this thread for as long as it lives.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context);
  CurrentContext(const CurrentContext&) = delete;
  ~CurrentContext();

 private:
  CUresult (*pop_)(CUcontext*);
};

// A capture that begins on another device forbids this thread's allocations too, and would be spoiled by one.
class RelaxedCapture {
 public:
  RelaxedCapture();
  RelaxedCapture(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { exchange_(&mode_); }

 private:
  CUresult (*exchange_)(CUstreamCaptureMode*);
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Zeroed device memory in the current context.
class DeviceBuffer {
 public:
  explicit DeviceBuffer(size_t bytes) : DeviceBuffer(bytes, bytes) {}
  // Zeroes only its start, since what is zeroed takes the place of the program's data in L2.
  DeviceBuffer(size_t bytes, size_t zeroed_bytes);
  DeviceBuffer(DeviceBuffer&& other) noexcept;
  DeviceBuffer& operator=(DeviceBuffer&&) = delete;
  ~DeviceBuffer();

  CUdeviceptr address() const { return address_; }
  // Forgets the memory, for when its context is ending and takes it along.
  void abandon() { address_ = 0; }

  template <typename T>
  void write(const T& value) const {
    copy_in(&value, sizeof value);
  }

  template <typename T>
  std::vector<T> read() const {
    std::vector<T> values(bytes_ / sizeof(T));
    copy_out(values.data(), values.size() * sizeof(T));
    return values;
  }

 private:
  void copy_in(const void* from, size_t bytes) const;
  void copy_out(void* to, size_t bytes) const;

  CUdeviceptr address_ = 0;
  size_t bytes_;
  CUresult (*free_)(CUdeviceptr);  // Looked up early, since a destructor may not throw.
};

}  // namespace ikp

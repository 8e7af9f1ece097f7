// A stand-in for libcuda.so.1, with one device. Kernels run at once, and do nothing but note that they ran.
#pragma once

#include <atomic>
#include <string>

#include "common/calls.h"

namespace fake {

// Called around a call as CUPTI would. `result` is null on entry.
extern void (*callback)(ikp::Call call, const void* params, const CUresult* result);
// Called for each kernel that runs, on the thread that launched it.
extern void (*on_kernel)(const char* name, const ikp::Shape& shape);
// Called in each wait for the GPU, if it is set.
extern std::atomic<void (*)()> on_wait;
// Waits for the GPU that were made while a stream was capturing. Each would have spoiled that capture.
extern std::atomic<int> spoiled_captures;

CUcontext context();
// A kernel's handle is its name.
inline CUfunction kernel(const char* name) { return reinterpret_cast<CUfunction>(const_cast<char*>(name)); }

}  // namespace fake

// The records that say which process and devices a spool is of.
#pragma once

#include <cuda.h>

#include "common/spool.h"

namespace ikp {

// The first record of every spool. Of the environment it keeps the rank alone.
Record process_record(const char* collector);
Record device_record(CUdevice device);

uint32_t thread_id();
// Whether this is one of the threads that run PyTorch's backward pass.
bool is_autograd_thread();

}  // namespace ikp

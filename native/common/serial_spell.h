// How long launches may go on being timed one at a time after a count.
//
// CUPTI counts nothing while it times kernels that may overlap, and going back to that takes a fifth of a second. So
// after a count it times them one at a time, which changes nothing for launches that share a stream. A program's first
// step has many kernels to count, and one spell can cover them all.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <tuple>

namespace ikp {

class SerialSpell {
 public:
  // A launch has been counted, and the GPU is idle.
  void extend(CUcontext context, CUstream stream) {
    std::lock_guard lock(mutex_);
    queue_ = queue_of(context, stream);
    left_ = length_;
  }

  // Whether one more launch fits in the spell. After each spell the next is longer, so that few are needed.
  bool admits(CUcontext context, CUstream stream) {
    std::lock_guard lock(mutex_);
    if (queue_of(context, stream) != queue_ || left_ == 0) return false;
    if (--left_ == 0) length_ = std::min(2 * length_, kLongest);
    return true;
  }

 private:
  using Queue = std::tuple<CUcontext, CUstream, std::thread::id>;
  static constexpr unsigned kShortest = 256, kLongest = 2048;

  static Queue queue_of(CUcontext context, CUstream stream) {
    return {context, stream, stream == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id()};
  }

  std::mutex mutex_;
  Queue queue_;
  unsigned length_ = kShortest, left_ = 0;
};

}  // namespace ikp

// Keeps a program's small allocations out of the holes that CUPTI leaves in its heap.
//
// CUPTI allocates on the program's threads, and frees much of that when its sampler ends or it is detached. malloc
// hands the small holes out first, so a framework's short-lived objects end up about one to a page, and all of its
// host code runs slower. Holding the holes sends those objects to one stretch of memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>

namespace ikp {

class HeapHoles {
 public:
  ~HeapHoles() { release(); }

  // For when CUPTI has freed much. Any thread may say so.
  void mark_due() { is_due_ = true; }
  // For a thread of the program's, since malloc gives each thread an arena. What was held before is freed first.
  void fill_if_due() {
    if (is_due_.load(std::memory_order_relaxed)) fill();
  }

 private:
  struct Block {
    Block* earlier;
  };

  void fill();
  bool hold(size_t bytes);
  void release();

  std::atomic<bool> is_due_{false};
  std::mutex mutex_;
  Block* last_ = nullptr;
  size_t held_bytes_ = 0;
};

}  // namespace ikp

// The times when the collector holds the program up with the GPU idle.
#pragma once

#include "common/observer.h"
#include "common/ticker.h"

namespace ikp {

class Pauses {
 public:
  // One lasts as long as this object. They may nest, and those on several devices may overlap.
  class Pause {
   public:
    explicit Pause(Pauses& all) : all_(all) { all_.begin(); }
    Pause(const Pause&) = delete;
    ~Pause() { all_.end(); }

   private:
    Pauses& all_;
  };

  explicit Pauses(Observer& observer) : observer_(observer) {}

  uint64_t count() const { return count_; }
  uint64_t total_ns() const { return total_ns_; }
  void restart() { count_ = total_ns_ = 0; }

 private:
  void begin() {
    observer_.pause_began();
    std::lock_guard lock(mutex_);
    if (open_++ == 0) start_ns_ = now_ns();
  }

  void end() {
    observer_.pause_ended();
    std::lock_guard lock(mutex_);
    if (--open_ > 0) return;
    ++count_;
    total_ns_ += now_ns() - start_ns_;
  }

  Observer& observer_;
  std::mutex mutex_;
  uint64_t open_ = 0, start_ns_ = 0;
  std::atomic<uint64_t> count_{0}, total_ns_{0};
};

}  // namespace ikp

// The times when the collector holds the program up with the GPU idle.
#pragma once

#include "common/observer.h"
#include "common/ticker.h"

namespace ikp {

class Pauses {
 public:
  // One lasts as long as this object.
  class Pause {
   public:
    explicit Pause(Pauses& all) : all_(all), is_inner_(depth_++ > 0) { all_.observer_.pause_began(); }
    Pause(const Pause&) = delete;
    ~Pause() {
      all_.observer_.pause_ended();
      --depth_;
      if (is_inner_) return;
      ++all_.count_;
      all_.total_ns_ += now_ns() - start_ns_;
    }

   private:
    static inline thread_local int depth_ = 0;
    Pauses& all_;
    const bool is_inner_;
    const uint64_t start_ns_ = now_ns();
  };

  explicit Pauses(Observer& observer) : observer_(observer) {}

  uint64_t count() const { return count_; }
  uint64_t total_ns() const { return total_ns_; }
  void restart() { count_ = total_ns_ = 0; }

 private:
  Observer& observer_;
  std::atomic<uint64_t> count_{0}, total_ns_{0};
};

}  // namespace ikp

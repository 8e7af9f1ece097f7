// A background thread that runs one step over and over.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace ikp {

using Clock = std::chrono::steady_clock;

// Since the epoch, on the clock of every time in a spool.
inline uint64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

class Ticker {
 public:
  // `step` may not throw.
  Ticker(Clock::duration period, std::function<void()> step);
  ~Ticker();

 private:
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

// Tickers that one thread starts and another may stop.
class Background {
 public:
  // Does nothing once they have been stopped.
  void start(Clock::duration period, std::function<void()> step);
  // Waits for the steps that are under way.
  void stop();

 private:
  std::mutex mutex_;
  bool stopped_ = false;
  std::list<Ticker> tickers_;
};

}  // namespace ikp

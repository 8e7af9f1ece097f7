// Passes the accesses from the ring to a pipe, while the kernel runs.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <thread>

#include "trace/channel.h"

namespace ikp {

class Pipe {
 public:
  explicit Pipe(const std::string& path);
  Pipe(const Pipe&) = delete;
  ~Pipe();
  // Once the reader has gone, what is written is dropped, so that the kernel can still end.
  void write(const void* data, size_t bytes);

 private:
  int file_;
};

class Drain {
 public:
  Drain(Ring& ring, Pipe& pipe) : ring_(ring), pipe_(pipe), thread_([this] { run(); }) {}
  // Waits for the accesses that are in the ring. The kernel must have ended.
  ~Drain();

 private:
  void run();
  uint64_t ready() const;

  Ring& ring_;
  Pipe& pipe_;
  std::atomic<bool> ended_{false};
  std::thread thread_;
};

}  // namespace ikp

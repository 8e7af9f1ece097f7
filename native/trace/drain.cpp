#include "trace/drain.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

namespace ikp {
namespace {

constexpr uint64_t kMostAtOnce = kRingSize / 8;

}  // namespace

Pipe::Pipe(const std::string& path) : file_(open(path.c_str(), O_WRONLY | O_CLOEXEC)) {}

Pipe::~Pipe() {
  if (file_ >= 0) close(file_);
}

void Pipe::write(const void* data, size_t bytes) {
  const char* next = static_cast<const char*>(data);
  for (const char* end = next + bytes; next < end;) {
    ssize_t written = ::write(file_, next, end - next);
    if (written < 0 && errno != EINTR) return;
    next += std::max<ssize_t>(written, 0);
  }
}

Drain::~Drain() {
  ended_ = true;
  thread_.join();
}

void Drain::run() {
  for (;;) {
    bool had_ended = ended_;
    if (uint64_t count = ready()) {
      pipe_.write(&ring_.accesses[ring_.taken % kRingSize], count * sizeof(Access));
      __atomic_store_n(&ring_.taken, ring_.taken + count, __ATOMIC_RELEASE);
    } else if (had_ended) {
      return;
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

// How many of the next accesses are complete, up to the ring's end.
uint64_t Drain::ready() const {
  uint64_t first = ring_.taken % kRingSize, most = std::min(kMostAtOnce, kRingSize - first), count = 0;
  while (count < most &&
         __atomic_load_n(&ring_.accesses[first + count].sequence, __ATOMIC_ACQUIRE) == ring_.taken + count + 1)
    ++count;
  return count;
}

}  // namespace ikp

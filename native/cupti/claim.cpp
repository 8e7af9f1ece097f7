#include "cupti/claim.h"

#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>

#include "common/driver.h"
#include "common/settings.h"

namespace ikp {
namespace {

// Each device's socket, or 0. The child of a fork must let go, or it would keep the claim for as long as it lives.
std::array<std::atomic<int>, 64> held;

void close_in_child() {
  for (auto& socket : held)
    if (int inherited = socket.exchange(0)) close(inherited);
}

}  // namespace

// A name in Linux's abstract socket namespace: any user can take it, it leaves no file, and it is freed however its
// holder ends. Nothing listens on it.
SamplerClaim::SamplerClaim(CUdevice device) : slot_(device % held.size()) {
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, close_in_child);
  // For benchmarks/framework_overhead.py, whose processes have their samplers one after another.
  if (!number_setting("CLAIM", 1)) return;
  CUuuid uuid;
  IKP_CUDA(cuDeviceGetUuid_v2, &uuid, device);  // The first version gives every MIG instance its GPU's.
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  char* end = address.sun_path + 1;
  end += std::sprintf(end, "ikp-wb-sampler-");
  for (unsigned char byte : uuid.bytes) end += std::sprintf(end, "%02x", byte);

  socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  socklen_t length = end - reinterpret_cast<char*>(&address);
  if (bind(socket_, reinterpret_cast<sockaddr*>(&address), length) != 0 && errno == EADDRINUSE) {
    close(socket_);
    throw Failure("GPU_ALREADY_SAMPLED", "GPU " + std::to_string(device));
  }
  held[slot_] = socket_;
}

SamplerClaim::~SamplerClaim() {
  held[slot_] = 0;
  if (socket_ >= 0) close(socket_);
}

}  // namespace ikp

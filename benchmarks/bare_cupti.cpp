// The least that any collector asks of CUPTI. As CUDA_INJECTION64_PATH, this has it time every kernel, with no callback
// on a launch and nothing done with the results.
#include <cupti.h>

#include <cstdlib>

#include "cupti/library.h"

constexpr size_t kBufferBytes = 1 << 20;

// An error ends the program, so that no figure is taken from it.
extern "C" int InitializeInjection() noexcept {
  IKP_CUPTI(
      cuptiActivityRegisterCallbacks,
      [](uint8_t** buffer, size_t* size, size_t* most_records) {
        *buffer = static_cast<uint8_t*>(std::malloc(*size = kBufferBytes));
        *most_records = 0;
      },
      [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) { std::free(buffer); });
  IKP_CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  return 1;
}

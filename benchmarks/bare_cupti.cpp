// The least that any collector asks of CUPTI, with no callback on a launch and nothing done with the results.
// As CUDA_INJECTION64_PATH, it does what BARE_CUPTI says:
//   times    CUPTI times every kernel.
//   sampled  Sampling is switched on and off again before the first launch, and CUPTI does nothing more.
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_profiler_target.h>

#include <cstdlib>

#include "cupti/library.h"

namespace {

constexpr size_t kBufferBytes = 1 << 20;

void time_kernels() {
  IKP_CUPTI(
      cuptiActivityRegisterCallbacks,
      [](uint8_t** buffer, size_t* size, size_t* most_records) {
        *buffer = static_cast<uint8_t*>(std::malloc(*size = kBufferBytes));
        *most_records = 0;
      },
      [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) { std::free(buffer); });
  IKP_CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void sample_nothing(void* subscriber, CUpti_CallbackDomain, CUpti_CallbackId, const void* data) {
  IKP_CUPTI(cuptiEnableAllDomains, 0, *static_cast<CUpti_SubscriberHandle*>(subscriber));
  auto initialize = ikp::sized<CUpti_Profiler_Initialize_Params>();
  auto enable = ikp::sized<CUpti_PCSamplingEnableParams>();
  auto disable = ikp::sized<CUpti_PCSamplingDisableParams>();
  enable.ctx = disable.ctx = static_cast<const CUpti_ResourceData*>(data)->context;
  IKP_CUPTI(cuptiProfilerInitialize, &initialize);
  IKP_CUPTI(cuptiPCSamplingEnable, &enable);
  IKP_CUPTI(cuptiPCSamplingDisable, &disable);
}

}  // namespace

// An error ends the program, so that no figure is taken from it.
extern "C" int InitializeInjection() noexcept {
  static CUpti_SubscriberHandle subscriber;
  if (std::getenv("BARE_CUPTI") == std::string("times")) {
    time_kernels();
  } else {
    IKP_CUPTI(cuptiSubscribe, &subscriber, sample_nothing, &subscriber);
    IKP_CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  }
  return 1;
}

#include "cupti/subscription.h"

#include <cupti_driver_cbid.h>

#include <algorithm>
#include <chrono>

#include "cupti/library.h"
#include "cupti/modules.h"

namespace ikp {

std::optional<Call> followed_call(CUpti_CallbackId id) {
  switch (id) {
#define IKP_CASE(name, kind)           \
  case CUPTI_DRIVER_TRACE_CBID_##name: \
    return Call::kind;
    IKP_FOLLOWED_CALLS(IKP_CASE)
#undef IKP_CASE
#define IKP_CASE(name, id, kind) \
  case id:                       \
    return Call::kind;
    IKP_NEWER_CALLS(IKP_CASE)
#undef IKP_CASE
    default:
      return std::nullopt;
  }
}

#define IKP_LOADING_ID(name) CUPTI_DRIVER_TRACE_CBID_##name,
#define IKP_FOLLOWED_ID(name, kind) IKP_LOADING_ID(name)
#define IKP_NEWER_ID(name, id, kind) id,

// Some libraries ask for the function anew before each launch.
constexpr CUpti_CallbackId kSwitched[] = {IKP_KERNEL_LAUNCHES(IKP_FOLLOWED_ID)
                                              CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction};

void Subscription::begin(CUpti_CallbackFunc callback, void* argument) {
  IKP_CUPTI(cuptiSubscribe, &handle_, callback, argument);
  Modules::use_own_hash();
  IKP_CUPTI(cuptiEnableCallback, 1, handle_, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  for (CUpti_CallbackId id : {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                              CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING})
    IKP_CUPTI(cuptiEnableCallback, 1, handle_, CUPTI_CB_DOMAIN_RESOURCE, id);
  for (CUpti_CallbackId id : {CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop,
                              CUPTI_DRIVER_TRACE_CBID_cuLibraryGetKernel,  // The runtime's, before a first launch.
                              IKP_GRAPH_CALLS(IKP_FOLLOWED_ID) IKP_LOADING_CALLS(IKP_LOADING_ID)})
    IKP_CUPTI(cuptiEnableCallback, 1, handle_, CUPTI_CB_DOMAIN_DRIVER_API, id);
  // An older library refuses these.
  for (CUpti_CallbackId id : {IKP_NEWER_CALLS(IKP_NEWER_ID)})
    IKP_CUPTI_FUNCTION(cuptiEnableCallback)(1, handle_, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

[[gnu::hot]] bool Subscription::is_switched(CUpti_CallbackId id) {
  return std::find(std::begin(kSwitched), std::end(kSwitched), id) != std::end(kSwitched);
}

void Subscription::switch_launches(bool on) {
  for (CUpti_CallbackId id : kSwitched) IKP_CUPTI(cuptiEnableCallback, on, handle_, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

void Subscription::without_callbacks(const std::function<void()>& step) {
  const std::unique_lock alone(callbacks_, std::chrono::system_clock::now() + std::chrono::milliseconds(100));
  if (alone) step();
}

}  // namespace ikp

#include "cupti/collector.h"

#include <cupti_driver_cbid.h>
#include <cupti_profiler_target.h>
#include <cupti_version.h>

#include <cstdio>

#include "common/process.h"
#include "cupti/instruments.h"
#include "cupti/library.h"

namespace ikp {
namespace {

constexpr auto kDrainPeriod = std::chrono::milliseconds(50);

std::optional<Call> followed_call(CUpti_CallbackId id) {
  switch (id) {
#define IKP_CASE(name, kind)           \
  case CUPTI_DRIVER_TRACE_CBID_##name: \
    return Call::kind;
    IKP_FOLLOWED_CALLS(IKP_CASE)
#undef IKP_CASE
    default:
      return std::nullopt;
  }
}

}  // namespace

Collector::Collector(const std::string& folder, std::function<void()> finish_at_exit)
    : spool_(folder),
      modules_(spool_),
      samplers_(spool_),
      tracker_(spool_, make_instruments(spool_, samplers_),
               [this](const Kernel& kernel) { return modules_.locate(kernel); }),
      finish_at_exit_(std::move(finish_at_exit)) {
  spool_.write(process_record("CUPTI"));
}

void Collector::subscribe() {
  attempt(spool_, "collector", [this] {
    uint32_t version = 0;
    IKP_CUPTI(cuptiGetVersion, &version);
    spool_.write(Record("library").text("version", std::to_string(version)));
    CUpti_SubscriberHandle subscriber;
    IKP_CUPTI(cuptiSubscribe, &subscriber, &Collector::callback, this);
    modules_.use_own_hash();
    IKP_CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    for (CUpti_CallbackId id : {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                                CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING})
      IKP_CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
#define IKP_LOADING_ID(name) CUPTI_DRIVER_TRACE_CBID_##name,
#define IKP_FOLLOWED_ID(name, kind) IKP_LOADING_ID(name)
    for (CUpti_CallbackId id : {IKP_FOLLOWED_CALLS(IKP_FOLLOWED_ID) IKP_LOADING_CALLS(IKP_LOADING_ID)})
      IKP_CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  });
}

void Collector::callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (is_forked_child()) return;
  Collector& collector = *static_cast<Collector*>(self);
  Inside inside;
  attempt(collector.spool_, "collector", [&] {
    if (domain == CUPTI_CB_DOMAIN_STATE) collector.shutting_down(as<CUpti_StateData>(data));
    // Our own calls can load the program's code, so resources are followed inside them too.
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && !collector.finished_)
      collector.on_resource(id, as<CUpti_ResourceData>(data));
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && !inside.is_nested())
      collector.on_call(id, as<CUpti_CallbackData>(data));
  });
}

void Collector::on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  std::optional<Call> followed = followed_call(id);
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (finished_ || !call.context) return;
    // Setting a sampler up allocates, which would spoil a capture.
    bool launches = followed && (launches_kernel(*followed) || launches_graph(*followed));
    if (launches && !tracker_.is_capturing() && samplers_.prepare(call.context)) finish_at_exit_();
    if (cupti_shut_down) tracker_.stop_following();
    modules_.entering_call();
    if (followed) tracker_.enter(*followed, call.context, call.functionParams);
    return;
  }
  bool succeeded = as<CUresult>(call.functionReturnValue) == CUDA_SUCCESS;
  if (followed) {
    tracker_.exit(*followed, call.context, call.functionParams, succeeded);
  } else if (succeeded) {
    modules_.left_loading_call(id, call.functionParams);
  }
}

void Collector::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  switch (id) {
    case CUPTI_CBID_RESOURCE_CONTEXT_CREATED:
      return context_created();
    case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
      return context_ending(resource.context);
    case CUPTI_CBID_RESOURCE_MODULE_LOADED:
      return module_loaded(resource.context, as<CUpti_ModuleResourceData>(resource.resourceDescriptor));
    case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
      return module_unloading(resource.context, as<CUpti_ModuleResourceData>(resource.resourceDescriptor));
  }
}

void Collector::context_created() {
  std::lock_guard lock(profiler_mutex());
  if (ticker_) return;
  auto initialize = [] {
    auto params = sized<CUpti_Profiler_Initialize_Params>();
    IKP_CUPTI(cuptiProfilerInitialize, &params);
  };
  // Any earlier, this fails with CUPTI_ERROR_UNKNOWN.
  bool needed = number_setting("LAUNCHES", 1) || number_setting("SAMPLES", 1);
  if (needed && !attempt(spool_, "collector", initialize)) cupti_shut_down = true;
  ticker_ = std::make_unique<Ticker>(kDrainPeriod, [this] { tick(); });
  finish_at_exit_();
}

void Collector::context_ending(CUcontext context) {
  samplers_.stop(context);
  tracker_.context_ending(context);
  tracker_.kernels().flush();
  modules_.context_ending(context);
}

void Collector::module_loaded(CUcontext context, const CUpti_ModuleResourceData& module) {
  if (uint64_t id = modules_.loaded(context, module)) tracker_.module_loaded(id, {module.pCubin, module.cubinSize});
}

void Collector::module_unloading(CUcontext context, const CUpti_ModuleResourceData& module) {
  uint64_t id = modules_.unloading(context, module);
  std::string_view cubin(module.pCubin, module.pCubin ? module.cubinSize : 0);
  tracker_.kernels().forget([&](const KernelState& kernel) {
    if (kernel.module) return kernel.module == id;
    return kernel.context == context && (cubin.empty() || cubin.find(kernel.name) != cubin.npos);
  });
  // Other code will get these addresses. The driver holds locks here that the lock's holder may be waiting for.
  if (std::unique_lock lock(profiler_mutex(), std::try_to_lock); lock) samplers_.drain(false);
}

void Collector::shutting_down(const CUpti_StateData& state) {
  cupti_shut_down = true;
  tracker_.stop_following();
  check_cupti(state.notification.result, state.notification.message ? state.notification.message : "CUPTI shut down");
}

void Collector::tick() {
  Inside inside;
  attempt(spool_, "collector", [this] {
    bool flush = schedule_.is_due();
    if (flush) tracker_.kernels().flush();
    tracker_.warn_if_stuck();
    samplers_.drain(flush);
  });
}

void Collector::finish() {
  if (is_forked_child() || finished_.exchange(true)) return;
  Inside inside;
  attempt(spool_, "collector", [this] {
    ticker_.reset();
    tracker_.kernels().flush();
    // Stopping waits for the kernels that still run, so what is known is written first.
    samplers_.drain(true);
    Ticker reminder(std::chrono::seconds(20), [] {
      std::fputs("ikp-wb: the program is exiting, and CUPTI waits for its kernels; Ctrl-C keeps the recording\n",
                 stderr);
    });
    samplers_.stop_all();
    spool_.write(Record("end"));
  });
}

}  // namespace ikp

// The CUPTI collector of one process: it routes CUPTI's callbacks to the parts that follow them.
#pragma once

#include <cupti_callbacks.h>

#include "common/lifetime.h"
#include "common/tracker.h"
#include "cupti/modules.h"
#include "cupti/samplers.h"

namespace ikp {

class Collector {
 public:
  // `finish_at_exit` is called whenever CUPTI may have made state that it tears down at exit.
  Collector(const std::string& folder, std::function<void()> finish_at_exit);

  void subscribe();
  // Writes all that is left. Later callbacks do nothing.
  void finish();

 private:
  static void CUPTIAPI callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void on_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  void context_created();
  void context_ending(CUcontext context);
  void module_loaded(CUcontext context, const CUpti_ModuleResourceData& module);
  void module_unloading(CUcontext context, const CUpti_ModuleResourceData& module);
  void shutting_down(const CUpti_StateData& state);
  void tick();

  Spool spool_;
  Modules modules_;
  Samplers samplers_;
  Tracker tracker_;
  std::function<void()> finish_at_exit_;
  std::atomic<bool> finished_{false};
  FlushSchedule schedule_;
  std::unique_ptr<Ticker> ticker_;
};

}  // namespace ikp

// The CUPTI collector of one process: it routes CUPTI's callbacks to the parts that follow them.
#pragma once

#include "common/lifetime.h"
#include "common/scope.h"
#include "cupti/activity.h"
#include "cupti/modules.h"
#include "cupti/samplers.h"
#include "cupti/subscription.h"

namespace ikp {

class Collector final : private Observer {
 public:
  // `finish_at_exit` is called whenever CUPTI may have made state that it tears down at exit.
  Collector(const std::string& folder, std::function<void()> finish_at_exit);

  void subscribe();
  void range_changed();
  // For a program that records parts of itself. They fail while a stream is capturing.
  bool start();
  bool stop();
  // Writes all that is left. Later callbacks do nothing.
  void finish();

 private:
  static void CUPTIAPI callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void on_call(CUpti_CallbackId id, std::optional<Call> followed, const CUpti_CallbackData& call);
  void check_number();
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  void context_created(CUcontext context);
  void context_ending(CUcontext context);
  void module_loaded(CUcontext context, const CUpti_ModuleResourceData& module);
  void module_unloading(CUcontext context, const CUpti_ModuleResourceData& module);
  void shutting_down(const CUpti_StateData& state);
  void tick();

  uint64_t locate(const Kernel& kernel) override { return modules_.locate(kernel); }
  bool can_step_graphs() const override { return true; }
  void prepare(CUcontext context) override;
  bool wants_pause(CUcontext context, uint64_t at_most_ns) override;
  bool is_serial() const override { return activity_.is_serial(); }
  void use_pause(CUcontext context) override;
  bool is_settled(CUcontext context) const override { return !is_serial() && samplers_.is_settled(context); }
  bool is_stalled() const override { return stalled_; }
  void run_between_steps(const std::function<void()>& run) override;
  void launching(const Observed& launch) override;
  void launch_refused() override;
  void pause_began() override { ledger_.begin_blind(); }
  void pause_ended() override { ledger_.end_blind(); }
  void attend_context(CUcontext context, Attention attention) override;
  void attend(Attention attention) override;
  void end_sampler(CUcontext context) override { samplers_.stop(context); }
  void follow_kernel_launches(bool on) override { subscription_.launches().want(on); }
  bool tally_unfollowed() override;
  bool has_enough_samples() const override { return samplers_.has_started() && ledger_.has_enough_samples(); }
  void set_sampling(bool on) override;
  bool can_detach() const override;
  bool detach() override;
  uint64_t measured_ns() const override { return ledger_.measured_ns(); }
  uint64_t untimed_launches() const override { return ledger_.untimed_launches(); }
  void write_sums() override;
  void write_events() override;
  void restart() override;

  Spool spool_;
  Modules modules_;
  Samplers samplers_;
  Tracker tracker_;
  Ledger ledger_;
  Activity activity_;
  Stacks stacks_;
  Scope scope_;
  std::function<void()> finish_at_exit_;
  Subscription subscription_;
  uint32_t cupti_version_ = 0;
  std::atomic<uint32_t> contexts_made_{0};
  std::atomic<CUcontext> sole_context_{nullptr};  // While the process has had no other.
  std::once_flag started_, given_up_;
  std::atomic<bool> finishing_{false}, finished_{false}, stalled_{false};
  FlushSchedule schedule_;
  Background writer_, windows_;
};

}  // namespace ikp

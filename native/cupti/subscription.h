// The calls and events that CUPTI tells the collector of.
#pragma once

#include <cupti_callbacks.h>

#include <functional>
#include <optional>
#include <shared_mutex>

#include "common/calls.h"
#include "common/launch_reports.h"

namespace ikp {

std::optional<Call> followed_call(CUpti_CallbackId id);

class Subscription {
 public:
  using Lock = std::shared_lock<std::shared_timed_mutex>;

  // To all but the launches of kernels.
  void begin(CUpti_CallbackFunc callback, void* argument);
  LaunchReports& launches() { return launches_; }
  // Whether `launches` switches this call's callback.
  static bool is_switched(CUpti_CallbackId id);

  // A callback that could wait for the collector's thread holds this, and returns at once if it cannot.
  Lock enter_callback() { return Lock(callbacks_, std::try_to_lock); }
  // Calls `step` while no such callback runs, since ending CUPTI may wait for one that waits for the caller. If one
  // does not return soon, this does nothing.
  void without_callbacks(const std::function<void()>& step);

 private:
  void switch_launches(bool on);

  LaunchReports launches_{[this](bool on) { switch_launches(on); }};
  CUpti_SubscriberHandle handle_ = nullptr;
  std::shared_timed_mutex callbacks_;
};

}  // namespace ikp

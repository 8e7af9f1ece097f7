// Follows a process's launches, and gives some of them to an instrument.
#pragma once

#include <optional>

#include "common/gate.h"
#include "common/graphs.h"

namespace ikp {

class Tracker {
 public:
  // Called once for each kernel, within the call that first uses it; returns the id of its module, or 0.
  using Locate = std::function<uint64_t(const Kernel&)>;

  Tracker(Spool& spool, Instruments instruments, Locate locate);

  // Each `enter` is followed by an `exit` on the same thread. Neither throws.
  void enter(Call call, CUcontext context, const void* params);
  void exit(Call call, CUcontext context, const void* params, bool succeeded);

  Kernels& kernels() { return kernels_; }
  bool is_capturing() const { return captures_ > 0; }
  // For when no more callbacks will come.
  void stop_following() { following_ = false; }
  void module_loaded(uint64_t module, std::string_view cubin);
  void context_ending(CUcontext context);
  void warn_if_stuck();

 private:
  struct Slot {
    std::unique_ptr<Instrument> instrument;
    std::atomic<bool> usable{true};
  };
  // What a thread keeps from entering a call to leaving it.
  struct Pending {
    Gate::Passing passing;
    Gate::Alone alone;
    std::shared_ptr<KernelState> kernel;
    std::optional<Launch> launch;
    Slot* measuring = nullptr;
    bool ends_capture = false;
  };

  Gate& current_gate();
  Gate& gate_of(CUdevice device);
  bool is_captured(CUstream stream) const;
  bool is_wanted(const KernelState& kernel) const;
  void enter_launch(Pending& pending, Call call, CUcontext context, const void* params);
  Slot* choose(KernelState& kernel, Launch& launch);
  void exit_launch(Pending& pending, bool succeeded);
  void locate(KernelState& kernel);
  template <typename Step>
  bool use(Slot& slot, Step step);

  static thread_local std::optional<Pending> pending_;

  Spool& spool_;
  std::vector<Slot> slots_;
  Locate locate_;
  Kernels kernels_;
  Graphs graphs_;
  std::atomic<bool> following_{true};
  std::atomic<int> captures_{0};
  std::mutex gates_mutex_;
  std::map<CUdevice, Gate> gates_;
};

}  // namespace ikp

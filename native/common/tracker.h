// Follows a process's launches, and gives some of them to an instrument.
#pragma once

#include <optional>

#include "common/driver.h"
#include "common/familiar.h"
#include "common/gate.h"
#include "common/graph_steps.h"
#include "common/heap_holes.h"
#include "common/kernels.h"
#include "common/observer.h"
#include "common/pauses.h"
#include "common/serial_spell.h"
#include "common/skimmer.h"
#include "common/traits.h"
#include "common/turns.h"

namespace ikp {

class Tracker {
 public:
  // It begins by waiting: see `attend`.
  Tracker(Spool& spool, Instruments instruments, Observer& observer);

  // Each `enter` is followed by an `exit` on the same thread. Neither throws.
  void enter(Call call, CUcontext context, const void* params);
  void exit(Call call, CUcontext context, const void* params, bool succeeded);

  // Waits for the work that has been launched, then changes over. It refuses while a stream is capturing.
  bool attend(Attention attention);
  // Called at each tick of a host-bound run while it observes. See `Skimmer`.
  void skim();
  // For when the program loads code, opens a range or is no longer host-bound.
  void stop_skimming() { skimmer_.wake(); }
  // As `stop_skimming`, and says whether the last launch that it missed has returned. If not, ask again later.
  bool finish_skimming();
  bool is_steady() { return skimmer_.is_steady(); }
  // Waits for the GPU, then ends sampling or lets it begin again, unless it may not pause now. Any pause lets it too.
  void switch_sampling(bool on);
  // For after a detach. It follows a few more launches, to have one of their threads fill its heap's holes.
  void fill_heap_holes();
  // From then on it may miss no call: a missed change to a graph would have the wrong copy of it run.
  bool uses_graphs() const { return uses_graphs_; }
  // As if nothing had been launched yet. It may not be observing.
  void restart();
  // Holds each device's launches back while the observer ends its samplers there. It may not be resting or skimming.
  void end_samplers();
  // For the exit, which other threads may meet in a launch. It ends the samplers, and follows nothing more.
  void finish();

  Kernels& kernels() { return kernels_; }
  Pauses& pauses() { return pauses_; }
  // When the first launch was observed, or 0.
  uint64_t first_launch_ns() const { return first_launch_ns_; }
  // For when no more callbacks will come.
  void stop_following() { following_ = false; }
  void module_loaded(uint64_t module, std::string_view cubin);
  void context_ending(CUcontext context);
  void warn_if_stuck();

 private:
  // What a thread keeps from entering a call to leaving it.
  struct Pending {
    std::optional<CurrentContext> context;
    Gate::Passing beside_change, passing;
    Gate::Alone alone;
    std::optional<Pauses::Pause> pause;
    std::optional<Launch> launch;
    Turns::Slot* measuring = nullptr;
    std::shared_ptr<const GraphKernels> graph;
    Kernel* captured = nullptr;
    bool ends_capture = false;
  };

  // tracker.cpp
  Gate& gate_of(CUcontext context);
  std::vector<std::pair<CUcontext, Gate*>> contexts();
  CUcontext enter_context(Pending& pending, CUcontext current, CUstream stream);
  bool is_captured(CUstream stream) const;
  bool may_pause() const { return observing_ && following_ && captures_ == 0; }
  bool pause(Pending& pending, const Kernel& kernel, CUstream stream);
  void set_sampling(bool on);
  bool allow_overlap(CUcontext context);
  Gate::Passing pass(Gate& gate, CUcontext context, CUstream stream, bool may_be_serial);
  void prepare(CUcontext context);
  void note_launch();
  Group& group_of(Kernel& kernel, const Shape& given);
  void locate(Kernel& kernel);
  bool enter_familiar(Pending& pending, Call call, CUcontext context, const void* params);
  void enter_launch(Pending& pending, Call call, CUcontext context, const void* params);
  void enter_other(Pending& pending, Call call, CUcontext context, const void* params);
  void exit_other(Pending& pending, Call call, CUcontext context, const void* params, bool succeeded);
  void exit_launch(Pending& pending, bool succeeded);
  void end_turn(Turns::Slot& slot, const Launch& launch, bool launched);
  void pass_all_gates();
  void follow_every_launch();
  template <typename Step>
  void while_idle(CUcontext context, Gate& gate, Step step);

  // tracker_graphs.cpp
  Group& group_of_node(CUcontext context, const CUDA_KERNEL_NODE_PARAMS& node);
  void follow_graph(Call call, CUcontext context, const void* params);
  std::set<Group*> wanted_groups(const GraphKernels& kernels, CUcontext context, CUstream stream);
  void enter_graph(Pending& pending, Call call, CUcontext context, const void* params);
  bool run_in_steps(ExecutableGraph& graph, CUstream stream, const void* params);
  std::optional<Route> run_step(GraphStep& step, CUstream stream);

  static thread_local std::optional<Pending> pending_;
  static thread_local FamiliarLaunches familiar_;

  Spool& spool_;
  Observer& observer_;
  Turns turns_;
  Kernels kernels_;
  ModuleTraits traits_;
  Graphs graphs_;
  LaunchSwap swap_;
  Pauses pauses_;
  Skimmer skimmer_;
  SerialSpell spell_;
  HeapHoles holes_;
  std::atomic<bool> following_{true}, observing_{false}, resting_{false}, uses_graphs_{false};
  std::atomic<bool> tallying_{false};  // As `observing_`, but it stays set through a change to observing again.
  std::atomic<int> captures_{0};
  std::atomic<uint64_t> first_launch_ns_{0};
  Gate changing_;  // Held alone by `attend`, whose waits would spoil a capture or outlive a context.
  std::mutex gates_mutex_;
  std::map<CUdevice, Gate> gates_;
  std::map<CUcontext, Gate*> contexts_;
};

// How long a launch of the group can take, as far as is known.
uint64_t longest_launch_ns(const Group& group);

}  // namespace ikp

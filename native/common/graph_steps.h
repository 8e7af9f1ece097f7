// Runs a graph in steps, so that some of its kernels are launched by themselves and can be measured.
//
// A graph that is launched while CUPTI counts returns success and does not run. So the collector runs a copy in its
// place, and turns the program's own launch into one of an empty graph. The nodes are put in an order that respects
// their edges and are cut at each measured kernel:
//
//     copy -> A -> B -> C -> D        with B measured:        graph {copy, A};  launch B;  graph {C, D}
#pragma once

#include "common/graphs.h"

namespace ikp {

class GraphExec {
 public:
  explicit GraphExec(CUgraph graph);
  GraphExec(const GraphExec&) = delete;
  ~GraphExec() { destroy_(handle_); }

  CUgraphExec handle() const { return handle_; }

 private:
  CUgraphExec handle_ = nullptr;
  CUresult (*destroy_)(CUgraphExec);
};

struct GraphStep {
  CUgraph graph;
  std::vector<CUgraphNode> nodes;
  Group* group = nullptr;  // Set if the step is one kernel to measure.
  CUDA_KERNEL_NODE_PARAMS params{};
  std::vector<CUlaunchAttribute> attributes{};
  std::unique_ptr<GraphExec> ready{};

  Given given() const;
  // Launches the kernel by itself, and says whether the driver took it.
  bool launch_kernel(CUstream stream) const;
  // Launches the nodes as a graph, or throws.
  void launch_graph(CUstream stream);
};

// Returns the group of a kernel node that is to be measured, or null.
using ChooseNode = std::function<Group*(const CUDA_KERNEL_NODE_PARAMS&)>;

// Prepares every step and runs none, so that a throw leaves the program's launch to go ahead.
std::vector<GraphStep> plan_steps(const GraphCopy& copy, const ChooseNode& choose);

// Makes the program's launch of a graph do nothing, by changing the call's argument in its callback.
class LaunchSwap {
 public:
  // Throws unless swapping works in the current context. Nothing promises that, so it is tried on a graph of our own.
  void prepare(CUcontext context);
  void apply(CUcontext context, const void* params);
  // Has the launch fail, for when its work could not be done in its place.
  static void spoil(const void* params);
  // Returns whether this callback is for our trial launch, which it then has swapped.
  static bool handle_trial(const void* params);
  void context_ending(CUcontext context);

 private:
  std::mutex mutex_;
  std::map<CUcontext, CUgraphExec> empty_;
};

}  // namespace ikp

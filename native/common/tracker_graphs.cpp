// The part of the tracker that follows graphs, and runs one in steps when an instrument wants a kernel of it.
#include <algorithm>

#include "common/tracker.h"

namespace ikp {
namespace {

// Each step is cut from a whole copy of the graph. Kernels beyond this much work are left for later launches.
constexpr size_t kMostNodesCopied = 200'000;

// Whether a node's grid counts blocks or clusters is not documented, and a wrong guess would change the result.
bool can_run_alone(const Kernel& kernel, CUcontext context) {
  return kernel.context == context && kernel.traits.cluster == Traits{}.cluster;
}

}  // namespace

Group& Tracker::group_of_node(CUcontext context, const CUDA_KERNEL_NODE_PARAMS& node) {
  if (!node.ctx || node.ctx == context) return group_of(kernels_.find(context, handle_of(node)), shape_of(node));
  CurrentContext current(node.ctx);
  gate_of(node.ctx);
  return group_of(kernels_.find(node.ctx, handle_of(node)), shape_of(node));
}

void Tracker::follow_graph(Call call, CUcontext context, const void* params) {
  if (!context && call != Call::destroy_graph) return;
  RelaxedCapture relaxed;
  graphs_.follow(
      call, params, context,
      [&](const CUDA_KERNEL_NODE_PARAMS& node) -> Group& { return group_of_node(context, node); },
      // Not `is_open`: after a restart, the instruments want every kernel again.
      [&](const Group& group) { return observer_.can_step_graphs() && group.kernel.selected; });
}

std::set<Group*> Tracker::wanted_groups(const GraphKernels& kernels, CUcontext context, CUstream stream) {
  std::set<Group*> wanted;
  for (auto [group, nodes] : kernels.groups) {
    if (!turns_.is_open(*group) || !can_run_alone(group->kernel, context)) continue;
    Launch launch = launch_of(*group, {group->shape}, stream);
    if (turns_.choose(launch)) wanted.insert(group);
    if (wanted.size() * kernels.nodes.size() >= kMostNodesCopied) break;
  }
  return wanted;
}

// Returns the route of a launch that an instrument took.
std::optional<Route> Tracker::run_step(GraphStep& step, CUstream stream) {
  if (step.group) {
    Launch launch = launch_of(*step.group, step.given(), stream);
    Turns::Slot* slot = turns_.choose(launch);
    if (slot && gate_of(launch.kernel.context).wait_until_idle(launch.kernel, stream) && turns_.begin(*slot, launch)) {
      const bool launched = step.launch_kernel(stream);
      end_turn(*slot, launch, launched);
      if (launched) return slot->instrument->route();
      step.group->declined = UINT32_MAX;
    } else if (step.launch_kernel(stream)) {
      return std::nullopt;
    }
  }
  observer_.run_between_steps([&] {
    step.launch_graph(stream);
    IKP_DRIVER(cuStreamSynchronize)(stream);
  });
  return std::nullopt;
}

// Returns whether it took the place of the program's launch.
bool Tracker::run_in_steps(ExecutableGraph& graph, CUstream stream, const void* params) {
  RelaxedCapture relaxed;
  const std::shared_ptr<const GraphCopy> copy = graph.copy();
  const std::shared_ptr<const GraphKernels> kernels = graph.kernels();
  std::set<Group*> wanted = wanted_groups(*kernels, graph.context, stream);
  if (!copy || wanted.empty()) return false;
  std::vector<GraphStep> steps;
  const bool planned = attempt(spool_, "counts in a graph", [&] {
    swap_.prepare(graph.context);
    steps = plan_steps(*copy, [&](const CUDA_KERNEL_NODE_PARAMS& node) {
      Group* group = &group_of_node(graph.context, node);
      if (group->kernel.traits.needs_graph) throw Failure("GRAPH_NOT_STEPPED", "a kernel of it controls the graph");
      return wanted.erase(group) ? group : nullptr;
    });
  });
  if (!planned) return graph.drop_copy(), false;

  swap_.apply(graph.context, params);
  std::map<Group*, Route> taken;
  const bool ran = attempt(spool_, "a graph's launch", [&] {
    for (GraphStep& step : steps)
      if (std::optional<Route> route = run_step(step, stream)) taken[step.group] = *route;
  });
  if (!ran) LaunchSwap::spoil(params);
  IKP_DRIVER(cuStreamSynchronize)(stream);
  for (auto [group, nodes] : kernels->groups) {
    if (taken.count(group)) group->launched(taken[group]);
    group->launched(Route::graph, nodes - taken.count(group));
  }
  kernels_.flush();
  return true;
}

void Tracker::enter_graph(Pending& pending, Call call, CUcontext current, const void* params) {
  CUstream stream = stream_of(call, params);
  CUcontext context = enter_context(pending, current, stream);
  // A launch into a capture adds a child to that graph, and runs nothing.
  if (!context || is_captured(stream)) return;
  Gate& gate = gate_of(context);
  const std::shared_ptr<ExecutableGraph> graph = graphs_.find(as<CUgraphExec>(params));
  const std::shared_ptr<const GraphKernels> kernels = graph ? graph->kernels() : nullptr;
  if (observing_) note_launch();
  if (graph && !observing_) graph->changes_while_unwanted = 0;

  bool is_wanted = false, is_awaited = false;
  if (graph && may_pause() && kernels->may_wait && !kernels->nodes.empty()) {
    is_wanted = graph->context == context && graph->copy() && !wanted_groups(*kernels, context, stream).empty();
    uint64_t at_most_ns = 0;
    for (auto [group, nodes] : kernels->groups) at_most_ns += nodes * longest_launch_ns(*group);
    is_awaited = !is_wanted && observer_.wants_pause(context, at_most_ns);
  }
  if (is_wanted || is_awaited) {
    pending.alone = gate.acquire<Gate::Alone>(following_);
    if (pause(pending, kernels->nodes.front()->kernel, stream)) {
      graph->changes_while_unwanted = 0;
      if (is_wanted && run_in_steps(*graph, stream, params)) return;
      if (is_awaited || observer_.is_serial()) observer_.use_pause(context);
      pending.pause.reset();
    }
  } else {
    pending.passing = pass(gate, context, stream, false);
  }
  prepare(context);
  if (!graph || !tallying_) return;
  pending.graph = kernels;
  observer_.launching({nullptr, kernels, Route::graph, 0, graph->launches++});
}

}  // namespace ikp

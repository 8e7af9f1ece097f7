#include "common/graph_steps.h"

#include <algorithm>
#include <queue>
#include <thread>

#include "common/driver.h"

namespace ikp {
namespace {

thread_local CUgraphExec trial_replacement = nullptr;

void swap_graph(const void* params, CUgraphExec replacement) {
  const_cast<arguments::LaunchGraph&>(as<arguments::LaunchGraph>(params)).graph = replacement;
}

// Each node comes after those that it depends on, and otherwise in the order that they were made.
std::vector<CUgraphNode> in_order(CUgraph graph) {
  const std::vector<CUgraphNode> nodes = nodes_of(graph);
  size_t count = 0;
  IKP_CUDA(cuGraphGetEdges_v2, graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count), to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count) IKP_CUDA(cuGraphGetEdges_v2, graph, from.data(), to.data(), kinds.data(), &count);

  std::unordered_map<CUgraphNode, size_t> index;
  for (size_t i = 0; i < nodes.size(); ++i) index[nodes[i]] = i;
  std::vector<std::vector<size_t>> dependents(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  for (size_t edge = 0; edge < count; ++edge) {
    dependents[index.at(from[edge])].push_back(index.at(to[edge]));
    ++awaited[index.at(to[edge])];
  }
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> free;
  for (size_t i = 0; i < nodes.size(); ++i)
    if (!awaited[i]) free.push(i);
  std::vector<CUgraphNode> ordered;
  while (!free.empty()) {
    const size_t next = free.top();
    free.pop();
    ordered.push_back(nodes[next]);
    for (size_t dependent : dependents[next])
      if (--awaited[dependent] == 0) free.push(dependent);
  }
  return ordered;
}

// The others may wait on the host, which is waiting for them here.
bool may_be_waited_for(CUgraphNodeType type) {
  constexpr CUgraphNodeType kHarmless[] = {CU_GRAPH_NODE_TYPE_KERNEL,      CU_GRAPH_NODE_TYPE_MEMCPY,
                                           CU_GRAPH_NODE_TYPE_MEMSET,      CU_GRAPH_NODE_TYPE_EMPTY,
                                           CU_GRAPH_NODE_TYPE_GRAPH,       CU_GRAPH_NODE_TYPE_WAIT_EVENT,
                                           CU_GRAPH_NODE_TYPE_EVENT_RECORD};
  return std::count(std::begin(kHarmless), std::end(kHarmless), type);
}

// Those that change what a kernel computes. The rest are hints.
std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node) {
  CUlaunchAttribute cooperative{}, cluster{};
  cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
  cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  IKP_CUDA(cuGraphKernelNodeGetAttribute, node, cooperative.id, &cooperative.value);
  IKP_CUDA(cuGraphKernelNodeGetAttribute, node, cluster.id, &cluster.value);
  std::vector<CUlaunchAttribute> set;
  if (cooperative.value.cooperative) set.push_back(cooperative);
  if (cluster.value.clusterDim.x) set.push_back(cluster);
  return set;
}

bool measures(const std::vector<GraphStep>& steps) {
  return std::any_of(steps.begin(), steps.end(), [](const GraphStep& step) { return step.group; });
}

// `changes` is null for a child graph that is as it was made.
std::vector<GraphStep> cut(CUgraph graph, const GraphCopy* changes, const ChooseNode& choose) {
  std::vector<GraphStep> steps;
  bool joining = false;  // The last step is a run of this graph's nodes, which the next may join.
  for (CUgraphNode node : in_order(graph)) {
    const CUgraphNodeType type = type_of(node);
    if (!may_be_waited_for(type)) throw Failure("GRAPH_NOT_STEPPED", "it has a node of type " + std::to_string(type));
    bool apart = changes && changes->is_disabled(node);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && !apart) {
      const CUDA_KERNEL_NODE_PARAMS params = kernel_of(node);
      if (Group* group = choose(params)) {
        steps.push_back({graph, {node}, group, params, attributes_of(node)});
        apart = true;
      }
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      const GraphCopy* replacement = changes ? changes->replacement(node) : nullptr;
      std::vector<GraphStep> inner = cut(replacement ? replacement->graph() : child_of(node), replacement, choose);
      apart = replacement || measures(inner);
      if (apart) std::move(inner.begin(), inner.end(), std::back_inserter(steps));
    }
    if (!apart && !joining) steps.push_back({graph, {}});
    if (!apart) steps.back().nodes.push_back(node);
    joining = !apart;
  }
  return steps;
}

// A path between two nodes of a step never leaves the step, so dropping the other nodes loses no order.
std::unique_ptr<GraphExec> instantiate(const GraphStep& step) {
  const GraphCopy part(step.graph);
  std::set<CUgraphNode> kept;
  for (CUgraphNode node : step.nodes) kept.insert(part.node_for(node));
  for (CUgraphNode node : nodes_of(part.graph()))
    if (!kept.count(node)) IKP_CUDA(cuGraphDestroyNode, node);
  return std::make_unique<GraphExec>(part.graph());
}

// Launches a graph that sets a flag, and has the callback swap it. Our own thread's calls would get no callback.
bool swap_takes_effect(CUcontext context, CUgraphExec flagging, const std::atomic<bool>& flag, CUgraphExec empty) {
  bool launched = false;
  std::thread([&] {
    try {
      CurrentContext current(context);
      trial_replacement = empty;
      IKP_CUDA(cuGraphLaunch, flagging, CU_STREAM_PER_THREAD);
      IKP_CUDA(cuStreamSynchronize, CU_STREAM_PER_THREAD);
      launched = true;
    } catch (const Failure&) {
    }
  }).join();
  return launched && !flag;
}

}  // namespace

GraphExec::GraphExec(CUgraph graph) : destroy_(IKP_DRIVER(cuGraphExecDestroy)) {
  IKP_CUDA(cuGraphInstantiateWithFlags, &handle_, graph, 0);
}

Given GraphStep::given() const {
  void** extra = params.kernelParams ? nullptr : params.extra;
  return {shape_of(params), params.kernelParams, extra, attributes.data(), static_cast<unsigned>(attributes.size())};
}

bool GraphStep::launch_kernel(CUstream stream) const {
  const Given launch = given();
  const auto& [grid, block, shared_bytes] = launch.shape;
  auto* listed = const_cast<CUlaunchAttribute*>(launch.attributes);
  const CUlaunchConfig config{grid[0],  grid[1],      grid[2], block[0], block[1],
                              block[2], shared_bytes, stream,  listed,   launch.attribute_count};
  return IKP_DRIVER(cuLaunchKernelEx)(&config, handle_of(params), launch.values, launch.extra) == CUDA_SUCCESS;
}

void GraphStep::launch_graph(CUstream stream) {
  if (!ready) ready = instantiate(*this);
  IKP_CUDA(cuGraphLaunch, ready->handle(), stream);
}

std::vector<GraphStep> plan_steps(const GraphCopy& copy, const ChooseNode& choose) {
  std::vector<GraphStep> steps = cut(copy.graph(), &copy, choose);
  if (!measures(steps)) throw Failure("GRAPH_NOT_STEPPED", "no kernel of it can be launched by itself");
  for (GraphStep& step : steps)
    if (!step.group) step.ready = instantiate(step);
  return steps;
}

void LaunchSwap::prepare(CUcontext context) {
  if (std::lock_guard lock(mutex_); empty_.count(context)) return;
  CUgraph graph;
  IKP_CUDA(cuGraphCreate, &graph, 0);
  const std::unique_ptr<CUgraph_st, CUresult (*)(CUgraph)> owner(graph, IKP_DRIVER(cuGraphDestroy));
  CUgraphExec empty;
  IKP_CUDA(cuGraphInstantiateWithFlags, &empty, graph, 0);

  std::atomic<bool> flag{false};
  const CUDA_HOST_NODE_PARAMS set_flag{[](void* set) { *static_cast<std::atomic<bool>*>(set) = true; }, &flag};
  CUgraphNode node;
  IKP_CUDA(cuGraphAddHostNode, &node, graph, nullptr, 0, &set_flag);
  if (!swap_takes_effect(context, GraphExec(graph).handle(), flag, empty))
    throw Failure("GRAPH_NOT_STEPPED", "this driver does not let a callback change a launch");
  std::lock_guard lock(mutex_);
  empty_[context] = empty;
}

void LaunchSwap::apply(CUcontext context, const void* params) {
  std::lock_guard lock(mutex_);
  swap_graph(params, empty_.at(context));
}

void LaunchSwap::spoil(const void* params) { swap_graph(params, nullptr); }

bool LaunchSwap::handle_trial(const void* params) {
  if (trial_replacement) swap_graph(params, trial_replacement);
  return trial_replacement;
}

void LaunchSwap::context_ending(CUcontext context) {
  std::lock_guard lock(mutex_);
  empty_.erase(context);
}

}  // namespace ikp

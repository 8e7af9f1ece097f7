#include "common/graphs.h"

#include <algorithm>

#include "common/failure.h"

namespace ikp {
namespace {

// Some programs change their graph before every launch. Making each change twice is not worth it for long.
constexpr uint64_t kMostChangedNodes = 8192;

}  // namespace

GraphKernels::GraphKernels(std::vector<Group*> in_order, CUcontext context, bool has_conditions)
    : nodes(std::move(in_order)), context(context), has_conditions(has_conditions) {
  std::unordered_map<Group*, size_t> places;
  for (size_t i = 0; i < nodes.size(); ++i) {
    auto [place, is_new] = places.try_emplace(nodes[i], groups.size());
    if (is_new) groups.emplace_back(nodes[i], 0);
    ++groups[place->second].second;
    by_name_[nodes[i]->kernel.name].push_back(i);
    may_wait &= !nodes[i]->kernel.collective;
  }
}

int GraphKernels::find(std::string_view name, const Shape& shape, int from) const {
  auto found = by_name_.find(name);
  if (found == by_name_.end()) return -1;
  const std::vector<int>& namesakes = found->second;
  const size_t first = std::lower_bound(namesakes.begin(), namesakes.end(), from) - namesakes.begin();
  int in_mixed_group = -1;
  for (size_t i = 0; i < namesakes.size(); ++i) {
    const int node = namesakes[(first + i) % namesakes.size()];
    const Group& group = *nodes[node];
    // The shape may be the one that was given, or the one that ran.
    const bool same_grid =
        shape.grid == group.shape.grid || group.kernel.traits.as_it_runs(shape).grid == group.shape.grid;
    const bool same_block = shape.block == group.shape.block || group.kernel.traits.block[0];
    if (same_grid && same_block && shape.shared_bytes == group.shape.shared_bytes) return node;
    if (group.mixed) in_mixed_group = node;
  }
  return in_mixed_group;
}

ExecutableGraph::~ExecutableGraph() {
  if (copy_ && context_ended) copy_->abandon();
}

void ExecutableGraph::collect(CUgraph graph, CUgraphNode outermost, const GroupOfNode& group_of,
                              std::vector<Node>& nodes) {
  for (CUgraphNode handle : nodes_of(graph)) {
    const CUgraphNodeType type = type_of(handle);
    CUgraphNode holder = outermost ? outermost : handle;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) nodes.push_back({handle, holder, &group_of(kernel_of(handle))});
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) collect(child_of(handle), holder, group_of, nodes);
    has_conditions_ |= type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
  }
}

// An update keeps the topology. Later calls still name the first graph's nodes, and disabled ones stay so.
void ExecutableGraph::replace_nodes(CUgraphNode outermost, CUgraph source, const GroupOfNode& group_of) {
  std::vector<Node> updated;
  collect(source, nullptr, group_of, updated);
  auto next = updated.begin();
  for (Node& node : nodes_)
    if ((!outermost || node.outermost == outermost) && next != updated.end()) node.group = (next++)->group;
}

void ExecutableGraph::change_nodes(Call call, const void* params, const GroupOfNode& group_of) {
  if (call == Call::instantiate_graph)
    return collect(as<arguments::Instantiate>(params).source, nullptr, group_of, nodes_);
  if (call == Call::update_graph) return replace_nodes(nullptr, as<arguments::Update>(params).source, group_of);
  CUgraphNode handle = as<arguments::SetNode>(params).node;
  if (CUgraph child = child_set_by(call, params)) return replace_nodes(handle, child, group_of);
  auto node = std::find_if(nodes_.begin(), nodes_.end(), [&](const Node& each) { return each.handle == handle; });
  if (node == nodes_.end()) return;
  if (call == Call::enable_node) node->enabled = as<arguments::EnableNode>(params).enabled;
  if (auto kernel = kernel_set_by(call, params)) node->group = &group_of(*kernel);
}

void ExecutableGraph::change_copy(Call call, const void* params, const Wanted& wanted) {
  const bool is_whole = call == Call::instantiate_graph || call == Call::update_graph;
  changes_while_unwanted += call == Call::update_graph ? nodes_.size() : 1;
  // If a change cannot be made in the copy, there is no copy.
  std::shared_ptr<GraphCopy> copy = std::move(copy_);
  if (changes_while_unwanted > kMostChangedNodes + nodes_.size()) return;
  if (call != Call::instantiate_graph && !copy) return;
  if (is_whole) {
    if (copy && copy->has_disabled_nodes()) return;
    if (std::none_of(nodes_.begin(), nodes_.end(), [&](const Node& node) { return wanted(*node.group); })) return;
    copy = std::make_shared<GraphCopy>(as<arguments::Update>(params).source);  // Both calls have it second.
  } else {
    copy->follow(call, params);
  }
  copy_ = std::move(copy);
}

void ExecutableGraph::follow(Call call, const void* params, const GroupOfNode& group_of, const Wanted& wanted) {
  std::lock_guard lock(mutex_);
  kernels_ = nullptr;
  change_nodes(call, params, group_of);
  try {
    change_copy(call, params, wanted);
  } catch (const Failure&) {
    // Its kernels are then timed and sampled, but not counted.
  }
}

std::shared_ptr<const GraphKernels> ExecutableGraph::kernels() {
  std::lock_guard lock(mutex_);
  if (!kernels_) {
    std::vector<Group*> enabled;
    for (const Node& node : nodes_)
      if (node.enabled) enabled.push_back(node.group);
    kernels_ = std::make_shared<GraphKernels>(std::move(enabled), context, has_conditions_);
  }
  return kernels_;
}

std::shared_ptr<const GraphCopy> ExecutableGraph::copy() {
  std::lock_guard lock(mutex_);
  return copy_;
}

void ExecutableGraph::drop_copy() {
  std::lock_guard lock(mutex_);
  copy_ = nullptr;
}

void Graphs::follow(Call call, const void* params, CUcontext context, const GroupOfNode& group_of,
                    const ExecutableGraph::Wanted& wanted) {
  const bool is_new = call == Call::instantiate_graph;
  CUgraphExec handle = is_new ? *as<arguments::Instantiate>(params).made : as<CUgraphExec>(params);
  // Held here, so that it is not destroyed under the lock: that calls the driver.
  std::shared_ptr<ExecutableGraph> before = find(handle);
  std::shared_ptr<ExecutableGraph> graph = is_new ? std::make_shared<ExecutableGraph>(context) : before;
  if (!graph) return;
  if (call != Call::destroy_graph) graph->follow(call, params, group_of, wanted);
  std::lock_guard lock(mutex_);
  if (is_new) graphs_[handle] = graph;
  if (call == Call::destroy_graph) graphs_.erase(handle);
}

std::shared_ptr<ExecutableGraph> Graphs::find(CUgraphExec handle) const {
  std::lock_guard lock(mutex_);
  auto found = graphs_.find(handle);
  return found == graphs_.end() ? nullptr : found->second;
}

void Graphs::context_ending(CUcontext context) {
  std::lock_guard lock(mutex_);
  for (auto& [handle, graph] : graphs_)
    if (graph->context == context) graph->context_ended = true;
}

}  // namespace ikp

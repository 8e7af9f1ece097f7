// The kernels in each executable graph, since a launch of it reports none of them.
#pragma once

#include <functional>
#include <string_view>
#include <unordered_map>

#include "common/graph_copy.h"

namespace ikp {

// Finds the group of a kernel node, in the context that the node names or else the current one.
using GroupOfNode = std::function<Group&(const CUDA_KERNEL_NODE_PARAMS&)>;

// What one launch of a graph runs. The body of a conditional node is left out: only the GPU knows how often it runs.
struct GraphKernels {
  GraphKernels(std::vector<Group*> in_order, CUcontext context, bool has_conditions);

  // Returns the node that a kernel's name and shape fit, the first from `from` on if several do; or -1.
  int find(std::string_view name, const Shape& shape, int from) const;

  std::vector<Group*> nodes;
  CUcontext context;
  bool has_conditions;
  std::vector<std::pair<Group*, uint64_t>> groups;  // Each with how many nodes it has.
  bool may_wait = true;                             // Waiting for it harms nothing: it has no collective.

 private:
  std::unordered_map<std::string_view, std::vector<int>> by_name_;
};

class ExecutableGraph {
 public:
  // Says whether a copy is worth keeping for a graph with this group in it.
  using Wanted = std::function<bool(const Group&)>;

  explicit ExecutableGraph(CUcontext context) : context(context) {}
  ~ExecutableGraph();

  // Follows a call that made or changed the graph.
  void follow(Call call, const void* params, const GroupOfNode& group_of, const Wanted& wanted);
  std::shared_ptr<const GraphKernels> kernels();
  // Null if there is none that is true to the graph.
  std::shared_ptr<const GraphCopy> copy();
  void drop_copy();

  const CUcontext context;
  std::atomic<bool> context_ended{false};
  std::atomic<uint64_t> launches{0};
  std::atomic<uint64_t> changes_while_unwanted{0};

 private:
  struct Node {
    CUgraphNode handle;
    CUgraphNode outermost;  // Itself, or the child graph that holds it.
    Group* group;
    bool enabled = true;
  };

  void collect(CUgraph graph, CUgraphNode outermost, const GroupOfNode& group_of, std::vector<Node>& nodes);
  void replace_nodes(CUgraphNode outermost, CUgraph source, const GroupOfNode& group_of);
  void change_nodes(Call call, const void* params, const GroupOfNode& group_of);
  void change_copy(Call call, const void* params, const Wanted& wanted);

  std::mutex mutex_;
  std::vector<Node> nodes_;
  bool has_conditions_ = false;
  std::shared_ptr<const GraphKernels> kernels_;  // Null after a change, until it is asked for.
  std::shared_ptr<GraphCopy> copy_;
};

class Graphs {
 public:
  void follow(Call call, const void* params, CUcontext context, const GroupOfNode& group_of,
              const ExecutableGraph::Wanted& wanted);
  std::shared_ptr<ExecutableGraph> find(CUgraphExec handle) const;
  void context_ending(CUcontext context);

 private:
  mutable std::mutex mutex_;
  std::map<CUgraphExec, std::shared_ptr<ExecutableGraph>> graphs_;
};

}  // namespace ikp

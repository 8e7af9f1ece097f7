// A copy of what an executable graph will run, kept in step with the program's changes to it.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "common/calls.h"

namespace ikp {

// Programs destroy a graph once it is instantiated, and the driver tells nothing about an executable one.
class GraphCopy {
 public:
  // Throws for a graph that cannot be cloned: one with conditional nodes, or that allocates.
  explicit GraphCopy(CUgraph source);
  GraphCopy(const GraphCopy&) = delete;
  ~GraphCopy();

  // Makes the same change as a call that set a node's parameters or enabled it. After a throw the copy is useless.
  void follow(Call call, const void* params);
  // Forgets the graph, for when its context has ended.
  void abandon();

  CUgraph graph() const { return graph_; }
  // This copy's node for one of the graph that was copied.
  CUgraphNode node_for(CUgraphNode original) const;
  bool is_disabled(CUgraphNode node) const { return disabled_.count(node); }
  bool has_disabled_nodes() const { return !disabled_.empty(); }
  // What the program has put in the place of a child graph, or null.
  const GraphCopy* replacement(CUgraphNode child) const;

 private:
  CUgraph graph_ = nullptr;
  CUresult (*destroy_)(CUgraph);  // Looked up early, since a destructor may not throw.
  std::set<CUgraphNode> disabled_;
  std::map<CUgraphNode, std::unique_ptr<GraphCopy>> replaced_;
};

std::vector<CUgraphNode> nodes_of(CUgraph graph);
CUgraphNodeType type_of(CUgraphNode node);
CUgraph child_of(CUgraphNode node);
CUDA_KERNEL_NODE_PARAMS kernel_of(CUgraphNode node);

}  // namespace ikp

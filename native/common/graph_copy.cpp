#include "common/graph_copy.h"

#include "common/driver.h"

namespace ikp {

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  size_t count = 0;
  IKP_CUDA(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count) IKP_CUDA(cuGraphGetNodes, graph, nodes.data(), &count);
  return nodes;
}

CUgraphNodeType type_of(CUgraphNode node) {
  CUgraphNodeType type;
  IKP_CUDA(cuGraphNodeGetType, node, &type);
  return type;
}

CUgraph child_of(CUgraphNode node) {
  CUgraph child;
  IKP_CUDA(cuGraphChildGraphNodeGetGraph, node, &child);
  return child;
}

CUDA_KERNEL_NODE_PARAMS kernel_of(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS params{};
  IKP_CUDA(cuGraphKernelNodeGetParams, node, &params);
  return params;
}

GraphCopy::GraphCopy(CUgraph source) : destroy_(IKP_DRIVER(cuGraphDestroy)) { IKP_CUDA(cuGraphClone, &graph_, source); }

GraphCopy::~GraphCopy() {
  if (graph_) destroy_(graph_);
}

void GraphCopy::abandon() {
  graph_ = nullptr;
  for (auto& [node, child] : replaced_) child->abandon();
}

CUgraphNode GraphCopy::node_for(CUgraphNode original) const {
  CUgraphNode node;
  IKP_CUDA(cuGraphNodeFindInClone, &node, original, graph_);
  return node;
}

const GraphCopy* GraphCopy::replacement(CUgraphNode child) const {
  auto found = replaced_.find(child);
  return found == replaced_.end() ? nullptr : found->second.get();
}

void GraphCopy::follow(Call call, const void* params) {
  CUgraphNode node = node_for(as<arguments::EnableNode>(params).node);  // Every such call has it second.
  auto value = [params] { return as<arguments::SetNode>(params).value; };
  if (call == Call::enable_node) {
    disabled_.erase(node);
    if (!as<arguments::EnableNode>(params).enabled) disabled_.insert(node);
  } else if (auto kernel = kernel_set_by(call, params)) {
    IKP_CUDA(cuGraphKernelNodeSetParams, node, &*kernel);
  } else if (CUgraph child = child_set_by(call, params)) {
    replaced_[node] = std::make_unique<GraphCopy>(child);
  } else if (call == Call::set_copy_node) {
    IKP_CUDA(cuGraphMemcpyNodeSetParams, node, static_cast<CUDA_MEMCPY3D*>(value()));
  } else if (call == Call::set_memset_node) {
    IKP_CUDA(cuGraphMemsetNodeSetParams, node, static_cast<CUDA_MEMSET_NODE_PARAMS*>(value()));
  } else if (call == Call::set_any_node) {
    IKP_CUDA(cuGraphNodeSetParams, node, static_cast<CUgraphNodeParams*>(value()));
  } else {
    throw Failure("GRAPH_NOT_COPIED", "the program changed a node that is not followed");
  }
}

}  // namespace ikp

#include "driver.h"

#include <algorithm>
#include <cstring>
#include <thread>

using ikp::Call;
namespace arguments = ikp::arguments;

struct CUgraphNode_st {
  CUgraph graph;
  CUgraphNodeType type;
  CUDA_KERNEL_NODE_PARAMS kernel{};
  CUDA_HOST_NODE_PARAMS host{};
  CUgraph child = nullptr;
  std::vector<CUgraphNode> after{};
  CUgraphNode original = nullptr;
  bool enabled = true;
};

// Graphs are never freed, so that a node's address is never used twice.
struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
};

namespace fake {

void (*callback)(Call, const void*, const CUresult*);
void (*on_kernel)(const char*, const ikp::Shape&);
std::atomic<void (*)()> on_wait;
std::atomic<int> spoiled_captures{0};

CUcontext context() { return reinterpret_cast<CUcontext>(0x10); }

}  // namespace fake

namespace {

std::atomic<CUstream> capturing{nullptr};

template <typename Params, typename Body>
CUresult traced(Call call, Params params, Body body) {
  fake::callback(call, &params, nullptr);
  const CUresult result = body(params);
  fake::callback(call, &params, &result);
  return result;
}

template <typename T, typename Value>
CUresult answer(T* place, Value value) {
  *place = value;
  return CUDA_SUCCESS;
}

CUresult run_kernel(CUfunction function, const ikp::Shape& shape, CUstream stream) {
  if (shape.block[0] > 1024) return CUDA_ERROR_INVALID_VALUE;
  if (!stream || stream != capturing) fake::on_kernel(reinterpret_cast<const char*>(function), shape);
  return CUDA_SUCCESS;
}

CUgraphNode add_node(CUgraph graph, CUgraphNodeType type, const CUgraphNode* after, size_t count) {
  CUgraphNode node = graph->nodes.emplace_back(new CUgraphNode_st{graph, type});
  node->after.assign(after, after + count);
  return node;
}

CUgraphNode copy_in(CUgraph clone, CUgraphNode original) {
  auto found = std::find_if(clone->nodes.begin(), clone->nodes.end(), [&](auto n) { return n->original == original; });
  return found == clone->nodes.end() ? nullptr : *found;
}

CUgraph clone_of(CUgraph source) {
  auto clone = new CUgraph_st;
  for (CUgraphNode original : source->nodes) {
    CUgraphNode node = clone->nodes.emplace_back(new CUgraphNode_st(*original));
    node->graph = clone;
    node->original = original;
    if (node->child) node->child = clone_of(node->child);
  }
  for (CUgraphNode node : clone->nodes)
    for (CUgraphNode& earlier : node->after) earlier = copy_in(clone, earlier);
  return clone;
}

CUgraph graph_of(CUgraphExec exec) { return reinterpret_cast<CUgraph>(exec); }

// Of the nodes that are free to run, it takes the one made last: an order that holds by accident is then lost.
void run_graph(CUgraph graph) {
  std::vector<CUgraphNode> left = graph->nodes;
  while (!left.empty()) {
    auto next = std::find_if(left.rbegin(), left.rend(), [&](CUgraphNode node) {
      return std::find_first_of(left.begin(), left.end(), node->after.begin(), node->after.end()) == left.end();
    });
    CUgraphNode node = *next;
    left.erase(std::next(next).base());
    if (node->kernel.func && node->enabled) run_kernel(node->kernel.func, ikp::shape_of(node->kernel), nullptr);
    if (node->host.fn) node->host.fn(node->host.userData);
    if (node->child) run_graph(node->child);
  }
}

}  // namespace

// clang-format off
CUresult cuGetErrorName(CUresult, const char** name) { return answer(name, "CUDA_ERROR_FAKE"); }
CUresult cuDriverGetVersion(int* version) { return answer(version, 13000); }
CUresult cuDeviceGetName(char* name, int, CUdevice) { return std::strcpy(name, "fake"), CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) { return answer(value, 1); }
CUresult cuCtxGetDevice(CUdevice* device) { return answer(device, 0); }
CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) { return answer(context, fake::context()); }
CUresult cuStreamGetCtx_v2(CUstream, CUcontext* context, CUgreenCtx*) { return answer(context, fake::context()); }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }
CUresult cuFuncGetName(const char** name, CUfunction f) { return answer(name, reinterpret_cast<const char*>(f)); }
CUresult cuGraphCreate(CUgraph* graph, unsigned) { return answer(graph, new CUgraph_st); }
CUresult cuGraphClone(CUgraph* clone, CUgraph source) { return answer(clone, clone_of(source)); }
CUresult cuGraphDestroy(CUgraph graph) { return graph->nodes.clear(), CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec) { return CUDA_SUCCESS; }
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) { return answer(type, node->type); }
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* child) { return answer(child, node->child); }
CUresult cuGraphKernelNodeGetParams(CUgraphNode n, CUDA_KERNEL_NODE_PARAMS* p) { return answer(p, n->kernel); }
CUresult cuGraphKernelNodeSetParams(CUgraphNode n, const CUDA_KERNEL_NODE_PARAMS* p) { return answer(&n->kernel, *p); }
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue*) { return CUDA_SUCCESS; }
// clang-format on

CUresult cuCtxSynchronize() {
  std::this_thread::yield();
  if (auto* hook = fake::on_wait.load()) hook();
  fake::spoiled_captures += capturing != nullptr;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void** values, void** extra) {
  return traced(Call::launch, arguments::Launch{function, gx, gy, gz, bx, by, bz, shared, stream, values, extra},
                [](auto& launch) { return run_kernel(launch.f, ikp::shape_of(launch), launch.stream); });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void**, void**) {
  return run_kernel(function, ikp::shape_of(*config), config->hStream);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return traced(Call::begin_capture, stream, [](CUstream begun) { return answer(&capturing, begun); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph*) {
  return traced(Call::end_capture, stream, [](CUstream) { return answer(&capturing, nullptr); });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return answer(status, stream && stream == capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* kernel) {
  *node = add_node(graph, CU_GRAPH_NODE_TYPE_KERNEL, after, count);
  return answer(&(*node)->kernel, *kernel);
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                            const CUDA_HOST_NODE_PARAMS* host) {
  *node = add_node(graph, CU_GRAPH_NODE_TYPE_HOST, after, count);
  return answer(&(*node)->host, *host);
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                  CUgraph child) {
  *node = add_node(graph, CU_GRAPH_NODE_TYPE_GRAPH, after, count);
  return answer(&(*node)->child, clone_of(child));
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  // Last first, since the driver promises no order.
  if (nodes) std::copy(graph->nodes.rbegin(), graph->nodes.rend(), nodes);
  return answer(count, graph->nodes.size());
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData*, size_t* count) {
  *count = 0;
  for (CUgraphNode node : graph->nodes) {
    for (CUgraphNode earlier : node->after) {
      if (from) from[*count] = earlier, to[*count] = node;
      ++*count;
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode* node, CUgraphNode original, CUgraph clone) {
  return (*node = copy_in(clone, original)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphDestroyNode(CUgraphNode gone) {
  auto erase_from = [gone](auto& nodes) { nodes.erase(std::remove(nodes.begin(), nodes.end(), gone), nodes.end()); };
  erase_from(gone->graph->nodes);
  for (CUgraphNode node : gone->graph->nodes) erase_from(node->after);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long) {
  return traced(Call::instantiate_graph, arguments::Instantiate{exec, graph},
                [](auto& call) { return answer(call.made, reinterpret_cast<CUgraphExec>(clone_of(call.source))); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return traced(Call::set_kernel_node, arguments::SetNode{exec, node, const_cast<CUDA_KERNEL_NODE_PARAMS*>(kernel)},
                [&](auto&) { return answer(&copy_in(graph_of(exec), node)->kernel, *kernel); });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  return traced(Call::set_child_node, arguments::SetNode{exec, node, child},
                [&](auto&) { return answer(&copy_in(graph_of(exec), node)->child, clone_of(child)); });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  return traced(Call::enable_node, arguments::EnableNode{exec, node, enabled},
                [&](auto&) { return answer(&copy_in(graph_of(exec), node)->enabled, enabled); });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return traced(Call::launch_graph, arguments::LaunchGraph{exec, stream},
                [](auto& launch) { return run_graph(graph_of(launch.graph)), CUDA_SUCCESS; });
}

// The driver calls that a collector follows, and what their arguments say.
#pragma once

#include <optional>

#include "common/instrument.h"

// X(name, Call): CUPTI and NVBit each make their callback's id from the name. tests/native/test_calls.py lists the
// driver's other calls of these kinds, and why they are not followed.
#define IKP_KERNEL_LAUNCHES(X)                            \
  X(cuLaunchKernel, launch)                               \
  X(cuLaunchKernel_ptsz, launch_per_thread)               \
  X(cuLaunchCooperativeKernel, cooperate)                 \
  X(cuLaunchCooperativeKernel_ptsz, cooperate_per_thread) \
  X(cuLaunchKernelEx, launch_ex)                          \
  X(cuLaunchKernelEx_ptsz, launch_ex_per_thread)

#define IKP_GRAPH_CALLS(X)                                            \
  X(cuStreamBeginCapture, begin_capture)                              \
  X(cuStreamBeginCapture_ptsz, begin_capture)                         \
  X(cuStreamBeginCapture_v2, begin_capture)                           \
  X(cuStreamBeginCapture_v2_ptsz, begin_capture)                      \
  X(cuStreamBeginCaptureToGraph, begin_capture)                       \
  X(cuStreamBeginCaptureToGraph_ptsz, begin_capture)                  \
  X(cuStreamEndCapture, end_capture)                                  \
  X(cuStreamEndCapture_ptsz, end_capture_per_thread)                  \
  X(cuGraphInstantiate, instantiate_graph)                            \
  X(cuGraphInstantiate_v2, instantiate_graph)                         \
  X(cuGraphInstantiateWithFlags, instantiate_graph)                   \
  X(cuGraphInstantiateWithParams, instantiate_graph)                  \
  X(cuGraphInstantiateWithParams_ptsz, instantiate_graph)             \
  X(cuGraphExecUpdate, update_graph)                                  \
  X(cuGraphExecUpdate_v2, update_graph)                               \
  X(cuGraphExecKernelNodeSetParams, set_kernel_node_v1)               \
  X(cuGraphExecKernelNodeSetParams_v2, set_kernel_node)               \
  X(cuGraphExecChildGraphNodeSetParams, set_child_node)               \
  X(cuGraphExecMemcpyNodeSetParams, set_copy_node)                    \
  X(cuGraphExecMemsetNodeSetParams, set_memset_node)                  \
  X(cuGraphExecNodeSetParams, set_any_node)                           \
  X(cuGraphExecHostNodeSetParams, set_other_node)                     \
  X(cuGraphExecBatchMemOpNodeSetParams, set_other_node)               \
  X(cuGraphExecEventRecordNodeSetEvent, set_other_node)               \
  X(cuGraphExecEventWaitNodeSetEvent, set_other_node)                 \
  X(cuGraphExecExternalSemaphoresSignalNodeSetParams, set_other_node) \
  X(cuGraphExecExternalSemaphoresWaitNodeSetParams, set_other_node)   \
  X(cuGraphNodeSetEnabled, enable_node)                               \
  X(cuGraphExecDestroy, destroy_graph)                                \
  X(cuGraphLaunch, launch_graph)                                      \
  X(cuGraphLaunch_ptsz, launch_graph_per_thread)

#define IKP_FOLLOWED_CALLS(X) IKP_KERNEL_LAUNCHES(X) IKP_GRAPH_CALLS(X)

// X(name, CUPTI's id, Call): calls that a driver may have though our headers lack them. An id never changes.
#define IKP_NEWER_CALLS(X)                             \
  X(cuStreamBeginRecaptureToGraph, 846, begin_capture) \
  X(cuStreamBeginRecaptureToGraph_ptsz, 847, begin_capture)

namespace ikp {

// Calls of one kind begin with the same arguments. In a `per_thread` one, stream 0 is the thread's own.
enum class Call {
  launch,
  launch_per_thread,
  cooperate,
  cooperate_per_thread,
  launch_ex,
  launch_ex_per_thread,
  begin_capture,
  end_capture,
  end_capture_per_thread,
  instantiate_graph,
  update_graph,
  set_kernel_node_v1,
  set_kernel_node,
  set_child_node,
  set_copy_node,
  set_memset_node,
  set_any_node,
  set_other_node,
  enable_node,
  destroy_graph,
  launch_graph,
  launch_graph_per_thread,
};

// A callback gets a call's arguments as a struct, in the order of cuda.h. These are the leading ones that we read.
namespace arguments {
struct Launch {
  CUfunction f;
  unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
  CUstream stream;
  void** values;
  void** extra;  // A cooperative launch has none.
};
struct LaunchEx {
  const CUlaunchConfig* config;
  CUfunction f;
  void** values;
  void** extra;
};
struct LaunchGraph {
  CUgraphExec graph;
  CUstream stream;
};
struct Instantiate {
  CUgraphExec* made;
  CUgraph source;
};
struct Update {
  CUgraphExec graph;
  CUgraph source;
};
struct SetNode {
  CUgraphExec graph;
  CUgraphNode node;
  void* value;
};
struct EnableNode {
  CUgraphExec graph;
  CUgraphNode node;
  unsigned enabled;
};
}  // namespace arguments

struct LaunchArguments {
  CUfunction handle;
  Given given;
};

template <typename Params>
const Params& as(const void* params) {
  return *static_cast<const Params*>(params);
}

template <typename Params>
Shape shape_of(const Params& p) {
  return {{p.gridDimX, p.gridDimY, p.gridDimZ}, {p.blockDimX, p.blockDimY, p.blockDimZ}, p.sharedMemBytes};
}

bool launches_kernel(Call call);
bool launches_graph(Call call);
// The handle is null if the program passed no kernel or no configuration, which the driver then refuses.
LaunchArguments launch_arguments(Call call, const void* params);
// The stream of a launch or of the end of a capture.
CUstream stream_of(Call call, const void* params);

CUfunction handle_of(const CUDA_KERNEL_NODE_PARAMS& node);
// What a call that changes a node of an executable graph puts there, if it is a kernel, or a child graph.
std::optional<CUDA_KERNEL_NODE_PARAMS> kernel_set_by(Call call, const void* params);
CUgraph child_set_by(Call call, const void* params);

}  // namespace ikp

#include "common/calls.h"

#include <cstring>

namespace ikp {
namespace {

bool is_extended(Call call) { return call == Call::launch_ex || call == Call::launch_ex_per_thread; }

bool is_cooperative(Call call) { return call == Call::cooperate || call == Call::cooperate_per_thread; }

const CUlaunchAttribute* cooperative_attribute() {
  static const CUlaunchAttribute attribute = [] {
    CUlaunchAttribute made{};
    made.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    made.value.cooperative = 1;
    return made;
  }();
  return &attribute;
}

bool is_per_thread(Call call) {
  return call == Call::launch_per_thread || call == Call::cooperate_per_thread || call == Call::launch_ex_per_thread ||
         call == Call::end_capture_per_thread || call == Call::launch_graph_per_thread;
}

CUstream stream_argument(Call call, const void* params) {
  if (is_extended(call)) return as<arguments::LaunchEx>(params).config->hStream;
  if (launches_kernel(call)) return as<arguments::Launch>(params).stream;
  if (launches_graph(call)) return as<arguments::LaunchGraph>(params).stream;
  return as<CUstream>(params);
}

}  // namespace

[[gnu::hot]] bool launches_kernel(Call call) {
  return call == Call::launch || call == Call::launch_per_thread || is_cooperative(call) || is_extended(call);
}

bool launches_graph(Call call) { return call == Call::launch_graph || call == Call::launch_graph_per_thread; }

LaunchArguments launch_arguments(Call call, const void* params) {
  if (is_extended(call)) {
    const auto& [config, handle, values, extra] = as<arguments::LaunchEx>(params);
    if (!config) return {};
    return {handle, {shape_of(*config), values, extra, config->attrs, config->numAttrs}};
  }
  const auto& plain = as<arguments::Launch>(params);
  if (is_cooperative(call)) return {plain.f, {shape_of(plain), plain.values, nullptr, cooperative_attribute(), 1}};
  return {plain.f, {shape_of(plain), plain.values, plain.extra}};
}

CUstream stream_of(Call call, const void* params) {
  CUstream stream = stream_argument(call, params);
  return !stream && is_per_thread(call) ? CU_STREAM_PER_THREAD : stream;
}

CUfunction handle_of(const CUDA_KERNEL_NODE_PARAMS& node) {
  return node.func ? node.func : reinterpret_cast<CUfunction>(node.kern);
}

std::optional<CUDA_KERNEL_NODE_PARAMS> kernel_set_by(Call call, const void* params) {
  if (call != Call::set_kernel_node_v1 && call != Call::set_kernel_node && call != Call::set_any_node) return {};
  const void* value = as<arguments::SetNode>(params).value;
  if (call == Call::set_any_node) {
    if (as<CUgraphNodeParams>(value).type != CU_GRAPH_NODE_TYPE_KERNEL) return {};
    value = &as<CUgraphNodeParams>(value).kernel;
  }
  // Every version of the struct begins with the one before.
  CUDA_KERNEL_NODE_PARAMS kernel{};
  std::memcpy(&kernel, value, call == Call::set_kernel_node_v1 ? sizeof(CUDA_KERNEL_NODE_PARAMS_v1) : sizeof kernel);
  return kernel;
}

CUgraph child_set_by(Call call, const void* params) {
  if (call == Call::set_child_node) return static_cast<CUgraph>(as<arguments::SetNode>(params).value);
  if (call != Call::set_any_node) return nullptr;
  const auto& node = as<CUgraphNodeParams>(as<arguments::SetNode>(params).value);
  return node.type == CU_GRAPH_NODE_TYPE_GRAPH ? node.graph.graph : nullptr;
}

}  // namespace ikp

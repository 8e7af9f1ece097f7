// The device side of -DIKP_WB_TIMING. Include <ikp_wb/region.cuh>, not this file.
//
// A marker keeps no state in registers or shared memory, so a begin and its end may stand in different scopes and
// the kernel's shared memory stays its own. Each timed warp appends to a log of its own in global memory.
#pragma once

#include "timing_layout.h"

// Each translation unit is a module with a variable of its own, but under -rdc, where they must share one
// (which needs C++17).
extern "C" {
#ifdef __CUDACC_RDC__
inline
#endif
__constant__ ::ikp_wb::detail::TimingControl ikp_wb_timing_v1;
}

// Under -dlto the linker takes a variable that no host code names for a constant zero, and drops every marker.
#ifndef __CUDACC_RTC__
static inline const void* ikp_wb_timing_is_used() { return &ikp_wb_timing_v1; }
#endif

#ifdef __CUDA_ARCH__

namespace ikp_wb {
namespace detail {

// Returns the block's place among the timed ones, or a number past them. Multiplying by the inverse and rotating
// divides multiples of the step exactly and sends all other numbers above every quotient, with no division.
__device__ __forceinline__ unsigned timed_block() {
  const unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const unsigned scaled = (block - ikp_wb_timing_v1.first) * ikp_wb_timing_v1.odd_inverse;
  return __funnelshift_r(scaled, scaled, ikp_wb_timing_v1.step_shift);
}

// The test for a timed block and the log's address are inside the asm, so the compiler sees one opaque statement.
// Shown a branch, it would optimize the code around it differently, and hold the address in registers throughout.
//
// The cursor is read and written plainly, through L1: waiting for an atomic would stall the warp for a trip to L2.
// No other warp touches it, and the sequence has no branch at which a split warp would change fragments. The active
// lanes all store the same values, which costs less than electing one of them.
#define IKP_WB_APPEND_(before_slot, after_slot)                                                          \
  asm volatile("{\n"                                                                                     \
               ".reg .pred untimed, fits;\n"                                                             \
               ".reg .b32 thread, size, index, warp, lanes, slot, next, sm, low, high;\n"                \
               ".reg .b64 log, now, event;\n"                                                            \
               "setp.ge.u32 untimed, %0, %1;\n"                                                          \
               "@untimed bra.uni done;\n" before_slot                                                    \
               "mov.u32 thread, %%tid.z;\n"                                                              \
               "mov.u32 size, %%ntid.y;\n"                                                               \
               "mov.u32 index, %%tid.y;\n"                                                               \
               "mad.lo.u32 thread, thread, size, index;\n"                                               \
               "mov.u32 size, %%ntid.x;\n"                                                               \
               "mov.u32 index, %%tid.x;\n"                                                               \
               "mad.lo.u32 thread, thread, size, index;\n"                                               \
               "shr.u32 warp, thread, 5;\n"                                                              \
               "mad.lo.u32 warp, %0, %2, warp;\n"                                                        \
               "mad.wide.u32 log, warp, %3, %4;\n"                                                       \
               "ld.global.ca.u32 slot, [log];\n"                                                         \
               "activemask.b32 lanes;\n"                                                                 \
               "mov.u32 sm, %%smid;\n"                                                                   \
               "add.u32 next, slot, 1;\n"                                                                \
               "st.global.v2.u32 [log], {next, sm};\n"                                                   \
               "setp.lt.u32 fits, slot, %5;\n"                                                           \
               "mad.wide.u32 event, slot, 16, log;\n" after_slot                                         \
               "mov.b64 {low, high}, now;\n"                                                             \
               "@fits st.global.v4.u32 [event+16], {low, high, lanes, %6};\n"                            \
               "done:\n"                                                                                 \
               "}"                                                                                       \
               :                                                                                         \
               : "r"(timed_block()), "r"(control.blocks), "r"(control.warps_per_block),                  \
                 "r"(control.log_bytes), "l"(control.logs), "r"(control.capacity), "r"(2 * Name + IsEnd) \
               : "memory")
#define IKP_WB_NOW_ "mov.u64 now, %%globaltimer;\n"

// A begin reads the timer last and an end reads it first, which keeps their own work out of the region.
template <bool IsEnd, unsigned Name>
__device__ __forceinline__ void record() {
  const TimingControl& control = ikp_wb_timing_v1;
  if (IsEnd) {
    IKP_WB_APPEND_(IKP_WB_NOW_, "");
  } else {
    IKP_WB_APPEND_("", IKP_WB_NOW_);
  }
}

#undef IKP_WB_APPEND_
#undef IKP_WB_NOW_

}  // namespace detail
}  // namespace ikp_wb

#define IKP_WB_RECORD_(is_end, name) ::ikp_wb::detail::record<is_end, ::ikp_wb::detail::hash(name)>();

#else
#define IKP_WB_RECORD_(is_end, name)
#endif

// Events hold a name's hash. This puts its spelling into the cubin, with or without -lineinfo.
#define IKP_WB_KEEP_NAME_(name) \
  static __device__ __attribute__((used)) char ikp_wb_name[] = "ikp_wb_region=" name;

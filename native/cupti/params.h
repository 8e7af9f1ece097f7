// The parameter blocks of the CUPTI calls that the collector makes.
//
// A block begins with its own size, and later releases add fields at its end. A library takes the sizes of its own
// release and of earlier ones, but not of a later one; and the library that a program has loaded is often older than
// our headers (PyTorch brings its own). So each block is sized as in CUDA 12.5, whatever the headers say.
#pragma once

#include <cupti_pcsampling.h>
#include <cupti_profiler_target.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include <cstddef>

// X(function, its block, the last field that CUDA 12.5 counts in the block's size)
// clang-format off
#define IKP_CUPTI_BLOCKS(X)                                                                                       \
  X(cuptiProfilerInitialize, CUpti_Profiler_Initialize_Params, pPriv)                                             \
  X(cuptiProfilerGetCounterAvailability, CUpti_Profiler_GetCounterAvailability_Params, pCounterAvailabilityImage) \
  X(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params, pChipName)                                           \
  X(cuptiGetCubinCrc, CUpti_GetCubinCrcParams, cubinCrc)                                                          \
  X(cuptiPCSamplingEnable, CUpti_PCSamplingEnableParams, ctx)                                                     \
  X(cuptiPCSamplingDisable, CUpti_PCSamplingDisableParams, ctx)                                                   \
  X(cuptiPCSamplingStart, CUpti_PCSamplingStartParams, ctx)                                                       \
  X(cuptiPCSamplingStop, CUpti_PCSamplingStopParams, ctx)                                                         \
  X(cuptiPCSamplingGetData, CUpti_PCSamplingGetDataParams, pcSamplingData)                                        \
  X(cuptiPCSamplingGetNumStallReasons, CUpti_PCSamplingGetNumStallReasonsParams, numStallReasons)                 \
  X(cuptiPCSamplingGetStallReasons, CUpti_PCSamplingGetStallReasonsParams, stallReasons)                          \
  X(cuptiPCSamplingSetConfigurationAttribute, CUpti_PCSamplingConfigurationInfoParams,                            \
    pPCSamplingConfigurationInfo)                                                                                 \
  X(cuptiSassMetricsGetNumOfMetrics, CUpti_SassMetrics_GetNumOfMetrics_Params, numOfMetrics)                      \
  X(cuptiSassMetricsGetMetrics, CUpti_SassMetrics_GetMetrics_Params, pMetricsList)                                \
  X(cuptiSassMetricsSetConfig, CUpti_SassMetricsSetConfig_Params, deviceIndex)                                    \
  X(cuptiSassMetricsUnsetConfig, CUpti_SassMetricsUnsetConfig_Params, deviceIndex)                                \
  X(cuptiSassMetricsEnable, CUpti_SassMetricsEnable_Params, enableLazyPatching)                                   \
  X(cuptiSassMetricsDisable, CUpti_SassMetricsDisable_Params, numOfDroppedRecords)                                \
  X(cuptiSassMetricsGetDataProperties, CUpti_SassMetricsGetDataProperties_Params, numOfInstances)                 \
  X(cuptiSassMetricsFlushData, CUpti_SassMetricsFlushData_Params, numOfInstances)
// clang-format on

namespace ikp {

// A zeroed block with its size set. One that is not listed above does not compile.
template <typename Block>
Block sized() = delete;

#define IKP_SIZED(function, Block, last)                                              \
  template <>                                                                         \
  inline Block sized() {                                                              \
    Block block{};                                                                    \
    *reinterpret_cast<size_t*>(&block) = offsetof(Block, last) + sizeof(Block::last); \
    return block;                                                                     \
  }
IKP_CUPTI_BLOCKS(IKP_SIZED)
#undef IKP_SIZED

}  // namespace ikp

#include "cupti/sass_counter.h"

#include <cupti_target.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "cupti/library.h"

namespace ikp {
namespace {

const char* chip_of(CUdevice device) {
  auto params = sized<CUpti_Device_GetChipName_Params>();
  params.deviceIndex = device;
  IKP_CUPTI(cuptiDeviceGetChipName, &params);
  return params.pChipName;
}

// The metrics that this chip has, by name. Those that it lacks stay unmeasured.
std::map<std::string, uint64_t> offered_metrics(const char* chip) {
  auto count = sized<CUpti_SassMetrics_GetNumOfMetrics_Params>();
  count.pChipName = chip;
  IKP_CUPTI(cuptiSassMetricsGetNumOfMetrics, &count);
  std::vector<CUpti_SassMetrics_MetricDetails> details(count.numOfMetrics);
  auto list = sized<CUpti_SassMetrics_GetMetrics_Params>();
  list.pChipName = chip;
  list.numOfMetrics = details.size();
  list.pMetricsList = details.data();
  IKP_CUPTI(cuptiSassMetricsGetMetrics, &list);
  std::map<std::string, uint64_t> ids;
  for (const auto& metric : details) ids[metric.pMetricName] = metric.metricId;
  return ids;
}

void configure(CUdevice device, const std::vector<uint64_t>& metrics) {
  std::vector<CUpti_SassMetrics_Config> configs;
  for (uint64_t id : metrics) configs.push_back({id, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
  auto params = sized<CUpti_SassMetricsSetConfig_Params>();
  params.numOfMetricConfig = configs.size();
  params.pConfigs = configs.data();
  params.deviceIndex = device;
  IKP_CUPTI(cuptiSassMetricsSetConfig, &params);
}

// What the patched code has counted since the last flush.
class Flushed {
 public:
  explicit Flushed(CUcontext context) {
    auto size = sized<CUpti_SassMetricsGetDataProperties_Params>();
    size.ctx = context;
    IKP_CUPTI(cuptiSassMetricsGetDataProperties, &size);
    instances = size.numOfInstances;
    rows.resize(instances ? size.numOfPatchedInstructionRecords : 0);
    if (rows.empty()) return;
    values_.resize(rows.size() * instances);
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].structSize = sizeof rows[i];
      rows[i].pInstanceValues = &values_[i * instances];
    }
    auto flush = sized<CUpti_SassMetricsFlushData_Params>();
    flush.ctx = context;
    flush.numOfPatchedInstructionRecords = rows.size();
    flush.numOfInstances = instances;
    flush.pMetricsData = rows.data();
    IKP_CUPTI(cuptiSassMetricsFlushData, &flush);
  }

  Flushed(const Flushed&) = delete;

  // Each row has its own copy of the name.
  ~Flushed() {
    for (const auto& row : rows) std::free(const_cast<char*>(row.functionName));
  }

  std::vector<CUpti_SassMetrics_Data> rows;
  size_t instances;

 private:
  std::vector<CUpti_SassMetrics_InstanceValue> values_;
};

}  // namespace

// CUPTI takes a device's configuration only once in a process.
SassCounter::Metrics& SassCounter::configured(CUdevice device) {
  if (auto found = metrics_.find(device); found != metrics_.end()) {
    if (found->second.unset) throw Failure("CONTEXT_DESTROYED", "GPU " + std::to_string(device));
    return found->second;
  }
  auto offered = offered_metrics(chip_of(device));
  Metrics metrics;
  std::istringstream wanted(text_setting("METRICS"));
  for (std::string name; wanted >> name;) {
    if (!offered.count(name)) continue;
    metrics.ids.push_back(offered[name]);
    metrics.names.push_back(name);
  }
  configure(device, metrics.ids);
  return metrics_[device] = metrics;
}

// The configuration holds on to a counted context's memory. Kept past that context's end, it makes the next counted
// kernel fault, and CUPTI crash at exit.
void SassCounter::context_ending(CUcontext context) {
  std::lock_guard lock(profiler_mutex());
  for (auto& [device, metrics] : metrics_) {
    if (!metrics.contexts.count(context) || std::exchange(metrics.unset, true) || cupti_shut_down) continue;
    auto params = sized<CUpti_SassMetricsUnsetConfig_Params>();
    params.deviceIndex = device;
    IKP_CUPTI(cuptiSassMetricsUnsetConfig, &params);
  }
}

// CUPTI gives a part of a patched launch's samples to the kernel, so the sampler pauses. It must exist all the same:
// no sample is ever tied to a kernel whose first launch met neither a sampler nor overlapping activity records.
void SassCounter::begin(const Launch& launch) {
  CUcontext context = launch.kernel.context;
  samplers_.prepare(context);
  std::lock_guard lock(profiler_mutex());
  configured(launch.kernel.device).contexts.insert(context);
  samplers_.set_paused(context, true);
  activity_.serialize();
  auto params = sized<CUpti_SassMetricsEnable_Params>();
  params.ctx = context;
  params.enableLazyPatching = true;
  CUptiResult result = IKP_CUPTI_FUNCTION(cuptiSassMetricsEnable)(&params);
  if (result != CUPTI_SUCCESS) samplers_.set_paused(context, false);
  check_cupti(result, "cuptiSassMetricsEnable");
}

void SassCounter::write_counts(const Kernel& kernel) {
  const Metrics& metrics = configured(kernel.device);
  Flushed flushed(kernel.context);
  std::map<std::pair<uint64_t, std::string>, std::vector<uint64_t>> functions;
  for (const auto& row : flushed.rows) {
    for (size_t i = 0; row.functionName && i < flushed.instances; ++i) {
      auto [id, value] = row.pInstanceValues[i];
      uint64_t column = std::find(metrics.ids.begin(), metrics.ids.end(), id) - metrics.ids.begin();
      if (!value || column == metrics.ids.size()) continue;
      auto& rows = functions[{row.cubinCrc, row.functionName}];
      rows.insert(rows.end(), {row.pcOffset, column, value});
    }
  }
  for (const auto& [function, rows] : functions)
    spool_.write(Record("counts")
                     .number("kernel", kernel.id)
                     .number("cubin", function.first)
                     .text("function", function.second)
                     .texts("metrics", metrics.names)
                     .numbers("rows", rows));
}

CUptiResult SassCounter::restore(const Kernel& kernel) {
  auto disable = sized<CUpti_SassMetricsDisable_Params>();
  disable.ctx = kernel.context;
  CUptiResult disabled = IKP_CUPTI_FUNCTION(cuptiSassMetricsDisable)(&disable);
  samplers_.set_paused(kernel.context, false);
  return disabled;
}

void SassCounter::end(const Launch& launch, bool ran) {
  if (cupti_shut_down) return;
  std::lock_guard lock(profiler_mutex());
  try {
    if (ran) write_counts(launch.kernel), took(launch);
  } catch (...) {
    restore(launch.kernel);  // Or every later kernel would run patched.
    throw;
  }
  CUptiResult result = restore(launch.kernel);
  if (ran) check_cupti(result, "cuptiSassMetricsDisable");
}

}  // namespace ikp

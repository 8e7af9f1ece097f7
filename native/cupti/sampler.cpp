#include "cupti/sampler.h"

#include <cupti_profiler_target.h>

#include <algorithm>
#include <array>

#include "common/driver.h"
#include "common/settings.h"
#include "cupti/library.h"

namespace ikp {
namespace {

constexpr size_t kHeldCounters = 1 << 16;  // Stopping drops the program counters that do not fit.
constexpr size_t kDrainedCounters = 1 << 12;
constexpr uint32_t kDensePeriod = 11;
constexpr uint64_t kSamplesPerSecond = 5'000'000;  // Over all SMs: what CUPTI decodes with room to spare.

constexpr size_t kHardwareBytes = 32 << 20;  // A second or two of samples at that rate. Each MB takes 0.5 ms to set up.
constexpr uint32_t kDecodeEveryMs = 10;

// Each SM takes one sample in every 2^period cycles.
uint32_t lossless_period(CUdevice device) {
  int sms = 0, khz = 0;
  IKP_CUDA(cuDeviceGetAttribute, &sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  IKP_CUDA(cuDeviceGetAttribute, &khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, device);
  uint32_t period = kDensePeriod;
  while ((uint64_t{1000} * khz * sms >> period) > kSamplesPerSecond) ++period;
  return period;
}

// Each "_not_issued" reason is a subset of its twin, and the rest of the list are totals.
bool is_stall_reason(const std::string& name) {
  return name.find("_stalled_") != std::string::npos && name.find("_not_issued") == std::string::npos;
}

}  // namespace

void require_free_counters(CUcontext context) {
  auto params = sized<CUpti_Profiler_GetCounterAvailability_Params>();
  params.ctx = context;
  IKP_CUPTI(cuptiProfilerGetCounterAvailability, &params);
  std::vector<uint8_t> image(params.counterAvailabilityImageSize);
  params.pCounterAvailabilityImage = image.data();
  IKP_CUPTI(cuptiProfilerGetCounterAvailability, &params);
}

SampleBuffer::SampleBuffer(size_t capacity, size_t reasons)
    : rows_(capacity), reasons_(new CUpti_PCSamplingStallReason[capacity * reasons]) {
  for (size_t i = 0; i < capacity; ++i) {
    rows_[i].size = sizeof rows_[i];
    rows_[i].stallReason = &reasons_[i * reasons];
  }
  data_.size = sizeof data_;
  data_.collectNumPcs = capacity;
  data_.pPcData = rows_.data();
}

Sampler::Sampler(Spool& spool, CUcontext context, uint64_t id, bool dense) : spool_(spool), context_(context), id_(id) {
  IKP_CUDA(cuCtxGetDevice, &device_);
  auto params = sized<CUpti_PCSamplingEnableParams>();
  params.ctx = context;
  IKP_CUPTI(cuptiPCSamplingEnable, &params);
  enabled_ = true;
  try {
    read_reasons();
    configure(dense);
    resume();
  } catch (...) {
    disable();
    throw;
  }
}

Sampler::~Sampler() {
  // CUPTI writes to this buffer until it has been told to stop.
  if (enabled_ && disable() != CUPTI_SUCCESS) (void)held_.release();
}

CUptiResult Sampler::disable() {
  enabled_ = false;
  if (cupti_shut_down) return CUPTI_ERROR_NOT_INITIALIZED;
  auto params = sized<CUpti_PCSamplingDisableParams>();
  params.ctx = context_;
  return IKP_CUPTI_FUNCTION(cuptiPCSamplingDisable)(&params);
}

void Sampler::pause() {
  if (std::exchange(paused_, true)) return;
  auto params = sized<CUpti_PCSamplingStopParams>();
  params.ctx = context_;
  IKP_CUPTI(cuptiPCSamplingStop, &params);
  drain();
}

void Sampler::resume() {
  if (!std::exchange(paused_, false)) return;
  auto params = sized<CUpti_PCSamplingStartParams>();
  params.ctx = context_;
  CUptiResult result = IKP_CUPTI_FUNCTION(cuptiPCSamplingStart)(&params);
  if (result == CUPTI_ERROR_HARDWARE_BUSY) cupti_shut_down = true;  // The counters were taken after we asked.
  check_cupti(result, "cuptiPCSamplingStart");
}

void Sampler::read_reasons() {
  size_t count = 0;
  auto how_many = sized<CUpti_PCSamplingGetNumStallReasonsParams>();
  how_many.ctx = context_;
  how_many.numStallReasons = &count;
  IKP_CUPTI(cuptiPCSamplingGetNumStallReasons, &how_many);

  std::vector<uint32_t> ids(count);
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> names(count);
  std::vector<char*> pointers;
  for (auto& name : names) pointers.push_back(name.data());
  auto which = sized<CUpti_PCSamplingGetStallReasonsParams>();
  which.ctx = context_;
  which.numStallReasons = count;
  which.stallReasonIndex = ids.data();
  which.stallReasons = pointers.data();
  IKP_CUPTI(cuptiPCSamplingGetStallReasons, &which);

  for (size_t i = 0; i < count; ++i) {
    if (!is_stall_reason(pointers[i])) continue;
    reason_ids_.push_back(ids[i]);
    reason_names_.push_back(pointers[i]);
  }
  held_ = std::make_unique<SampleBuffer>(kHeldCounters, count);
  drained_ = std::make_unique<SampleBuffer>(kDrainedCounters, count);
}

void Sampler::configure(bool dense) {
  uint32_t lossless = lossless_period(device_), period = number_setting("PERIOD", dense ? kDensePeriod : lossless);
  const uint32_t doublings = period < lossless ? std::min(lossless - period, dense ? 2u : 4u) : 0;
  const size_t hardware_bytes = kHardwareBytes << doublings;

  std::vector<CUpti_PCSamplingConfigurationInfo> settings;
  auto set = [&](CUpti_PCSamplingConfigurationAttributeType type) -> auto& {
    settings.emplace_back().attributeType = type;
    return settings.back().attributeData;
  };
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE).collectionModeData = {
      CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD).samplingPeriodData = {period};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON).stallReasonData = {reason_ids_.size(),
                                                                                 reason_ids_.data()};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER).samplingDataBufferData = {&held_->data()};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE).hardwareBufferSizeData = {hardware_bytes};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_WORKER_THREAD_PERIODIC_SLEEP_SPAN).workerThreadPeriodicSleepSpanData = {
      kDecodeEveryMs};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL).enableStartStopControlData = {1};

  auto params = sized<CUpti_PCSamplingConfigurationInfoParams>();
  params.ctx = context_;
  params.numAttributes = settings.size();
  params.pPCSamplingConfigurationInfo = settings.data();
  IKP_CUPTI(cuptiPCSamplingSetConfigurationAttribute, &params);
  for (const auto& setting : settings) check_cupti(setting.attributeStatus, "cuptiPCSamplingSetConfigurationAttribute");

  spool_.write(Record("sampler")
                   .number("id", id_)
                   .number("device", device_)
                   .number("context", reinterpret_cast<uintptr_t>(context_))
                   .number("period_cycles", uint64_t{1} << period)
                   .numbers("reason_ids", {reason_ids_.begin(), reason_ids_.end()})
                   .texts("reasons", reason_names_));
}

void Sampler::add(const CUpti_PCSamplingData& data) {
  totals_.taken += data.totalSamples;
  totals_.dropped += data.droppedSamples;
  totals_.elsewhere += data.nonUsrKernelsTotalSamples;
  totals_.overflows += data.hardwareBufferFull != 0;
  for (size_t i = 0; i < data.totalNumPcs; ++i) {
    const CUpti_PCSamplingPCData& row = data.pPcData[i];
    if (!row.functionName) continue;
    auto& places = sums_[{uint64_t{row.cubinCrc}, row.functionName}];
    for (size_t k = 0; k < row.stallReasonCount; ++k) {
      CUpti_PCSamplingStallReason stall = row.stallReason[k];
      if (stall.samples) places[{uint64_t{row.pcOffset}, uint32_t{stall.pcSamplingStallReasonIndex}}] += stall.samples;
    }
  }
}

void Sampler::drain() {
  CUpti_PCSamplingData& data = drained_->data();
  do {
    data.totalSamples = data.droppedSamples = data.nonUsrKernelsTotalSamples = 0;
    data.totalNumPcs = data.remainingNumPcs = data.hardwareBufferFull = 0;
    auto params = sized<CUpti_PCSamplingGetDataParams>();
    params.ctx = context_;
    params.pcSamplingData = &data;
    CUptiResult result = IKP_CUPTI_FUNCTION(cuptiPCSamplingGetData)(&params);
    // This is how CUPTI says that the hardware's buffer filled. It is a loss to report, and sampling goes on.
    if (result == CUPTI_ERROR_OUT_OF_MEMORY) {
      data.hardwareBufferFull = 1;
    } else {
      check_cupti(result, "cuptiPCSamplingGetData");
    }
    add(data);
  } while (data.totalNumPcs > 0 && data.remainingNumPcs > 0);
}

void Sampler::flush() {
  for (const auto& [function, places] : std::exchange(sums_, {})) {
    std::vector<uint64_t> rows;
    for (const auto& [place, samples] : places) rows.insert(rows.end(), {place.first, place.second, samples});
    spool_.write(Record("samples")
                     .number("sampler", id_)
                     .number("cubin", function.first)
                     .text("function", function.second)
                     .numbers("rows", rows));
  }
  Totals totals = std::exchange(totals_, {});
  if (!totals.taken && !totals.overflows && !totals.unread) return;
  spool_.write(Record("sampled")
                   .number("sampler", id_)
                   .number("taken", totals.taken)
                   .number("dropped", totals.dropped)
                   .number("elsewhere", totals.elsewhere)
                   .number("overflows", totals.overflows + (totals.unread > 0)));
}

void Sampler::stop() {
  pause();
  CUptiResult result = disable();
  add(held_->data());
  totals_.unread = held_->data().remainingNumPcs;
  totals_.overflows += result == CUPTI_ERROR_OUT_OF_MEMORY;
  flush();
  if (result != CUPTI_ERROR_OUT_OF_MEMORY) check_cupti(result, "cuptiPCSamplingDisable");
}

}  // namespace ikp

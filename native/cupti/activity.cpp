#include "cupti/activity.h"

#include <algorithm>
#include <cstdlib>

#include "common/lifetime.h"
#include "cupti/library.h"

namespace ikp {
namespace {

// Times come in only as buffers fill, and each buffer costs the program some. So they begin small, at about 600
// launches, and grow to a part of all before them, which is what a killed program loses.
constexpr size_t kSmallestBuffer = 128 << 10, kLargestBuffer = 1 << 20, kPartOfEarlier = 16;
constexpr CUpti_ActivityKind kTransfers[] = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                             CUPTI_ACTIVITY_KIND_MEMSET};

// CUDA 12.5's records. Later ones begin with the same fields.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using MemsetRecord = CUpti_ActivityMemset4;

// CUPTI's callbacks take no argument of ours.
std::atomic<Activity*> the_activity{nullptr};

template <typename Activity>
Work work_of(const Activity& record) {
  return {{record.start, record.end}, record.deviceId, record.streamId};
}

Operation operation_of(const CopyRecord& copy) {
  auto is_host = [](uint8_t kind) {
    return kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
  };
  if (copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP) return Operation::peer_to_peer;
  if (is_host(copy.srcKind)) return is_host(copy.dstKind) ? Operation::host_to_host : Operation::host_to_device;
  return is_host(copy.dstKind) ? Operation::device_to_host : Operation::device_to_device;
}

void enter(Ledger::Entries& entries, const CUpti_Activity* record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || record->kind == CUPTI_ACTIVITY_KIND_KERNEL) {
    const auto& kernel = as<KernelRecord>(record);
    const Shape shape{{uint32_t(kernel.gridX), uint32_t(kernel.gridY), uint32_t(kernel.gridZ)},
                      {uint32_t(kernel.blockX), uint32_t(kernel.blockY), uint32_t(kernel.blockZ)},
                      uint32_t(kernel.dynamicSharedMemory)};
    Work work = work_of(kernel);
    work.is_serial = record->kind == CUPTI_ACTIVITY_KIND_KERNEL;
    entries.kernel(kernel.correlationId, work, kernel.name, shape);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto& copy = as<CopyRecord>(record);
    const bool pageable =
        copy.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || copy.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    entries.transfer(work_of(copy), operation_of(copy), pageable, copy.bytes);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    const auto& copy = as<PeerCopyRecord>(record);
    entries.transfer(work_of(copy), Operation::peer_to_peer, false, copy.bytes);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const auto& set = as<MemsetRecord>(record);
    entries.transfer(work_of(set), Operation::memset, false, set.bytes);
  }
}

}  // namespace

// From malloc, since a program that registers callbacks of its own is handed this buffer, and frees it.
void Activity::give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  Activity& self = *the_activity;
  *size = std::clamp(self.given_bytes_ / kPartOfEarlier, kSmallestBuffer, kLargestBuffer);
  *buffer = is_forked_child() ? nullptr : static_cast<uint8_t*>(std::malloc(*size));
  *most_records = 0;
  if (!*buffer) return void(*size = 0);
  self.given_bytes_ += *size;
  attempt(self.spool_, "times", [&] {
    std::lock_guard lock(self.mutex_);
    self.given_.insert(*buffer);
  });
}

// CUPTI asks that this return quickly, so a large buffer is left for `read_filled`.
void Activity::take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t size, size_t filled) {
  if (is_forked_child()) return;
  Activity& self = *the_activity;
  Inside inside;
  attempt(self.spool_, "times", [&] {
    std::unique_lock lock(self.mutex_);
    Filled own{{self.given_.erase(buffer) ? buffer : nullptr, std::free}, filled};
    if (own.buffer && size > kSmallestBuffer) return self.filled_.push_back(std::move(own));
    lock.unlock();
    self.read(buffer, filled);
  });
}

void Activity::read_filled() {
  if (cupti_shut_down) return;  // The records point into its memory.
  attempt(spool_, "times", [this] {
    std::lock_guard reading(reading_mutex_);
    std::unique_lock lock(mutex_);
    const std::vector<Filled> all = std::exchange(filled_, {});
    lock.unlock();
    for (const Filled& each : all) read(each.buffer.get(), each.bytes);
  });
}

void Activity::read(uint8_t* buffer, size_t filled) {
  if (!filled) return;
  // All are found first: CUPTI is not called under the ledger's lock.
  std::vector<const CUpti_Activity*> records;
  CUpti_Activity* record = nullptr;
  while (IKP_CUPTI_FUNCTION(cuptiActivityGetNextRecord)(buffer, filled, &record) == CUPTI_SUCCESS)
    records.push_back(record);
  Ledger::Entries entries(ledger_);
  for (const CUpti_Activity* each : records) enter(entries, each);
}

void Activity::register_callbacks() {
  the_activity = this;
  IKP_CUPTI(cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
}

// Copies and memsets are timed whenever kernels are.
void Activity::time_kernels(CUpti_ActivityKind kind) {
  constexpr CUpti_ActivityKind kNone = CUPTI_ACTIVITY_KIND_INVALID;
  std::lock_guard lock(profiler_mutex());
  const CUpti_ActivityKind before = kernels_;
  if (cupti_shut_down || kind == before) return;
  const bool done = attempt(spool_, "times", [&] {
    if (!registered_) {
      const CUptiResult result = IKP_CUPTI_FUNCTION(cuptiActivityRegisterTimestampCallback)(now_ns);
      if (result == CUPTI_ERROR_NOT_COMPATIBLE) throw Failure("ACTIVITY_IN_USE", "before CUDA started");
      check_cupti(result, "cuptiActivityRegisterTimestampCallback");
      register_callbacks();
      registered_ = true;
    }
    if (before != kNone) IKP_CUPTI(cuptiActivityDisable, before);
    if (kind != kNone) IKP_CUPTI(cuptiActivityEnable, kind);
    for (CUpti_ActivityKind transfer : kTransfers) {
      if (before == kNone) IKP_CUPTI(cuptiActivityEnable, transfer);
      if (kind == kNone) IKP_CUPTI(cuptiActivityDisable, transfer);
    }
  });
  kernels_ = done ? kind : kNone;
}

void Activity::enable() { time_kernels(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL); }

void Activity::disable() { time_kernels(CUPTI_ACTIVITY_KIND_INVALID); }

void Activity::serialize() {
  std::lock_guard lock(profiler_mutex());
  if (is_enabled()) time_kernels(CUPTI_ACTIVITY_KIND_KERNEL);
}

void Activity::without_serial_timing(const std::function<void()>& run) {
  std::unique_lock lock(profiler_mutex());
  if (!is_serial() || cupti_shut_down) return lock.unlock(), run();
  attempt(spool_, "times", [] { IKP_CUPTI(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_KERNEL); });
  auto restore = [this] {
    attempt(spool_, "times", [] { IKP_CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_KERNEL); });
  };
  try {
    run();
  } catch (...) {
    restore();
    throw;
  }
  restore();
}

void Activity::take_back() {
  if (registered_ && !cupti_shut_down) attempt(spool_, "times", [this] { register_callbacks(); });
}

void Activity::end_with(const std::function<void()>& finalize) {
  std::lock_guard reading(reading_mutex_);
  registered_ = false;
  finalize();
}

void Activity::collect() {
  if (!registered_ || cupti_shut_down) return;
  attempt(spool_, "times", [] {
    std::lock_guard lock(profiler_mutex());
    IKP_CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  });
  read_filled();
}

}  // namespace ikp

#include "timing/timing.h"

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <random>

#include "common/driver.h"
#include "timing/drain.h"
#include "timing/plan.h"
#include "timing/pm_link.h"
#include "timing/probe.h"

namespace ikp::timing {
namespace {

using ikp_wb::detail::TimingControl;

constexpr char kControlName[] = "ikp_wb_timing_v1";
constexpr size_t kHeaderBytes = sizeof(ikp_wb::detail::TimingLogHeader);  // All of a log that must start as zero.

// Returns the address of the module's control variable, or 0 for an ordinary build.
CUdeviceptr find_control(const Kernel& kernel) {
  CUdeviceptr address = 0;
  size_t bytes = 0;
  const CUresult result = IKP_DRIVER(cuModuleGetGlobal)(&address, &bytes, module_of(kernel.handle), kControlName);
  return result == CUDA_SUCCESS && bytes == sizeof(TimingControl) ? address : 0;
}

// The copy is ordered only with blocking streams, and the next launch may be on any.
void set_control(const Kernel& kernel, const TimingControl& control) {
  IKP_CUDA(cuMemcpyHtoD, find_control(kernel), &control, sizeof control);
  check_cuda(IKP_DRIVER(cuCtxSynchronize)(), "cuCtxSynchronize");
}

uint64_t random_key() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(0, uint64_t{1} << 53)(source);  // Exact in any JSON reader.
}

// One launch, from just before it until its events are drained.
class Session {
 public:
  Session(const Settings& settings, const Launch& launch)
      : plan_(make_plan(settings, launch.shape)), probe_(probe_timer()), logs_(plan_.buffer_bytes(), kHeaderBytes) {
    IKP_CUDA(cuMemsetD2D8, logs_.address(), plan_.log_bytes(), 0, kHeaderBytes, plan_.warps());
    if (!settings.pm_socket.empty()) pm_.emplace(settings.pm_socket, launch.kernel.device, key_);
    set_control(launch.kernel, plan_.control(logs_.address()));
    armed_ = std::chrono::steady_clock::now();
  }

  void disarm(const Kernel& kernel) {
    wall_ = std::chrono::steady_clock::now() - armed_;
    pm_.reset();
    set_control(kernel, {});
  }

  Record describe(const Launch& launch) const {
    const Shape& shape = launch.shape;
    Record record("timing");
    record.number("kernel", launch.kernel.id)
        .number("key", key_)
        .number("launch", launch.ordinal)
        .numbers("grid", {shape.grid.begin(), shape.grid.end()})
        .numbers("block", {shape.block.begin(), shape.block.end()})
        .number("capacity", plan_.capacity)
        .number("wall_ns", wall_.count())
        .number("timer_step_ns", probe_.step_ns)
        .text("host_ahead_ns", std::to_string(probe_.host_ahead_ns));
    return record;
  }

  std::string events() const { return drain(plan_, logs_); }

 private:
  const uint64_t key_ = random_key();
  const Plan plan_;
  const TimerProbe probe_;
  const DeviceBuffer logs_;
  std::optional<PmLink> pm_;
  std::chrono::steady_clock::time_point armed_;
  std::chrono::nanoseconds wall_{};
};

class Timing : public Instrument {
 public:
  explicit Timing(Spool& spool) : spool_(spool) {}

  const char* part() const override { return "timing"; }
  Route route() const override { return Route::timed; }

  // Counting patches a kernel, which ruins its times, so the two take turns. The first launch is timed in case it is
  // the only one; counting has the next; then come the warm launches, which the reader prefers.
  Demand wants(const Launch& launch) override {
    const Progress* progress = progress_of(launch.kernel);
    if (!progress || progress->warm_left == 0) return Demand::never;
    if (launch.ordinal <= settings_.skip) return Demand::later;
    return launch.ordinal == 1 || !launch.wanted_by_another ? Demand::now : Demand::later;
  }

  bool needs_every_launch() const override { return has_met_markers_; }

  void module_loaded(uint64_t, std::string_view cubin) override {
    if (memmem(cubin.data(), cubin.size(), kControlName, std::strlen(kControlName))) has_met_markers_ = true;
  }

  // A kernel that cannot be timed runs untimed, and is no reason to give up on the others.
  void begin(const Launch& launch) override {
    Progress& progress = *progress_of(launch.kernel);
    if (launch.ordinal > 1) --progress.warm_left;
    try {
      progress.session = std::make_unique<Session>(settings_, launch);
    } catch (const Failure& failure) {
      progress.warm_left = 0;
      spool_.problem(part(), Failure(failure.code(), launch.kernel.name + " was not timed: " + failure.what()));
    }
  }

  void end(const Launch& launch, bool ran) override {
    const std::unique_ptr<Session> session = std::move(progress_of(launch.kernel)->session);
    if (!session) return;
    session->disarm(launch.kernel);
    const std::string events = ran ? session->events() : "";
    // A module's kernels share its control variable, whether or not they have markers.
    if (events.empty()) return;
    Record record = session->describe(launch);
    spool_.write(record.number("wanted", settings_.launches).text("blocks", settings_.blocks), events);
  }

  void restart() override {
    const std::lock_guard lock(mutex_);
    for (auto& [kernel, progress] : progress_) progress.warm_left = settings_.launches;
  }

 private:
  struct Progress {
    std::atomic<uint64_t> warm_left;
    std::unique_ptr<Session> session;
  };

  // Returns null for an ordinary build. Only the map needs the lock: launches of one kernel are timed in turn.
  Progress* progress_of(const Kernel& kernel) {
    const std::lock_guard lock(mutex_);
    if (const auto known = progress_.find(kernel.id); known != progress_.end()) return &known->second;
    RelaxedCapture relaxed;
    if (settings_.launches == 0 || !find_control(kernel)) return nullptr;
    Progress& progress = progress_[kernel.id];
    progress.warm_left = settings_.launches;
    return &progress;
  }

  Spool& spool_;
  const Settings settings_;
  std::atomic<bool> has_met_markers_{false};
  std::mutex mutex_;
  std::map<uint64_t, Progress> progress_;
};

}  // namespace
}  // namespace ikp::timing

std::unique_ptr<ikp::Instrument> ikp::make_timing(Spool& spool) { return std::make_unique<timing::Timing>(spool); }

#include "capture/capture.h"

#include <unistd.h>

#include <mutex>
#include <optional>
#include <utility>

#include "capture/arguments.h"
#include "capture/choice.h"
#include "capture/snapshot.h"
#include "capture/variables.h"
#include "common/failure.h"
#include "common/settings.h"

namespace ikp::capture {
namespace {

class Capturer : public Instrument {
 public:
  Capturer(Spool& spool, Wishes wishes, std::function<void()> learn_times)
      : spool_(spool), wishes_(wishes), learn_times_(std::move(learn_times)), choice_(wishes) {}

  const char* part() const override { return "capture"; }

  Demand wants(const Launch& launch) override {
    std::lock_guard lock(mutex_);
    return choice_.wants(launch);
  }

  // What keeps one launch from being captured need not keep the next, so a Failure is not passed on.
  void begin(const Launch& launch) override {
    const uint64_t start_ns = now_ns();
    Turn& turn = turn_of(launch.kernel.context);
    turn.refusal.reset();
    if (!still_wants(launch)) return;
    try {
      if (!turn.hasher) turn.hasher.emplace();
      turn.snapshot.emplace(launch, variables_of(launch.module), *turn.hasher, folder_, limit_);
    } catch (const Failure& failure) {
      turn.refusal = failure;
    }
    turn.pause_ns = now_ns() - start_ns;
  }

  void end(const Launch& launch, bool ran) override {
    const uint64_t start_ns = now_ns();
    Turn& turn = turn_of(launch.kernel.context);
    if (!turn.snapshot && !turn.refusal) return;
    std::string file;
    try {
      if (turn.refusal) throw *turn.refusal;
      if (!ran) throw Failure("DID_NOT_RUN", "");
      file = turn.snapshot->finish(launch, spool_);
    } catch (const Failure& failure) {
      spool_.write(record_about("snapshot_refused", launch).text("code", failure.code()).text("detail", failure.what()));
    }
    turn.snapshot.reset();

    std::lock_guard lock(mutex_);
    choice_.took(launch, turn.pause_ns + now_ns() - start_ns, file.empty());
    if (!file.empty()) unlink(std::exchange(files_[&launch.group], file).c_str());
  }

  void module_loaded(uint64_t module, std::string_view cubin) override {
    std::vector<std::string> names = variables_in(cubin);
    std::lock_guard lock(mutex_);
    variables_[module] = std::move(names);
  }

  void context_ending(CUcontext context) override {
    std::lock_guard lock(mutex_);
    turns_.erase(context);
  }

  void restart() override {
    std::lock_guard lock(mutex_);
    for (const auto& [group, file] : std::exchange(files_, {})) unlink(file.c_str());
    choice_ = Choice(wishes_);
  }

 private:
  // One context's launches are measured one at a time.
  struct Turn {
    std::optional<PageHasher> hasher;
    std::optional<Snapshot> snapshot;
    std::optional<Failure> refusal;
    uint64_t pause_ns = 0;
  };

  // Times come in batches of hundreds of launches, and only a pause lets them be fetched sooner.
  bool still_wants(const Launch& launch) {
    if (std::lock_guard lock(mutex_); choice_.needs_no_times(launch)) return true;
    learn_times_();
    std::lock_guard lock(mutex_);
    return choice_.confirms(launch);
  }

  Turn& turn_of(CUcontext context) {
    std::lock_guard lock(mutex_);
    return turns_[context];
  }

  // A module that was loaded for the sake of a variable, as by cudaMemcpyToSymbol, has no known id. Then every name is
  // given, and the driver tells which are the module's.
  std::vector<std::string> variables_of(uint64_t module) {
    std::lock_guard lock(mutex_);
    if (module) return variables_[module];
    std::set<std::string> all;
    for (const auto& [id, names] : variables_) all.insert(names.begin(), names.end());
    return {all.begin(), all.end()};
  }

  Spool& spool_;
  const Wishes wishes_;
  const std::function<void()> learn_times_;
  const std::string folder_ = text_setting("SPOOL");
  const uint64_t limit_ = number_setting("CAPTURE_BYTES", 0);
  std::mutex mutex_;  // Never held over a driver call, which may load a module.
  Choice choice_;
  std::map<CUcontext, Turn> turns_;
  std::map<uint64_t, std::vector<std::string>> variables_;  // By module.
  std::map<const Group*, std::string> files_;
};

}  // namespace
}  // namespace ikp::capture

namespace ikp {

std::unique_ptr<Instrument> make_capturer(Spool& spool, std::function<void()> learn_times) {
  const capture::Wishes wishes{number_setting("CAPTURE", 0), number_setting("CAPTURE_LAUNCH", 0),
                               number_setting("CAPTURE_GUESSING_MS", 0) * 1'000'000};
  return wishes.kernels ? std::make_unique<capture::Capturer>(spool, wishes, std::move(learn_times)) : nullptr;
}

}  // namespace ikp

// An instrument that takes the first --launches launches of each kernel.
#pragma once

#include <map>
#include <mutex>

#include "common/instrument.h"
#include "common/settings.h"

namespace ikp {

class Counter : public Instrument {
 public:
  const char* part() const override { return "counts"; }
  Route route() const override { return Route::counted; }

  Demand wants(const Launch& launch) override {
    std::lock_guard lock(mutex_);
    return taken_[launch.kernel.id] < limit_ ? Demand::now : Demand::never;
  }

 protected:
  void took(const Launch& launch) {
    std::lock_guard lock(mutex_);
    ++taken_[launch.kernel.id];
  }

 private:
  const uint64_t limit_ = number_setting("LAUNCHES", 1);
  std::mutex mutex_;
  std::map<uint64_t, uint64_t> taken_;
};

}  // namespace ikp

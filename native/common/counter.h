// An instrument that takes --launches launches of each kernel's first shape, and of the shapes that hold its time.
#pragma once

#include "common/instrument.h"
#include "common/settings.h"

namespace ikp {

class Counter : public Instrument {
 public:
  const char* part() const override { return "counts"; }
  Route route() const override { return Route::counted; }
  Demand wants(const Launch& launch) override;
  // A kernel that -k names is counted however seldom it runs.
  bool needs_every_launch() const override { return has_selection_; }
  void restart() override;

 protected:
  void took(const Launch& launch);

 private:
  Demand wants_another_shape(const Group& group);

  const uint64_t limit_ = number_setting("LAUNCHES", 1);
  const bool has_selection_ = !text_setting("KERNEL").empty();
  std::mutex mutex_;
  std::map<uint64_t, std::vector<const Group*>> counted_;  // By kernel.
  size_t further_shapes_ = 0;
};

}  // namespace ikp

// Gives each launch to the instrument whose turn it is. No method throws.
#pragma once

#include "common/instrument.h"
#include "common/spool.h"

namespace ikp {

class Turns {
 public:
  struct Slot {
    std::unique_ptr<Instrument> instrument;
    std::atomic<bool> usable{true};
  };

  Turns(Spool& spool, Instruments instruments);

  // Whether any instrument may yet want a launch of the group.
  bool is_open(const Group& group) const;
  // Returns the first instrument that wants the launch now, or null.
  Slot* choose(Launch& launch);
  bool need_every_launch() const;
  bool begin(Slot& slot, const Launch& launch);
  void end(Slot& slot, const Launch& launch, bool ran);

  template <typename Step>
  void tell_all(Step step) {
    for (Slot& slot : slots_) attempt(spool_, slot.instrument->part(), [&] { step(*slot.instrument); });
  }

 private:
  template <typename Step>
  bool use(Slot& slot, Step step);

  Spool& spool_;
  std::vector<Slot> slots_;
};

}  // namespace ikp

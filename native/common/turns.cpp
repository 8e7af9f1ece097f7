#include "common/turns.h"

#include <algorithm>

#include "common/driver.h"

namespace ikp {

Turns::Turns(Spool& spool, Instruments instruments) : spool_(spool), slots_(instruments.size()) {
  for (size_t i = 0; i < slots_.size(); ++i) slots_[i].instrument = std::move(instruments[i]);
}

template <typename Step>
bool Turns::use(Slot& slot, Step step) {
  bool done = attempt(spool_, slot.instrument->part(), [&] { step(*slot.instrument); });
  if (!done) slot.usable = false;
  return done;
}

bool Turns::is_open(const Group& group) const {
  const uint64_t every_instrument = (uint64_t{1} << slots_.size()) - 1;
  return group.kernel.selected && (every_instrument & ~group.declined);
}

[[gnu::hot]] Turns::Slot* Turns::choose(Launch& launch) {
  if (!is_open(launch.group)) return nullptr;
  Slot* chosen = nullptr;
  for (size_t i = slots_.size(); i-- > 0;) {
    const uint32_t bit = 1u << i;
    if (launch.group.declined & bit) continue;
    Demand demand = Demand::never;
    launch.wanted_by_another = chosen;
    if (slots_[i].usable) use(slots_[i], [&](Instrument& instrument) { demand = instrument.wants(launch); });
    if (demand == Demand::never) launch.group.declined |= bit;
    if (demand == Demand::now) chosen = &slots_[i];
  }
  return chosen;
}

bool Turns::need_every_launch() const {
  auto needs = [](const Slot& slot) { return slot.usable && slot.instrument->needs_every_launch(); };
  return std::any_of(slots_.begin(), slots_.end(), needs);
}

bool Turns::begin(Slot& slot, const Launch& launch) {
  return use(slot, [&](Instrument& instrument) {
    RelaxedCapture relaxed;
    instrument.begin(launch);
  });
}

void Turns::end(Slot& slot, const Launch& launch, bool ran) {
  use(slot, [&](Instrument& instrument) {
    // What the instrument writes about the kernel is of this group.
    spool_.write(Record("measuring").number("group", launch.group.id));
    RelaxedCapture relaxed;
    instrument.end(launch, ran);
  });
}

}  // namespace ikp

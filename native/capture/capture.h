// Saves launches with their memory, for `ikp-wb capture` and `record --deep`.
#pragma once

#include <functional>

#include "common/instrument.h"
#include "common/spool.h"

namespace ikp {

// Null unless IKP_WB_CAPTURE is set. `learn_times` has the groups told how long their past launches took.
std::unique_ptr<Instrument> make_capturer(Spool& spool, std::function<void()> learn_times);

}  // namespace ikp

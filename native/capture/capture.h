// Saves launches with their memory, for `ikp-wb capture` and `record --deep`.
#pragma once

#include "common/instrument.h"
#include "common/spool.h"

namespace ikp {

// Null unless IKP_WB_CAPTURE is set.
std::unique_ptr<Instrument> make_capturer(Spool& spool);

}  // namespace ikp

// The instruments of the CUPTI collector.
#pragma once

#include "common/instrument.h"
#include "cupti/activity.h"
#include "cupti/samplers.h"

namespace ikp {

// Those that the settings ask for, the one with the first claim on a launch first.
Instruments make_instruments(Spool& spool, Samplers& samplers, Activity& activity);

}  // namespace ikp

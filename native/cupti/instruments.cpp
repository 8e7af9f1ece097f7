#include "cupti/instruments.h"

#include "capture/capture.h"
#include "common/settings.h"
#include "cupti/sass_counter.h"
#include "timing/timing.h"

namespace ikp {

Instruments make_instruments(Spool& spool, Samplers& samplers, Activity& activity) {
  Instruments instruments;
  if (auto capturer = make_capturer(spool, [&activity] { activity.collect(); }))
    instruments.push_back(std::move(capturer));
  instruments.push_back(make_timing(spool));
  if (number_setting("LAUNCHES", 1)) instruments.push_back(std::make_unique<SassCounter>(spool, samplers, activity));
  return instruments;
}

}  // namespace ikp

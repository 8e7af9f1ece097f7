#include "cupti/instruments.h"

#include "common/settings.h"
#include "cupti/sass_counter.h"
#include "timing/timing.h"

namespace ikp {

Instruments make_instruments(Spool& spool, Samplers& samplers) {
  Instruments instruments;
  instruments.push_back(make_timing(spool));
  if (number_setting("LAUNCHES", 1)) instruments.push_back(std::make_unique<SassCounter>(spool, samplers));
  return instruments;
}

}  // namespace ikp

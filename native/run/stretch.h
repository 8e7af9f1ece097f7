// The last single events of a run.
#pragma once

#include <deque>

#include "common/kernel.h"
#include "common/spool.h"

namespace ikp {

// As the spool holds it; workbench/recording/stretch.py reads it.
struct Event {
  enum Kind : uint16_t { launch, transfer, range };

  uint64_t start_ns, end_ns;
  uint64_t kernel;
  uint64_t amount;  // A launch's ordinal, or a transfer's bytes.
  Kind kind;
  uint16_t how;  // A launch's route, or a transfer's operation.
  uint32_t device;
  uint32_t stream;  // For a range, the thread.
  uint32_t path;    // Of NVTX ranges.
  Dim3 grid, block;
};
static_assert(sizeof(Event) == 72);

class Stretch {
 public:
  void add(const Event& event);
  // `operations` names the transfers' kinds.
  void write(Spool& spool, const std::vector<std::string>& operations) const;

 private:
  std::deque<Event> last_;
  std::vector<Event> timed_;  // They are few, and their regions are shown inside them, so they are all kept.
  uint64_t left_out_ = 0;
};

}  // namespace ikp

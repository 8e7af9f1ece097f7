// What keeps a collector from running where it must not, and when it writes.
#pragma once

#include "common/ticker.h"

namespace ikp {

// The child of a fork inherits the spool, held locks and the exit handlers, but neither our threads nor a usable
// driver, so there the collector does nothing. A child that is forked before `watch_for_fork` is a process like any.
void watch_for_fork();
bool is_forked_child();

// Marks this thread as inside the collector, whose own driver calls come back as callbacks. It also keeps the
// program's errno.
class Inside {
 public:
  Inside();
  Inside(const Inside&) = delete;
  ~Inside();
  bool is_nested() const { return nested_; }

 private:
  bool nested_;
  int errno_;
};

// Says when to write what has been summed in memory. The gaps grow with the run, to a sixteenth of it and at most a
// minute: a kill loses no more than that, and a long run's spool stays small.
class FlushSchedule {
 public:
  bool is_due();

 private:
  Clock::time_point start_ = Clock::now(), last_ = start_;
};

}  // namespace ikp

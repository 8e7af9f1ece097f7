// What the driver calls in the library that CUDA_INJECTION64_PATH names, from inside cuInit; and what a Python program
// calls that records parts of itself (workbench/record/live.py).
#include <cstdio>
#include <cstdlib>

#include "common/ranges.h"
#include "cupti/collector.h"

#define IKP_EXPORTED extern "C" __attribute__((visibility("default")))

namespace {

// Never deleted: other threads may be inside a callback while the process exits.
ikp::Collector* collector = nullptr;

// Handlers run in reverse order, so asking again later moves this ahead of CUPTI's own teardown.
void finish_at_exit() {
  std::atexit([] { collector->finish(); });
}

}  // namespace

IKP_EXPORTED int InitializeInjection() {
  if (collector) return 1;
  try {
    collector = new ikp::Collector(ikp::text_setting("SPOOL"), finish_at_exit);
    ikp::watch_for_fork();
    finish_at_exit();
    ikp::ranges().on_change([] { collector->range_changed(); });
    collector->subscribe();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ikp-wb: this process is not recorded: %s\n", error.what());
  }
  return 1;  // Whatever happened, the program runs.
}

IKP_EXPORTED int ikp_wb_start() { return collector && collector->start(); }

IKP_EXPORTED int ikp_wb_stop() { return collector && collector->stop(); }

// The program's NVTX ranges. They can begin before CUDA does, so there is one set of them for the process.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <string_view>

#include "common/durations.h"
#include "common/settings.h"

namespace ikp {

// A path is a range's name under the path that was open when it began. Paths are numbered; 0 is no range.
class Ranges {
 public:
  struct Event {
    uint64_t start_ns, end_ns;
    uint32_t path, thread;
  };

  // Ranges that nest, on one thread and in one domain. These return the range's depth, or -1.
  int push(const void* domain, std::string_view name);
  int pop(const void* domain);
  // Ranges that any thread may end.
  uint64_t start(std::string_view name);
  void end(uint64_t id);

  // The path that this thread's launches are in.
  uint32_t current() const;
  // Whether the range that --range names is open, on any thread.
  bool is_in_chosen() const { return open_chosen_ > 0; }
  // Has the listener called when the next range opens. Returns false if one is open now.
  bool tell_of_next();
  // Set once. It is called under no lock, for that and when `is_in_chosen` may have changed.
  void on_change(void (*listener)()) { listener_ = listener; }

  void set_observing(bool observing) { observing_ = observing; }
  // Writes the paths and the times that are new.
  void write(Spool& spool);
  std::vector<Event> last_events() const;
  void restart();

 private:
  struct Open {
    const void* domain;
    uint32_t path;
    bool is_chosen;
    uint64_t start_ns;
  };
  struct Path {
    uint32_t parent;
    std::string name;
    std::map<std::string, uint32_t, std::less<>> children{};
  };

  Open open(const void* domain, uint32_t parent, std::string_view name);
  void close(const Open& range);
  uint32_t path_of(uint32_t parent, std::string_view name);
  void count_chosen(int change);
  void note_outer_path(const std::vector<Open>& own);
  void sum_events();

  static std::vector<Open>& stack();  // This thread's.

  const std::string chosen_ = text_setting("RANGE");
  std::atomic<int> open_{0}, open_chosen_{0};
  std::atomic<void (*)()> listener_{nullptr};
  std::atomic<bool> observing_{false}, tells_of_next_{false};
  std::atomic<uint32_t> latest_started_{0}, outer_path_{0};

  mutable std::mutex mutex_;
  std::deque<Path> paths_{{0, ""}};
  size_t written_paths_ = 1;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Open> started_;
  std::map<uint32_t, Durations> durations_;
  std::deque<Event> events_;
  size_t unsummed_ = 0;  // So many of the last events are not in `durations_` yet.
};

Ranges& ranges();

}  // namespace ikp

// Sums the GPU's time. A launch leaves a ticket; its times come later, on another thread, with the ticket's number.
#pragma once

#include <unordered_map>

#include "common/kernels.h"
#include "common/observer.h"
#include "run/busy.h"
#include "run/coverage.h"
#include "run/stacks.h"
#include "run/stretch.h"

namespace ikp {

struct Ticket {
  uint32_t number;
  Observed launch;  // With neither a group nor a graph, it takes back the ticket of this number.
  uint32_t path;    // Of NVTX ranges.
  StackSample stack;
};

// Where and when some work ran.
struct Work {
  Interval time;  // All zero if it had not ended.
  uint32_t device, stream;
  bool is_serial = false;  // A kernel that was timed by itself, which reads a little longer.
};

enum class Operation { host_to_device, device_to_host, device_to_device, peer_to_peer, host_to_host, memset };

// Safe from any thread.
class Ledger {
 public:
  Ledger(Spool& spool, Kernels& kernels) : spool_(spool), kernels_(kernels) {}

  // This alone is on the path of a launch, and never waits for the summing.
  void issue(Ticket ticket);
  void set_observing(bool observing);
  // From now on, a kernel's time that has no ticket is of a launch in this context that was not followed.
  void tally_unfollowed(CUcontext context) { skimmed_context_ = context; }
  // These nest.
  void begin_blind();
  void end_blind();

  // A batch of times is added through one of these.
  class Entries {
   public:
    explicit Entries(Ledger& ledger);
    ~Entries() { ledger_.has_enough_samples_ = ledger_.coverage_.suffices(); }
    void kernel(uint32_t ticket, const Work& work, const char* name, const Shape& shape);
    void transfer(const Work& work, Operation operation, bool pageable, uint64_t bytes);

   private:
    Ledger& ledger_;
    std::lock_guard<std::mutex> lock_;
  };

  uint64_t measured_ns() const { return measured_ns_; }
  uint64_t untimed_launches() const { return untimed_launches_; }
  bool has_enough_samples() const { return has_enough_samples_; }
  // Writes the sums since the last call.
  void write_sums();
  // For when all times have come in: the tickets that are left are lost.
  void write_events();
  void restart();

 private:
  struct Held {
    Ticket ticket;
    size_t awaited;     // Times that are still to come.
    int next_node = 0;  // Of a graph. Its times mostly come in order.
  };
  struct Share {
    uint64_t sampled = 0, launches = 0, ns = 0;
  };
  struct GroupSums {
    Durations plain, serial, slowed;
    std::map<uint32_t, Share> paths, stacks;
  };
  struct TransferSums {
    Durations durations;
    uint64_t bytes = 0;
  };
  using Tickets = std::unordered_map<uint32_t, Held>;

  void take_in_tickets();
  void expire(Tickets& tickets);
  Held* held(uint32_t number);
  Group* group_in_graph(Held& held, const Work& work, const char* name, const Shape& shape);
  Group& unlisted(CUcontext context, const Work& work, const char* name, const Shape& shape);
  bool may_be_skimmed(uint32_t number) const;
  void add_unfollowed(const Work& work, const char* name, const Shape& shape);
  uint64_t ordinal_of(const Observed& launch, const Kernel& kernel);
  void add_launch(const Ticket& ticket, Group& group, const Work& work, const Shape& shape);
  void add_work(const Work& work);

  Spool& spool_;
  Kernels& kernels_;
  std::atomic<uint64_t> measured_ns_{0};
  std::atomic<bool> observing_{false}, has_enough_samples_{false};
  std::atomic<CUcontext> skimmed_context_{nullptr};

  std::mutex inbox_mutex_;
  std::vector<Ticket> inbox_;
  std::atomic<uint64_t> untimed_launches_{0};

  std::mutex mutex_;
  std::vector<Ticket> arrived_;  // It takes turns as the inbox, so that a launch need not allocate.
  Tickets newer_, older_;
  CUcontext conditional_context_ = nullptr;  // Of the last graph that had a conditional node.
  uint32_t first_graph_ = UINT32_MAX;        // The number of its ticket.
  uint64_t lost_ = 0, skimmed_ = 0;
  bool has_skimmed_ = false;
  std::unordered_map<const Kernel*, uint64_t> last_ordinals_;
  Coverage coverage_;
  BlindTimes blind_;
  std::map<uint32_t, BusyTime> devices_;
  std::unordered_map<Group*, GroupSums> groups_;
  std::map<std::tuple<uint32_t, Operation, bool>, TransferSums> transfers_;
  Stretch stretch_;
};

}  // namespace ikp

#include "run/ledger.h"

#include <utility>

#include "common/ticker.h"

namespace ikp {
namespace {

// A ticket is given up once this many newer ones, or at most twice as many, wait too.
constexpr size_t kMostTickets = 1 << 16;
constexpr size_t kMostBlindTimes = 1 << 14;

std::vector<std::string> operation_names() {
  return {"host to device", "device to host", "device to device", "peer to peer", "host to host", "memset"};
}

bool has_ended(const Work& work) { return work.time.start_ns && work.time.end_ns >= work.time.start_ns; }

// The GPU decides how many kernels such a graph runs.
bool is_open_ended(const Observed& launch) { return launch.graph && launch.graph->has_conditions; }

// The GPU's clock is only fitted to the host's, so an edge of some work may stray over that of a pause.
uint64_t middle_ns(const Work& work) { return work.time.start_ns + (work.time.end_ns - work.time.start_ns) / 2; }

}  // namespace

[[gnu::hot]] void Ledger::issue(Ticket ticket) {
  std::lock_guard lock(inbox_mutex_);
  untimed_launches_ += ticket.launch.weight;
  inbox_.push_back(std::move(ticket));
  __builtin_prefetch(inbox_.data() + std::min(inbox_.size() + 1, inbox_.capacity()), 1);  // Another core had it last.
}

void Ledger::set_observing(bool observing) {
  if (observing_.exchange(observing) != observing) observing ? end_blind() : begin_blind();
}

void Ledger::begin_blind() {
  std::lock_guard lock(mutex_);
  blind_.begin(now_ns());
  if (blind_.size() < kMostBlindTimes) return;
  uint64_t settled_ns = 0;
  for (auto& [device, busy] : devices_) {
    busy.settle(blind_);
    settled_ns = std::max(settled_ns, busy.settled_until_ns());
  }
  blind_.forget_before(settled_ns);
}

void Ledger::end_blind() {
  std::lock_guard lock(mutex_);
  blind_.end(now_ns());
}

void Ledger::expire(Tickets& tickets) {
  for (const auto& [number, held] : tickets) lost_ += held.awaited;
  tickets.clear();
}

void Ledger::take_in_tickets() {
  arrived_.clear();
  {
    std::lock_guard lock(inbox_mutex_);
    arrived_.swap(inbox_);
  }
  for (Ticket& ticket : arrived_) {
    const uint32_t number = ticket.number;
    const Observed& launch = ticket.launch;
    if (!launch.group && !launch.graph) {
      newer_.erase(number);
      continue;
    }
    if (newer_.size() == kMostTickets) {
      expire(older_);
      older_.swap(newer_);
    }
    if (launch.graph) first_graph_ = std::min(first_graph_, number);
    if (is_open_ended(launch)) conditional_context_ = launch.graph->context;
    const size_t awaited = launch.graph ? launch.graph->nodes.size() : 1;
    if (awaited || is_open_ended(launch)) newer_[number] = {std::move(ticket), awaited};
  }
}

Ledger::Held* Ledger::held(uint32_t number) {
  for (Tickets* tickets : {&newer_, &older_})
    if (auto found = tickets->find(number); found != tickets->end()) return &found->second;
  return nullptr;
}

Group* Ledger::group_in_graph(Held& held, const Work& work, const char* name, const Shape& shape) {
  const GraphKernels& graph = *held.ticket.launch.graph;
  if (const int node = graph.find(name, shape, held.next_node); node >= 0) {
    held.next_node = node + 1;
    held.awaited -= held.awaited > 0;
    return graph.nodes[node];
  }
  return &unlisted(graph.context, work, name, shape);  // The GPU has changed its node.
}

Group& Ledger::unlisted(CUcontext context, const Work& work, const char* name, const Shape& shape) {
  Group& group = kernels_.group(kernels_.named(name, context, work.device), shape);
  group.launched(Route::graph);
  return group;
}

// No launch is skimmed once there is a graph, in which the driver may run kernels of its own for a copy or a memset.
bool Ledger::may_be_skimmed(uint32_t number) const { return skimmed_context_ && number && number < first_graph_; }

void Ledger::add_unfollowed(const Work& work, const char* name, const Shape& shape) {
  Group& group = kernels_.group(kernels_.first_named(name, skimmed_context_, work.device), shape);
  group.launched(Route::direct);
  ++skimmed_, has_skimmed_ = true;
  add_launch({0, {&group, nullptr, Route::direct, 0, 0}, 0, {}}, group, work, shape);
}

// A ticket's own ordinal leaves out the launches that were skimmed and whose times had not come in.
uint64_t Ledger::ordinal_of(const Observed& launch, const Kernel& kernel) {
  uint64_t& last = last_ordinals_[&kernel];
  ++last;
  if (launch.route == Route::graph) return 0;
  if (has_skimmed_) return last;
  last = std::max(last, launch.ordinal);
  return launch.ordinal;
}

void Ledger::add_work(const Work& work) { devices_[work.device].add(work.time, blind_); }

void Ledger::add_launch(const Ticket& ticket, Group& group, const Work& work, const Shape& shape) {
  const Route route = ticket.launch.route;
  const auto [start_ns, end_ns] = work.time;
  const Shape& shown = group.mixed ? shape : group.shape;
  const uint64_t ordinal = ordinal_of(ticket.launch, group.kernel);
  stretch_.add({start_ns, end_ns, group.kernel.id, ordinal, Event::launch, uint16_t(route), work.device,
                work.stream, ticket.path, shown.grid, shown.block});
  const uint64_t ns = end_ns - start_ns;
  GroupSums& sums = groups_[&group];
  if (route == Route::counted || route == Route::timed) return sums.slowed.add(ns);

  (work.is_serial ? sums.serial : sums.plain).add(ns);
  group.measured(ns);
  if (!work.is_serial) coverage_.add(group.kernel, ns, kernels_.are_sampled());
  measured_ns_ += ns;
  add_work(work);
  auto add_to = [ns](Share& share, uint64_t weight) {
    share = {share.sampled + 1, share.launches + weight, share.ns + weight * ns};
  };
  if (ticket.path) add_to(sums.paths[ticket.path], 1);
  if (ticket.stack.id) add_to(sums.stacks[ticket.stack.id], ticket.stack.weight);
}

Ledger::Entries::Entries(Ledger& ledger) : ledger_(ledger), lock_(ledger.mutex_) {
  ledger_.untimed_launches_ = 0;
  ledger_.take_in_tickets();
}

void Ledger::Entries::kernel(uint32_t ticket, const Work& work, const char* name, const Shape& shape) {
  if (!has_ended(work) || !name) return;
  Held* held = ledger_.held(ticket);
  const Observed* launch = held ? &held->ticket.launch : nullptr;
  if (launch && launch->graph) {
    ledger_.add_launch(held->ticket, *ledger_.group_in_graph(*held, work, name, shape), work, shape);
    if (held->awaited || is_open_ended(*launch)) return;
  } else if (launch && launch->group->kernel.name == name) {
    ledger_.add_launch(held->ticket, *launch->group, work, shape);
  } else {
    if (ledger_.blind_.holds(middle_ns(work))) return;
    if (!held && ledger_.may_be_skimmed(ticket)) return ledger_.add_unfollowed(work, name, shape);
    // CUPTI 13.0 gives the body of a conditional node no number. All else here was launched by the driver or a kernel.
    if (ticket || !ledger_.conditional_context_) return ledger_.add_work(work);
    Group& group = ledger_.unlisted(ledger_.conditional_context_, work, name, shape);
    ledger_.add_launch({0, {&group, nullptr, Route::graph, 0, 0}, 0, {}}, group, work, shape);
    return;
  }
  if (!ledger_.newer_.erase(ticket)) ledger_.older_.erase(ticket);
}

void Ledger::Entries::transfer(const Work& work, Operation operation, bool pageable, uint64_t bytes) {
  const auto [start_ns, end_ns] = work.time;
  // One that began before a pause is the program's, since not every pause waits for the GPU.
  if (!has_ended(work) || (ledger_.blind_.holds(start_ns) && ledger_.blind_.holds(middle_ns(work)))) return;
  TransferSums& sums = ledger_.transfers_[{work.device, operation, pageable}];
  sums.durations.add(end_ns - start_ns);
  sums.bytes += bytes;
  ledger_.add_work(work);
  ledger_.stretch_.add(
      {start_ns, end_ns, 0, bytes, Event::transfer, uint16_t(operation), work.device, work.stream, 0, {}, {}});
}

void Ledger::write_sums() {
  std::lock_guard lock(mutex_);
  take_in_tickets();  // So that they expire even if no times come.
  auto rows_of = [](const std::map<uint32_t, Share>& shares) {
    std::vector<uint64_t> rows;
    for (const auto& [id, share] : shares) rows.insert(rows.end(), {id, share.sampled, share.launches, share.ns});
    return rows;
  };
  for (const auto& [group, sums] : std::exchange(groups_, {})) {
    const uint64_t id = group->id;
    auto write = [&](const char* kind, const Durations& durations) {
      if (!durations.empty()) spool_.write(durations.describe(Record(kind).number("group", id)));
    };
    write("durations", sums.plain), write("serial", sums.serial), write("slowed", sums.slowed);
    if (sums.paths.empty() && sums.stacks.empty()) continue;
    spool_.write(Record("shares")
                     .number("group", id)
                     .numbers("ranges", rows_of(sums.paths))
                     .numbers("stacks", rows_of(sums.stacks)));
  }
  for (const auto& [kind, sums] : std::exchange(transfers_, {})) {
    const auto [device, operation, pageable] = kind;
    spool_.write(sums.durations.describe(Record("transfers")
                                             .number("device", device)
                                             .text("operation", operation_names()[size_t(operation)])
                                             .flag("pageable", pageable)
                                             .number("bytes", sums.bytes)));
  }
  for (auto& [device, busy] : devices_) {
    const BusyTime::Sums sums = busy.sums(blind_);
    spool_.write(sums.gaps.describe(Record("busy").number("device", device).number("busy_ns", sums.busy_ns)));
  }
  if (skimmed_) spool_.write(Record("skimmed").number("count", std::exchange(skimmed_, 0)));
  if (lost_) spool_.write(Record("lost").number("count", std::exchange(lost_, 0)));
}

void Ledger::write_events() {
  std::lock_guard lock(mutex_);
  take_in_tickets();
  expire(newer_);
  expire(older_);
  spool_.write(Record("lost").number("count", std::exchange(lost_, 0)));
  stretch_.write(spool_, operation_names());
}

void Ledger::restart() {
  std::lock_guard lock(mutex_);
  take_in_tickets();
  newer_.clear();
  older_.clear();
  lost_ = skimmed_ = measured_ns_ = 0;
  skimmed_context_ = nullptr;
  has_skimmed_ = has_enough_samples_ = false;
  coverage_ = {};
  last_ordinals_.clear();
  blind_ = {};
  devices_.clear();
  groups_.clear();
  transfers_.clear();
  stretch_ = {};
}

}  // namespace ikp

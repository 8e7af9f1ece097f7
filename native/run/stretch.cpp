#include "run/stretch.h"

#include "common/ranges.h"

namespace ikp {
namespace {

constexpr size_t kMostEvents = 20'000;

}  // namespace

void Stretch::add(const Event& event) {
  if (event.kind == Event::launch && Route(event.how) == Route::timed) return timed_.push_back(event);
  last_.push_back(event);
  if (last_.size() <= kMostEvents) return;
  last_.pop_front();
  ++left_out_;
}

void Stretch::write(Spool& spool, const std::vector<std::string>& operations) const {
  std::vector<Event> events = timed_;
  events.insert(events.end(), last_.begin(), last_.end());
  const uint64_t from_ns = left_out_ ? last_.front().start_ns : 0;
  for (const Ranges::Event& range : ranges().last_events())
    if (range.end_ns >= from_ns)
      events.push_back({range.start_ns, range.end_ns, 0, 0, Event::range, 0, 0, range.thread, range.path, {}, {}});
  spool.write(Record("stretch")
                  .number("left_out", left_out_)
                  .texts("routes", {kRouteNames.begin(), kRouteNames.end()})
                  .texts("operations", operations),
              {reinterpret_cast<const char*>(events.data()), events.size() * sizeof(Event)});
}

}  // namespace ikp

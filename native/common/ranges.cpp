#include "common/ranges.h"

#include <pthread.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "common/process.h"
#include "common/ticker.h"

namespace ikp {
namespace {

// Names such as "step 1234" never end, and neither do the ranges of a program that forgets to close them.
constexpr size_t kMostNamesInAPath = 64, kMostPaths = 4096, kLongestName = 200, kMostOpen = 1024;
constexpr size_t kMostRangeEvents = 8192, kSummedAtOnce = 1024;

std::string without_numbers(std::string_view name) {
  std::string plain;
  for (unsigned char letter : name) {
    if (!std::isdigit(letter)) {
      plain += letter;
    } else if (plain.empty() || plain.back() != '#') {
      plain += '#';
    }
  }
  return plain;
}

}  // namespace

// Not a thread_local vector, which `exit` destroys before the program's exit handlers push their own ranges.
[[gnu::hot]] std::vector<Ranges::Open>& Ranges::stack() {
  using Stack = std::vector<Open>;
  static const pthread_key_t key = [] {
    pthread_key_t made;
    pthread_key_create(&made, [](void* stack) { delete static_cast<Stack*>(stack); });
    return made;
  }();
  auto* own = static_cast<Stack*>(pthread_getspecific(key));
  if (!own) pthread_setspecific(key, own = new Stack);
  return *own;
}

[[gnu::hot]] Ranges& ranges() {
  static auto* all = new Ranges;  // Never destroyed: exit handlers use it.
  return *all;
}

uint32_t Ranges::path_of(uint32_t parent, std::string_view name) {
  std::lock_guard lock(mutex_);
  auto& children = paths_[parent].children;
  name = name.substr(0, kLongestName);
  if (auto found = children.find(name); found != children.end()) return found->second;
  const std::string kept = children.size() < kMostNamesInAPath ? std::string(name) : without_numbers(name);
  if (auto found = children.find(kept); found != children.end()) return found->second;
  if (paths_.size() >= kMostPaths) return parent;
  paths_.push_back({parent, kept});
  return children[kept] = paths_.size() - 1;
}

void Ranges::count_chosen(int change) {
  const int before = open_chosen_.fetch_add(change);
  auto* listener = listener_.load();
  if (listener && (before == 0 || before + change == 0)) listener();
}

bool Ranges::tell_of_next() {
  tells_of_next_ = true;  // First, so that a range that opens meanwhile is either told of or seen below.
  if (open_ == 0) return true;
  tells_of_next_ = false;
  return false;
}

Ranges::Open Ranges::open(const void* domain, uint32_t parent, std::string_view name) {
  const bool is_chosen = !chosen_.empty() && name == chosen_;
  if (is_chosen) count_chosen(1);
  ++open_;
  if (tells_of_next_ && tells_of_next_.exchange(false)) listener_.load()();
  return {domain, path_of(parent, name), is_chosen, now_ns()};
}

// Many at a time, since one by itself would find the sums out of the cache.
void Ranges::sum_events() {
  for (auto event = events_.end() - std::exchange(unsummed_, 0); event != events_.end(); ++event)
    durations_[event->path].add(event->end_ns - event->start_ns);
}

void Ranges::close(const Open& range) {
  if (observing_ && range.path) {
    const uint64_t end_ns = std::max(now_ns(), range.start_ns);
    std::lock_guard lock(mutex_);
    if (events_.size() == kMostRangeEvents) events_.pop_front();
    events_.push_back({range.start_ns, end_ns, range.path, thread_id()});
    if (++unsummed_ == kSummedAtOnce) sum_events();
  }
  --open_;
  if (range.is_chosen) count_chosen(-1);
}

[[gnu::hot]] uint32_t Ranges::current() const {
  if (const std::vector<Open>& own = stack(); !own.empty()) return own.back().path;
  // These run the backward pass for a thread that waits for them.
  const uint32_t inherited = is_autograd_thread() ? outer_path_.load() : 0;
  return inherited ? inherited : latest_started_.load();
}

void Ranges::note_outer_path(const std::vector<Open>& own) {
  if (!is_autograd_thread()) outer_path_ = own.empty() ? 0 : own.back().path;
}

int Ranges::push(const void* domain, std::string_view name) {
  std::vector<Open>& own = stack();
  if (own.size() == kMostOpen) own.erase(own.begin());
  own.push_back(open(domain, current(), name));
  note_outer_path(own);
  return own.size() - 1;
}

int Ranges::pop(const void* domain) {
  std::vector<Open>& own = stack();
  auto top = std::find_if(own.rbegin(), own.rend(), [&](const Open& each) { return each.domain == domain; });
  if (top == own.rend()) return -1;
  const Open range = *top;
  own.erase(std::next(top).base());
  note_outer_path(own);
  close(range);
  return own.size();
}

uint64_t Ranges::start(std::string_view name) {
  const Open range = open(nullptr, 0, name);
  std::lock_guard lock(mutex_);
  if (started_.size() == kMostOpen) started_.erase(started_.begin());
  started_[++last_id_] = range;
  latest_started_ = range.path;
  return last_id_;
}

void Ranges::end(uint64_t id) {
  std::unique_lock lock(mutex_);
  auto ended = started_.extract(id);
  latest_started_ = started_.empty() ? 0 : started_.rbegin()->second.path;
  lock.unlock();
  if (ended) close(ended.mapped());
}

void Ranges::write(Spool& spool) {
  std::vector<Record> records;
  {
    std::lock_guard lock(mutex_);
    for (; written_paths_ < paths_.size(); ++written_paths_) {
      const Path& path = paths_[written_paths_];
      records.push_back(
          Record("range").number("id", written_paths_).number("parent", path.parent).text("name", path.name));
    }
    sum_events();
    for (const auto& [path, durations] : std::exchange(durations_, {}))
      records.push_back(durations.describe(Record("range_durations").number("range", path)));
  }
  for (Record& record : records) spool.write(std::move(record));
}

std::vector<Ranges::Event> Ranges::last_events() const {
  std::lock_guard lock(mutex_);
  return {events_.begin(), events_.end()};
}

void Ranges::restart() {
  std::lock_guard lock(mutex_);
  durations_.clear();
  events_.clear();
  unsummed_ = 0;
}

}  // namespace ikp

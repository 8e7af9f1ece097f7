// The collector's tracker, scope and ledger on the fake driver: `scenarios FOLDER NAME` writes a spool there.
// A kernel lasts 100 ns for each of its blocks.
// One that is named `biased` reads 1.6 us longer when it is timed by itself.
#include <cstdio>
#include <cstdlib>
#include <random>

#include "common/counter.h"
#include "common/launch_reports.h"
#include "common/lifetime.h"
#include "common/process.h"
#include "common/ranges.h"
#include "common/scope.h"
#include "driver.h"
#include "run/ledger.h"

#define REQUIRE(condition) \
  if (!(condition)) std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::abort();

using namespace ikp;
using namespace std::chrono_literals;

namespace {

std::atomic<uint32_t> counting_thread{0}, calls{0};
std::atomic<bool> serial{false}, is_resting{false}, follows_launches{true}, gives_times{true};
std::atomic<bool> is_stalled_in_a_launch{false};
std::atomic<Clock::time_point> idle_at;
std::atomic<uint64_t> unfollowed{0}, counts{0}, samplers_ended{0}, detaches{0};
std::atomic<bool> is_sampling{true}, lacks_samples{false};
std::atomic<uint64_t> unsampled{0}, slowdown{1};
thread_local uint32_t correlation;
thread_local bool is_followed;  // This thread's last launch.
LaunchReports reports([](bool on) { follows_launches = on; });
thread_local void (*within_next_launch)();
thread_local std::string ran_here;  // The first letter of each kernel that this thread has run.

class FakeCounter : public Counter {
  void begin(const Launch&) override {
    REQUIRE(counting_thread.exchange(thread_id()) == 0 && is_sampling);
    serial = true;
    std::this_thread::sleep_for(100us);  // Time for another thread to slip in, if it can.
  }
  void end(const Launch& launch, bool ran) override {
    if (ran) took(launch), ++counts;
    counting_thread = 0;
  }
};

Instruments one_counter() {
  Instruments instruments;
  instruments.push_back(std::make_unique<FakeCounter>());
  return instruments;
}

struct FakeCollector : Observer {
  explicit FakeCollector(const char* folder) : spool(folder) {
    spool.write(process_record("fake"));
    if (number_setting("SAMPLER", 0)) announce_sampler();
    reports.want(true);
    scope.begin();
  }

  void announce_sampler() {
    Record sampler("sampler");
    sampler.number("id", 1).number("device", 0).number("context", reinterpret_cast<uintptr_t>(fake::context()));
    spool.write(sampler.number("period_cycles", 2048).numbers("reason_ids", {}).texts("reasons", {}));
  }

  uint64_t locate(const Kernel&) override { return 0; }
  bool can_step_graphs() const override { return true; }
  bool is_serial() const override { return serial; }
  void use_pause(CUcontext) override { serial = false; }
  void launching(const Observed& launch) override {
    ledger.issue({correlation, launch, ranges().current(), stacks.sample(launch.earlier, launch.weight)});
  }
  void launch_refused() override { ledger.issue({correlation, {}, 0, {}}); }
  void pause_began() override { ledger.begin_blind(); }
  void pause_ended() override { ledger.end_blind(); }
  // CUPTI deadlocks if its sampler is stopped beside a launch.
  void attend_context(CUcontext, Attention) override {
    REQUIRE(!is_stalled_in_a_launch && Clock::now() >= idle_at.load());
  }
  void end_sampler(CUcontext) override {
    std::this_thread::sleep_for(10ms);  // Time for a launch to begin, if it can.
    REQUIRE(!is_stalled_in_a_launch);
    ++samplers_ended;
  }
  void attend(Attention attention) override {
    ledger.set_observing(attention == Attention::observing);
    is_resting = rests(attention);
  }
  void follow_kernel_launches(bool on) override { reports.want(on); }
  bool tally_unfollowed() override { return !serial && (ledger.tally_unfollowed(fake::context()), true); }
  uint64_t untimed_launches() const override { return ledger.untimed_launches(); }
  bool has_enough_samples() const override { return !lacks_samples && ledger.has_enough_samples(); }
  void set_sampling(bool on) override {
    REQUIRE(!is_stalled_in_a_launch);
    is_sampling = on;
  }
  bool can_detach() const override { return true; }
  bool detach() override { return ++detaches, reports.end(), true; }
  uint64_t measured_ns() const override { return ledger.measured_ns(); }
  void write_sums() override { ledger.write_sums(); }
  void write_events() override { ledger.write_events(); }
  void restart() override { ledger.restart(), is_sampling = true; }

  Spool spool;
  Tracker tracker{spool, one_counter(), *this};
  Ledger ledger{spool, tracker.kernels()};
  Stacks stacks{spool};
  Scope scope{spool, tracker, *this};
}* collector;

void on_call(Call call, const void* params, const CUresult* result) {
  Inside inside;
  if (inside.is_nested()) return;
  static thread_local uint64_t detaches_before;
  const bool is_switched = launches_kernel(call);
  if (!result) {
    detaches_before = detaches;
    correlation = ++calls, is_followed = follows_launches;
    if (is_switched && !is_followed) return void(++unfollowed);
    if (is_switched) reports.entering();
    return collector->tracker.enter(call, fake::context(), params);
  }
  if (is_switched && !follows_launches) {
    // Or CUPTI would give this number to all that the thread launches from now on.
    REQUIRE(!is_followed || detaches != detaches_before);
    return;
  }
  collector->tracker.exit(call, fake::context(), params, *result == CUDA_SUCCESS);
  if (is_switched) reports.leaving();
}

void on_kernel(const char* name, const Shape& shape) {
  const uint32_t counting = counting_thread;
  REQUIRE(counting == 0 || counting == thread_id());
  ran_here += name[0];
  if (std::string_view(name) == "slow_to_launch") std::this_thread::sleep_for(1ms);
  unsampled += !is_sampling;
  const uint64_t start_ns = now_ns(), blocks = shape.grid[0] * slowdown;
  const bool is_serial = serial && std::string_view(name).rfind("biased", 0) == 0;
  const Work work{{start_ns, start_ns + 100 * blocks + (is_serial ? 1600 : 0)}, 0, 7, is_serial};
  if (gives_times) Ledger::Entries(collector->ledger).kernel(correlation, work, name, shape);
  if (auto* step = std::exchange(within_next_launch, nullptr)) step();
}

// For `within_next_launch`: the launch is held up for far longer than kWakingTime, and `meanwhile` comes first.
template <void (*meanwhile)()>
void stall() {
  is_stalled_in_a_launch = true;
  meanwhile();
  std::this_thread::sleep_for(200ms);
  is_stalled_in_a_launch = false;
}

void launch(const char* name, unsigned blocks, unsigned threads = 1024, CUstream stream = nullptr) {
  cuLaunchKernel(fake::kernel(name), blocks, 1, 1, threads, 1, 1, 0, stream, nullptr, nullptr);
}

CUDA_KERNEL_NODE_PARAMS node_of(const char* name) { return {fake::kernel(name), 8, 1, 1, 32, 1, 1, 0, {}, {}, {}, {}}; }

// A graph of these kernels, each after the one before.
CUgraph chain(std::initializer_list<const char*> names, std::vector<CUgraphNode>& nodes) {
  CUgraph graph;
  cuGraphCreate(&graph, 0);
  nodes.clear();
  for (const char* name : names) {
    const CUDA_KERNEL_NODE_PARAMS kernel = node_of(name);
    CUgraphNode node, last = nodes.empty() ? nullptr : nodes.back();
    cuGraphAddKernelNode(&node, graph, &last, last != nullptr, &kernel);
    nodes.push_back(node);
  }
  return graph;
}

CUgraphExec instantiated(CUgraph graph) {
  CUgraphExec exec;
  cuGraphInstantiateWithFlags(&exec, graph, 0);
  return exec;
}

void threads() {
  const Ticker restarts(1ms, [] {
    if (text_setting("BY_API").size()) collector->scope.stop(), collector->scope.start();
  });
  std::vector<std::thread> all;
  for (unsigned number = 0; number < 4; ++number) {
    all.emplace_back([number] {
      std::vector<CUgraphNode> nodes;
      CUgraphExec graph = instantiated(chain({"graphed", "shared", "graphed"}, nodes));
      const auto stream = reinterpret_cast<CUstream>(0x100);
      for (unsigned round = 0; round < 200; ++round) {
        ranges().push(nullptr, "round");
        launch("shared", 1u << number);
        launch("refused", 1, 4096);
        cuGraphLaunch(graph, nullptr);
        ranges().pop(nullptr);
        if (number != 0 || round % 10 != 5) continue;
        collector->scope.tick();
        cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
        launch("captured", 1, 32, stream);
        std::this_thread::sleep_for(200us);
        cuStreamEndCapture(stream, nullptr);
      }
      REQUIRE(ran_here.size() == 200 * 4);
    });
  }
  for (std::thread& thread : all) thread.join();
}

void graph() {
  std::vector<CUgraphNode> nodes, unused;
  launch("a", 8, 32), launch("e", 8, 32);  // They have been counted, and stay in the graph's steps.
  CUgraph source = chain({"a", "e", "b", "x", "off", "a", "e"}, nodes);
  CUgraphNode child, replaced;
  cuGraphAddChildGraphNode(&child, source, &nodes.back(), 1, chain({"e", "c", "a"}, unused));
  cuGraphAddChildGraphNode(&replaced, source, &child, 1, chain({"y"}, unused));
  CUgraphExec exec = instantiated(source);
  const CUDA_KERNEL_NODE_PARAMS other = node_of("d");
  cuGraphExecKernelNodeSetParams(exec, nodes[3], &other);
  cuGraphExecChildGraphNodeSetParams(exec, replaced, chain({"a"}, unused));
  cuGraphNodeSetEnabled(exec, nodes[4], 0);
  cuGraphDestroy(source);
  for (int i = 0; i < 3; ++i) ran_here += ' ', cuGraphLaunch(exec, nullptr);
  std::puts(ran_here.c_str());
}

void shapes() {
  launch("tiny_first", 1);
  for (unsigned i = 0; i < 1000; ++i) {
    launch("tiny_first", i % 10 ? 2 : 4096);
    launch("growing", 1000 + i);
    launch("negligible", 1 + i % 2);
  }
}

// The driver gives the handle of unloaded code to other code.
void reloaded() {
  for (int build = 0; build < 2; ++build) {
    for (int i = 0; i < 300; ++i) launch("same_handle", 1);
    collector->tracker.kernels().forget([](const Kernel&) { return true; });
  }
}

// Prints, for each thing that follows a count, whether launches still run one at a time.
void spells() {
  const auto other = reinterpret_cast<CUstream>(0x100);
  auto after = [](const char* counted, const char* what, auto step) {
    launch(counted, 1), step();
    std::printf("%s: %s\n", what, serial ? "serial" : "overlapping");
  };
  auto again = [](int times) { return [=] { for (int i = 0; i < times; ++i) launch("a", 1); }; };
  std::vector<CUgraphNode> nodes;
  CUgraphExec graph = instantiated(chain({"graphed"}, nodes));
  after("a", "256 launches", again(256));
  after("b", "a graph that is counted", [&] { cuGraphLaunch(graph, nullptr); });
  after("c", "a graph", [&] { cuGraphLaunch(graph, nullptr); });
  after("d", "512 launches", again(512));
  after("e", "1,025 launches", again(1025));
  after("f", "another stream", [&] { launch("a", 1, 1024, other); });
  after("g", "a collective", [] { launch("ncclKernel", 1); });
  after("h", "a capture", [&] { cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_GLOBAL); });
  cuStreamEndCapture(other, nullptr);
}

// The spell covers the first 256 launches that follow the counts.
void biased() {
  launch("biased_early", 10), launch("biased_short", 10), launch("biased_long", 1000);
  for (int i = 0; i < 56; ++i) launch("biased_early", 10);
  ranges().push(nullptr, "step");
  for (int i = 0; i < 150; ++i) launch("biased_short", 10), launch("biased_long", 1000);
  ranges().pop(nullptr);
}

std::atomic<bool> is_awaited{false}, is_released{false};

// From now on, a wait for the GPU lasts until `is_released`.
void keep_gpu_busy() {
  fake::on_wait = [] {
    for (is_awaited = true; !is_released;) std::this_thread::sleep_for(1ms);
  };
}

void release() { is_released = true; }

void until_awaited() {
  while (!is_awaited) std::this_thread::sleep_for(1ms);
}

// A kernel runs until a later launch ends it, and the collector stops observing in between.
void resident() {
  launch("ncclWaits", 1), keep_gpu_busy();
  std::thread stopper([] { collector->scope.stop(); });
  within_next_launch = stall<release>;
  until_awaited(), launch("ncclReleases", 1);
  stopper.join();
}

// The GPU always has 300 ms of work left while the program launches, and the collector stops observing.
void long_queue() {
  std::atomic<bool> has_stopped{false};
  auto queue = [] { launch("ncclQueued", 1), idle_at = Clock::now() + 300ms; };
  queue();
  fake::on_wait = [] { std::this_thread::sleep_until(idle_at.load()); };
  std::thread stopper([&] { collector->scope.stop(), has_stopped = true; });
  while (!has_stopped) queue(), std::this_thread::sleep_for(1ms);
  stopper.join();
}

// Each kernel runs until the next is launched, and the collector stops observing.
void relay() {
  static std::atomic<int> launches{0};
  std::atomic<bool> has_stopped{false};
  launch("ncclRelays", 1);
  fake::on_wait = [] {
    for (const int before = launches; launches < before + 2;) std::this_thread::sleep_for(1ms);
  };
  std::thread stopper([&] { collector->scope.stop(), has_stopped = true; });
  while (!has_stopped) launch("ncclRelays", 1), ++launches, std::this_thread::sleep_for(1ms);
  stopper.join();
  fake::on_wait = nullptr;
}

// A collective reaches the gate while another thread waits there to count.
void latecomer() {
  launch("ncclFirst", 1), keep_gpu_busy();
  std::thread counter([] { launch("counted", 1); });
  until_awaited();
  std::thread releaser([] { std::this_thread::sleep_for(50ms), is_released = true; });
  launch("ncclLate", 1);
  REQUIRE(!serial);
  counter.join(), releaser.join();
}

// Some thread is always inside a launch, and another has a kernel to be counted.
void crowded() {
  std::atomic<bool> is_counted{false};
  std::vector<std::thread> crowd;
  launch("slow_to_launch", 1);
  collector->use_pause(nullptr);
  for (int number = 0; number < 8; ++number) {
    crowd.emplace_back([&] {
      for (int i = 0; i < 2000 && !is_counted; ++i) launch("slow_to_launch", 1);
    });
    std::this_thread::sleep_for(1100us);
  }
  launch("counted", 1);
  is_counted = true;
  for (std::thread& thread : crowd) thread.join();
}

// After what IKP_WB_FIRST names, it launches kernels of IKP_WB_BLOCKS blocks until the collector has rested twice.
void long_run() {
  std::vector<CUgraphNode> nodes;
  if (text_setting("FIRST") == "graph") instantiated(chain({"graphed"}, nodes));
  if (text_setting("FIRST") == "collective") launch("ncclKernel", 1);
  for (int rest = 0; rest < 2; ++rest) {
    while (!is_resting) launch("steady", number_setting("BLOCKS", 1));
    while (is_resting) std::this_thread::sleep_for(1ms);
  }
}

// Two threads launch until many launches were skimmed. A new kernel then begins unseen, and a range opens unseen.
// It prints how often each kernel was launched.
void skimmed() {
  auto until_skimmed = [](auto step) {
    for (const uint64_t enough = unfollowed + 200; unfollowed < enough || follows_launches;) step();
  };
  std::atomic<int> steady{0}, late{0};
  auto launch_steady = [&] { launch("steady", 1), ++steady; };
  std::thread beside(until_skimmed, launch_steady);
  until_skimmed(launch_steady), beside.join();
  until_skimmed(launch_steady);
  auto launch_late = [&] { launch("late", 3), ++late; };
  for (const uint64_t before = counts; counts == before;) launch_late();
  until_skimmed(launch_late);
  ranges().push(nullptr, "range");
  for (int i = 0; i < 100; ++i) launch_steady();
  ranges().pop(nullptr);
  std::printf("%d %d", steady.load(), late.load());
}

void until_skimming(unsigned blocks = 1) {
  while (follows_launches) launch("steady", blocks);
}

// Once sampling has ended, it does what IKP_WB_THEN names. It prints whether sampling had begun again 0.5 s later,
// and how many launches ran without it.
void rationed() {
  auto launch_for = [](Clock::duration time) {
    for (const auto end = Clock::now() + time; Clock::now() < end && !is_sampling;) launch("steady", 10);
  };
  launch("rare", 10);
  while (is_sampling) launch("steady", 10);
  until_skimming(10);
  std::vector<CUgraphNode> nodes;
  const std::string then = text_setting("THEN");
  if (then == "a new kernel")
    for (const uint64_t before = counts; counts == before;) launch("new", 1);
  if (then == "a graph") instantiated(chain({"graphed"}, nodes));
  if (then == "no more times")
    for (gives_times = false; !is_sampling;) launch("steady", 10);
  if (then == "slower launches") slowdown = 1000;
  if (then == "a short launch of a rare kernel") launch("rare", 10);
  if (then == "a long launch of a rare kernel") slowdown = 100'000, launch("rare", 10), slowdown = 1;
  launch_for(500ms);
  std::printf("%d %lu", is_sampling.load(), unsampled.load());
}

// A time of 2 s comes in.
void become_long() {
  const uint64_t now = now_ns();
  const Work work{{now, now + 2'000'000'000}, 0, 7};
  Ledger::Entries(collector->ledger).kernel(++calls, work, "steady", {{1, 1, 1}, {1024, 1, 1}});
}

// Launches until one that is skimmed has been held up.
template <void (*meanwhile)()>
void stall_while_skimmed() {
  do {
    until_skimming();
    within_next_launch = [] { is_followed ? void() : stall<meanwhile>(); };
    launch("steady", 1);
  } while (is_followed);
}

void have_enough_samples() { lacks_samples = false; }

void lack_samples() { lacks_samples = true; }

// Every launch is inside an NVTX range, so none is skimmed.
void rationed_in_a_range() {
  ranges().push(nullptr, "all");
  while (is_sampling) launch("steady", 10);
  for (int i = 0; i < 100; ++i) launch("steady", 10);
  ranges().pop(nullptr);
}

// Two threads launch in bursts that overlap, and one's are slow, while the callbacks are wanted and unwanted by turns.
// It ends once they have gone off many times.
void switched() {
  std::atomic<int> times_off{0};
  std::thread slow([&] {
    while (times_off < 30) {
      within_next_launch = [] { std::this_thread::sleep_for(3ms); };
      launch("steady", 1), std::this_thread::sleep_for(2ms);
    }
  });
  while (times_off < 30) {
    until_skimming(), ++times_off;
    while (!follows_launches) launch("steady", 1);
  }
  slow.join();
}

// A thread's last call is cut short by a detach. It prints whether the callbacks are on after a rest has begun again.
void switched_after_a_detach() {
  std::thread([] { reports.entering(); }).join();
  reports.end(), reports.want(true), reports.want(false);
  for (int i = 0; i < 100; ++i) launch("steady", 1);
  std::printf("%d", follows_launches.load());
}

// It prints whether the first launch after a detach is followed, and whether the hundredth is.
void detached() {
  while (!is_resting) launch("steady", 1);
  while (!detaches) std::this_thread::sleep_for(1ms);
  collector->scope.tick();  // It waits for the tick that detached.
  launch("steady", 1), std::printf("%d", is_followed);
  for (int i = 1; i < 100; ++i) launch("steady", 1);
  std::printf(" %d", is_followed);
}

// It launches, gives up, and launches again half a second later.
void given_up() {
  for (int i = 0; i < 10; ++i) launch("before", 1);
  collector->scope.give_up(), collector->scope.tick();
  std::this_thread::sleep_for(500ms);
  for (int i = 0; i < 10; ++i) launch("after", 1);
}

// Sampling is to end while a skimmed launch is held up, and later to resume.
void enough_while_stalled() {
  lacks_samples = true;
  while (collector->ledger.measured_ns() < 2'000'000) launch("steady", 10);
  stall_while_skimmed<have_enough_samples>();
  while (is_sampling) launch("steady", 10);
  stall_while_skimmed<lack_samples>();
  while (!is_sampling) launch("steady", 10);
}

// The run backs off while one thread is held up in a launch that was skimmed, and another goes on launching.
// With IKP_WB_IDLE, a third has launched and ended.
void stalled() {
  if (number_setting("IDLE", 0)) std::thread([] { launch("steady", 1); }).join();
  std::thread beside([] {
    while (!is_resting) launch("steady", 1), std::this_thread::sleep_for(1ms);
  });
  stall_while_skimmed<become_long>();
  while (!is_resting) launch("steady", 1);
  beside.join();
}

// One thread is in one slow launch after another, while a second does what IKP_WB_THEN names.
// It prints how many samplers that ended.
void ended_beside_launches() {
  std::atomic<bool> is_done{false};
  std::thread beside([&] {
    while (!is_done) within_next_launch = stall<release>, launch("ncclSlow", 1);
  });
  while (!is_released) std::this_thread::sleep_for(1ms);
  const std::string then = text_setting("THEN");
  if (then == "start") collector->scope.start();
  if (then == "stop") collector->scope.stop();
  if (then == "exit") collector->tracker.finish();
  std::printf("%lu", samplers_ended.load());
  is_done = true;
  beside.join();
}

// The driver ends a graph with a kernel of its own.
void graph_after_skimming() {
  until_skimming();
  std::vector<CUgraphNode> nodes;
  CUgraphExec graph = instantiated(chain({"graphed"}, nodes));
  cuGraphLaunch(graph, nullptr);  // It is counted.
  cuGraphLaunch(graph, nullptr), on_kernel("memset32", {{1, 1, 1}, {32, 1, 1}});
}

// The program takes the records of its launches for itself. It prints how many were then left unfollowed.
void taken_over() {
  until_skimming();
  gives_times = false;
  while (collector->ledger.untimed_launches() < 21'000 || !follows_launches) launch("steady", 1);
  std::this_thread::sleep_for(100ms);
  const uint64_t before = unfollowed;
  for (int i = 0; i < 3000; ++i) launch("steady", 1);
  std::printf("%lu", unfollowed - before);
}

// A range opens while the collector waits for a kernel, which the program releases only afterwards.
void range_beside_a_wait() {
  until_skimming(), keep_gpu_busy();
  std::thread stopper([] { collector->scope.stop(); });
  until_awaited();
  ranges().push(nullptr, "release"), ranges().pop(nullptr);
  std::printf("released"), is_released = true;
  stopper.join();
}

void range_at_exit() {
  ranges().push(nullptr, "main"), launch("a", 1), ranges().pop(nullptr);
  std::atexit([] { ranges().push(nullptr, "clean-up"), std::printf("%d", ranges().pop(nullptr)); });
}

[[gnu::noinline]] void one_site() { launch("twice", 10); }

[[gnu::noinline]] void other_site() { launch("twice", 10); }

void sites() {
  for (int i = 0; i < 5000; ++i) {
    ranges().push(nullptr, "step " + std::to_string(i));
    one_site(), other_site(), other_site(), other_site();
    ranges().pop(nullptr);
  }
}

}  // namespace

int main(int, char** argv) {
  fake::callback = on_call;
  fake::on_kernel = on_kernel;
  collector = new FakeCollector(argv[1]);
  ranges().on_change([] { collector->scope.range_changed(); });
  Background background;
  std::thread starter([&] { background.start(1ms, [] { collector->scope.tick(); }); });
  background.start(5ms, [] { collector->scope.write(); });
  const std::map<std::string, void (*)()> scenarios = {
      {"threads", threads},   {"graph", graph},         {"shapes", shapes},
      {"spells", spells},     {"biased", biased},       {"sites", sites},
      {"resident", resident}, {"latecomer", latecomer}, {"range_at_exit", range_at_exit},
      {"reloaded", reloaded}, {"long_run", long_run},   {"crowded", crowded},
      {"skimmed", skimmed},   {"taken_over", taken_over}, {"range_beside_a_wait", range_beside_a_wait},
      {"graph_after_skimming", graph_after_skimming}, {"stalled", stalled}, {"long_queue", long_queue},
      {"relay", relay}, {"ended_beside_launches", ended_beside_launches}, {"rationed", rationed},
      {"enough_while_stalled", enough_while_stalled}, {"rationed_in_a_range", rationed_in_a_range},
      {"switched", switched}, {"switched_after_a_detach", switched_after_a_detach}, {"given_up", given_up},
      {"detached", detached}};
  scenarios.at(argv[2])();
  background.stop();
  starter.join();
  collector->scope.stop();
  collector->spool.write(Record("end"));
  REQUIRE(fake::spoiled_captures == 0);
}

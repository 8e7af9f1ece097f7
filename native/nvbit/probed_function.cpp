#include "nvbit/probed_function.h"

#include <algorithm>
#include <cstring>

namespace ikp {
namespace {

constexpr const char* kBeginMarker = "ikp_nvbit_region_push_";
constexpr const char* kEndMarker = "ikp_nvbit_region_pop_";
constexpr size_t kTallyBytes = 512 << 10;  // Past this, a function has fewer stripes.
constexpr uint32_t kMostStripes = 32;

enum Column { kExecuted, kThreadExecuted, kTaken, kNotTaken, kDivergent };

uint64_t issues(const Tally& tally) { return tally.fell.issues + tally.jumped.issues - tally.splits; }
uint64_t lanes(const Edge& edge) { return 32 * edge.issues - edge.idle_lanes; }

void add(Edge& sum, const Edge& edge) {
  sum.issues += edge.issues;
  sum.idle_lanes += edge.idle_lanes;
}

void add(Tally& sum, const Tally& tally) {
  add(sum.fell, tally.fell);
  add(sum.jumped, tally.jumped);
  sum.splits += tally.splits;
}

void put(std::vector<uint64_t>& rows, uint64_t offset, uint64_t key, uint64_t value) {
  if (value) rows.insert(rows.end(), {offset, key, value});
}

}  // namespace

std::optional<uint64_t> region_begun_by(const std::string& name) {
  if (name.rfind(kBeginMarker, 0) != 0) return std::nullopt;
  return std::strtoull(name.c_str() + std::strlen(kBeginMarker), nullptr, 10);
}

ProbedFunction::ProbedFunction(CUcontext context, CUfunction function, bool in_regions)
    : name_(nvbit_get_func_name(context, function, true)) {
  Segments segments = segments_of(context, function);
  runs_ = std::move(segments.runs);
  has_indirect_branch_ = segments.has_indirect_branch;
  slots_ = runs_.size();
  for (size_t i = 0; i < runs_.size(); ++i) {
    Ending ending = runs_[i].ending;
    insert_probe(*segments.lasts[i], IPOINT_BEFORE, ending == Ending::tested, i, in_regions);
    if (ending == Ending::opaque) insert_probe(*segments.lasts[i], IPOINT_AFTER, false, slots_++, in_regions);
  }
  bool begins = region_begun_by(name_).has_value();
  if (!runs_.empty() && (begins || name_.rfind(kEndMarker, 0) == 0)) {
    Instr* first = nvbit_get_instrs(context, function).front();
    nvbit_insert_call(first, begins ? "ikp_wb_begin_region" : "ikp_wb_end_region", IPOINT_BEFORE);
    nvbit_add_call_arg_const_val64(first, frame_.address());
  }
}

void ProbedFunction::insert_probe(Instr& instruction, ipoint_t where, bool tests, uint32_t slot, bool in_regions) {
  nvbit_insert_call(&instruction, in_regions ? "ikp_wb_count_in_regions" : "ikp_wb_count", where);
  const InstrType::operand_t* predicate = tests ? own_predicate(instruction) : nullptr;
  if (tests) {
    nvbit_add_call_arg_guard_pred_val(&instruction);
  } else {
    nvbit_add_call_arg_const_val32(&instruction, 0);
  }
  if (!predicate || predicate->u.pred.num == InstrType::PT) {
    nvbit_add_call_arg_const_val32(&instruction, 1);
  } else if (predicate->type == InstrType::OperandType::PRED) {
    nvbit_add_call_arg_pred_val_at(&instruction, predicate->u.pred.num);
  } else {
    nvbit_add_call_arg_upred_val_at(&instruction, predicate->u.pred.num);
  }
  nvbit_add_call_arg_const_val32(&instruction, predicate && predicate->is_not);
  nvbit_add_call_arg_const_val32(&instruction, slot);
  nvbit_add_call_arg_const_val64(&instruction, frame_.address());
}

void ProbedFunction::arm(const std::vector<uint64_t>& regions, CUdeviceptr stacks) {
  regions_ = regions;
  uint32_t stripe_size = std::max<uint32_t>(slots_ * regions.size(), 1), stripes = kMostStripes;
  while (stripes > 1 && size_t{stripes} * stripe_size * sizeof(Tally) > kTallyBytes) stripes /= 2;
  tallies_.emplace(size_t{stripes} * stripe_size * sizeof(Tally));
  uint32_t plane = std::find(regions.begin(), regions.end(), region_begun_by(name_).value_or(0)) - regions.begin();
  frame_.write(Frame{reinterpret_cast<Tally*>(tallies_->address()), reinterpret_cast<RegionStack*>(stacks), stripes - 1,
                     stripe_size, slots_, plane});
}

void ProbedFunction::disarm() {
  if (!tallies_) return;
  tallies_.reset();
  frame_.write(Frame{});
}

// Returns a row of slots for each plane, and a last row that is their sum.
std::vector<Tally> ProbedFunction::summed_over_stripes() const {
  size_t stripe_size = slots_ * regions_.size();
  std::vector<Tally> sums(stripe_size + slots_), striped = tallies_->read<Tally>();
  for (size_t i = 0; slots_ && i < striped.size(); ++i) {
    add(sums[i % stripe_size], striped[i]);
    add(sums[stripe_size + i % slots_], striped[i]);
  }
  return sums;
}

bool ProbedFunction::write_counts(Spool& spool, uint64_t kernel, uint64_t cubin) const {
  std::vector<Tally> sums = summed_over_stripes();
  const Tally* totals = sums.data() + slots_ * regions_.size();
  const Tally* second_probe = totals + runs_.size();
  std::vector<uint64_t> rows, hits;
  for (size_t i = 0; i < runs_.size(); ++i) {
    const Run& run = runs_[i];
    const Tally& total = totals[i];
    for (uint32_t offset : run.offsets) {
      put(rows, offset, kExecuted, issues(total));
      put(rows, offset, kThreadExecuted, lanes(total.fell) + lanes(total.jumped));
      for (size_t plane = 0; regions_.size() > 1 && plane < regions_.size(); ++plane)
        put(hits, offset, regions_[plane], issues(sums[plane * slots_ + i]));
    }
    if (run.ending == Ending::falls || run.ending == Ending::joins) continue;
    bool opaque = run.ending == Ending::opaque;
    uint64_t fell = opaque ? std::min(issues(*second_probe++), issues(total)) : total.fell.issues;
    put(rows, run.offsets.back(), kTaken, opaque ? issues(total) - fell : total.jumped.issues);
    put(rows, run.offsets.back(), kNotTaken, fell);
    if (run.is_jump && !has_indirect_branch_) put(rows, run.offsets.back(), kDivergent, total.splits);
  }
  if (rows.empty()) return false;
  std::vector<std::string> metrics = {"executed", "thread_executed", "taken", "not_taken"};
  // A probe sees whether lanes take an indirect branch, but not whether they go to one place.
  if (!has_indirect_branch_) metrics.push_back("divergent");
  spool.write(Record("counts")
                  .number("kernel", kernel)
                  .number("cubin", cubin)
                  .text("function", name_)
                  .texts("metrics", metrics)
                  .numbers("rows", rows)
                  .numbers("region_hits", hits));
  return true;
}

}  // namespace ikp

#include "capture/snapshot.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "capture/arguments.h"
#include "common/driver.h"

namespace ikp::capture {
namespace {

constexpr size_t kPagesInBlock = (8 << 20) / kPage;  // workbench/captures/model.py has the same limit.

}  // namespace

PrivateFile::PrivateFile(const std::string& folder)
    : path_(folder + "/snapshot-XXXXXX"), descriptor_(mkostemp(path_.data(), O_CLOEXEC)) {
  if (descriptor_ < 0) throw Failure("CANNOT_WRITE", std::strerror(errno));
}

PrivateFile::~PrivateFile() {
  close(descriptor_);
  if (!kept_) unlink(path_.c_str());
}

void PrivateFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw Failure("CANNOT_WRITE", std::strerror(errno));
    if (written > 0) bytes.remove_prefix(written);
  }
}

const std::string& PrivateFile::keep() {
  kept_ = true;
  return path_;
}

Snapshot::Snapshot(const Launch& launch, const std::vector<std::string>& variables, const PageHasher& hasher,
                   const std::string& folder, uint64_t limit)
    : hasher_(hasher), parameters_(parameters_of(launch)), regions_(launch.kernel.device), file_(folder) {
  CUmodule module = module_of(launch.kernel.handle);
  for (const std::string& name : variables) regions_.add_variable(module, name);
  regions_.follow(parameters_, Reached::parameter);

  // All that is surely needed is weighed before any is copied, so a refusal costs the program next to nothing.
  std::deque<Region>& found = regions_.found();
  const size_t needed = found.size();
  uint64_t used = 0;
  for (Region& region : found) used += hash(region);
  if (used > limit) throw Failure("TOO_LARGE", std::to_string(used));

  // Saving a region finds the pointers in it, which adds to `found`. Such a pointer may be stale, or no pointer at
  // all, so it is no reason to refuse: a replay tells whether the kernel needed what was left out.
  for (size_t index = 0; index < found.size(); ++index) {
    Region& region = found[index];
    const uint64_t more = index < needed ? 0 : hash(region);
    region.left_out = used + more > limit;
    (region.left_out ? left_out_bytes_ : used) += more;
    if (!region.left_out) save(region, [&](size_t page) { return region.hashes[page] != 0; }, before_, true);
  }
}

// Returns the bytes in use.
uint64_t Snapshot::hash(Region& region) const {
  region.hashes = hasher_.hashes(region);
  const uint64_t pages = region.hashes.size() - std::count(region.hashes.begin(), region.hashes.end(), 0);
  return std::min(pages * kPage, region.size);
}

void Snapshot::save(const Region& region, const std::function<bool(size_t)>& wanted, std::vector<uint64_t>& blocks,
                    bool follow) {
  const size_t pages = region.hashes.size();
  for (size_t first = 0, end = 1; first < pages; first = end++) {
    if (!wanted(first)) continue;
    while (end < pages && end - first < kPagesInBlock && wanted(end)) ++end;
    const CUdeviceptr address = region.address + first * kPage;
    const size_t size = std::min(end * kPage, region.size) - first * kPage;
    if (buffer_.size() < size) buffer_.resize(size);
    copy_to_host(buffer_.data(), address, size);
    const std::string_view bytes(buffer_.data(), size);
    file_.write(bytes);
    blocks.insert(blocks.end(), {address, size});
    if (follow) regions_.follow(bytes.substr(std::min<size_t>(-address % 8, size)), Reached::pointer);
  }
}

std::string Snapshot::finish(const Launch& launch, Spool& spool) {
  std::vector<uint64_t> rows;
  std::vector<std::string> symbols;
  for (const Region& region : regions_.found()) {
    if (region.left_out) continue;
    const std::vector<uint64_t> now = hasher_.hashes(region);
    save(region, [&](size_t page) { return now[page] != region.hashes[page]; }, after_, false);
    rows.insert(rows.end(), {region.address, region.size, uint64_t(region.kind), uint64_t(region.reached)});
    symbols.push_back(region.symbol);
  }
  Record record = record_about("snapshot", launch);
  describe(launch, record);
  const std::string& path = file_.keep();
  record.text("file", path.substr(path.rfind('/') + 1)).numbers("regions", rows).texts("symbols", symbols);
  record.numbers("before", before_).numbers("after", after_);
  record.number("left_out_bytes", left_out_bytes_).flag("saw_peer", regions_.saw_peer());
  spool.write(std::move(record), parameters_);
  return path;
}

}  // namespace ikp::capture

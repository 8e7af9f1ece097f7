// The memory of one launch, as a file beside the spool: the pages in use before it, then those that it changed.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>

#include "capture/pages.h"
#include "common/instrument.h"
#include "common/spool.h"

namespace ikp::capture {

// A file that only its owner can read, and that is removed with this object unless it is kept.
class PrivateFile {
 public:
  explicit PrivateFile(const std::string& folder);
  PrivateFile(const PrivateFile&) = delete;
  ~PrivateFile();
  void write(std::string_view bytes);
  const std::string& keep();  // Returns its path.

 private:
  std::string path_;
  int descriptor_;
  bool kept_ = false;
};

class Snapshot {
 public:
  // Saves the memory that the launch can reach. Throws if that is more than `limit` bytes.
  Snapshot(const Launch& launch, const std::vector<std::string>& variables, const PageHasher& hasher,
           const std::string& folder, uint64_t limit);
  // Saves what the launch changed, and tells the spool. Returns the file's path.
  std::string finish(const Launch& launch, Spool& spool);

 private:
  uint64_t hash(Region& region) const;
  void save(const Region& region, const std::function<bool(size_t page)>& wanted, std::vector<uint64_t>& blocks,
            bool follow);

  const PageHasher& hasher_;
  std::string parameters_;
  Regions regions_;
  PrivateFile file_;
  std::string buffer_;
  std::vector<uint64_t> before_, after_;  // Rows of an address and a size, in the file's order.
  uint64_t left_out_bytes_ = 0;
};

}  // namespace ikp::capture

// The file that a process appends its records to. docs/reference/recording-format.md describes it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace ikp {

// One line of JSON: Record("kernel").number("id", 3).text("name", name).
class Record {
 public:
  explicit Record(std::string_view kind);
  Record& number(std::string_view key, uint64_t value);
  Record& numbers(std::string_view key, const std::vector<uint64_t>& values);
  Record& flag(std::string_view key, bool value);
  Record& text(std::string_view key, std::string_view value);
  Record& texts(std::string_view key, const std::vector<std::string>& values);
  std::string line() const { return json_ + "}\n"; }

 private:
  std::string& field(std::string_view key);

  std::string json_;
};

class Spool {
 public:
  // Makes a file of a new name in `folder`, or throws.
  explicit Spool(const std::string& folder);
  Spool(const Spool&) = delete;
  ~Spool();

  // Safe from any thread. Once a write fails, the user is told and the rest is dropped.
  void write(Record record, std::string_view payload = {});
  // Tells the user that `part` ("samples", "counts", ...) stopped or is incomplete, and why.
  void problem(std::string_view part, const std::exception& error) noexcept;

 private:
  bool is_ours() const;
  bool append(std::string_view bytes);

  std::mutex mutex_;
  int file_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  uint64_t size_ = 0;
  bool broken_ = false;
};

// Runs `step`, and turns whatever it throws into a problem in the spool. Returns whether it went through.
template <typename Step>
bool attempt(Spool& spool, std::string_view part, Step&& step) noexcept {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    spool.problem(part, error);
    return false;
  }
}

}  // namespace ikp

// The allocations and variables that a launch can reach.
#pragma once

#include <cuda.h>

#include <bitset>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace ikp::capture {

// workbench/captures/snapshots.py has the same two lists.
enum class Kind { device, host, managed, variable };
enum class Reached { parameter, pointer, module };

struct Region {
  CUdeviceptr address;
  uint64_t size;
  Kind kind;
  Reached reached;
  std::string symbol;            // Of a variable.
  std::vector<uint64_t> hashes;  // Of its pages before the launch.
  bool left_out = false;
};

// Finds regions as a conservative garbage collector does: any aligned word that points into an allocation counts.
class Regions {
 public:
  explicit Regions(CUdevice device);

  void add_variable(CUmodule module, const std::string& name);
  // Adds the regions that the words of `bytes` point into. Throws if a parameter points to another GPU.
  void follow(std::string_view bytes, Reached how);

  std::deque<Region>& found() { return found_; }  // In the order found, so the parameters' come before the pointers'.
  bool saw_peer() const { return saw_peer_; }

 private:
  void follow_word(uint64_t word, Reached how);
  void add(Region region, CUdeviceptr inside);

  CUdevice device_;
  std::deque<Region> found_;
  std::map<CUdeviceptr, Region*> by_address_;
  // Asking the driver about each word of an array of integers would take seconds, so two filters come first.
  std::bitset<1 << 16> mapped_;          // By the upper half of an address: whether the process has anything there.
  std::unordered_set<uint64_t> unknown_;  // Addresses, in units of an allocation's alignment, that are in none.
  bool saw_peer_ = false;
};

}  // namespace ikp::capture

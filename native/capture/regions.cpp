#include "capture/regions.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <optional>

#include "common/driver.h"

namespace ikp::capture {
namespace {

constexpr uint64_t kAlignment = 256;

// What the driver says of an address.
struct Pointer {
  unsigned memory_type = 0, managed = 0, mapped = 0;
  int device = -1;
  CUdeviceptr for_kernels = 0;
  CUdeviceptr range = 0, mapping = 0;
  size_t range_size = 0, mapping_size = 0;

  CUdeviceptr range_end() const { return range + range_size; }
  // A small allocation is part of a mapping, and an expandable one is a range with mappings in parts of it.
  CUdeviceptr begin() const { return mapping_size ? std::max(range, mapping) : range; }
  CUdeviceptr end() const { return mapping_size ? std::min(range_end(), mapping + mapping_size) : range_end(); }
};

std::optional<Pointer> ask_about(CUdeviceptr address) {
  Pointer p;
  CUpointer_attribute names[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,     CU_POINTER_ATTRIBUTE_MAPPED,
      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
      CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void* answers[] = {&p.memory_type, &p.managed, &p.mapped, &p.device, &p.for_kernels, &p.range, &p.range_size};
  if (IKP_DRIVER(cuPointerGetAttributes)(std::size(names), names, answers, address) != CUDA_SUCCESS) return {};
  if (!p.memory_type || !p.mapped) return {};
  // These are asked apart, since some kinds of memory have no answer.
  auto ask = IKP_DRIVER(cuPointerGetAttribute);
  if (ask(&p.mapping, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, address) != CUDA_SUCCESS ||
      ask(&p.mapping_size, CU_POINTER_ATTRIBUTE_MAPPING_SIZE, address) != CUDA_SUCCESS ||
      address - p.mapping >= p.mapping_size)
    p.mapping_size = 0;
  if (address < p.begin() || address >= p.end()) return {};
  // Reading a mapping that has not been given access would fault, and end the program.
  unsigned access = 0;
  bool is_part = p.end() - p.begin() < p.range_size;
  if (is_part && ask(&access, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, address) == CUDA_SUCCESS && !access) return {};
  return p;
}

// The whole run of mappings around a pointer, since a tensor in an expandable allocation lies across several.
Region allocation_of(const Pointer& pointer, Kind kind, Reached how) {
  CUdeviceptr begin = pointer.begin(), end = pointer.end();
  std::optional<Pointer> next;
  while (begin > pointer.range && (next = ask_about(begin - 1))) begin = next->begin();
  while (end < pointer.range_end() && (next = ask_about(end))) end = next->end();
  return {begin, end - begin, kind, how, {}, {}};
}

}  // namespace

// The driver reserves each of a GPU's addresses in the process too.
Regions::Regions(CUdevice device) : device_(device) {
  FILE* maps = std::fopen("/proc/self/maps", "re");
  if (!maps) {
    mapped_.set();
    return;
  }
  unsigned long long begin = 0, end = 0;
  while (std::fscanf(maps, "%llx-%llx%*[^\n]", &begin, &end) == 2)
    for (uint64_t upper = begin >> 32; upper <= (end - 1) >> 32 && upper < mapped_.size(); ++upper) mapped_.set(upper);
  std::fclose(maps);
}

void Regions::add_variable(CUmodule module, const std::string& name) {
  CUdeviceptr address = 0;
  size_t size = 0;
  if (IKP_DRIVER(cuModuleGetGlobal)(&address, &size, module, name.c_str()) != CUDA_SUCCESS) return;
  if (size && !by_address_.count(address)) add({address, size, Kind::variable, Reached::module, name, {}}, address);
}

void Regions::follow(std::string_view bytes, Reached how) {
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word;
    std::memcpy(&word, &bytes[at], sizeof word);
    const uint64_t upper = word >> 32;
    if (upper && (how == Reached::parameter || (upper < mapped_.size() && mapped_[upper]))) follow_word(word, how);
  }
}

void Regions::follow_word(uint64_t word, Reached how) {
  if (auto after = by_address_.upper_bound(word); after != by_address_.begin()) {
    Region& known = *std::prev(after)->second;
    if (word - known.address < known.size) {
      if (known.reached == Reached::module) known.reached = how;
      return;
    }
  }
  if (unknown_.count(word / kAlignment)) return;
  std::optional<Pointer> pointer = ask_about(word);
  const bool on_host = pointer && pointer->memory_type == CU_MEMORYTYPE_HOST;
  const bool on_peer = pointer && !on_host && !pointer->managed && pointer->device != device_;
  if (pointer && !on_peer && (!on_host || pointer->for_kernels == word))
    return add(allocation_of(*pointer, pointer->managed ? Kind::managed : on_host ? Kind::host : Kind::device, how), word);
  if (on_peer && pointer->for_kernels) {
    if (how == Reached::parameter) throw Failure("PEER_MEMORY", "GPU " + std::to_string(pointer->device));
    saw_peer_ = true;
  }
  // An address past an allocation's end says nothing of the start of its unit.
  if (pointer || !ask_about(word / kAlignment * kAlignment)) unknown_.insert(word / kAlignment);
}

// The driver keeps a module's variables in one allocation, so a new region gives way to those that are known.
void Regions::add(Region region, CUdeviceptr inside) {
  CUdeviceptr begin = region.address, end = begin + region.size;
  auto after = by_address_.upper_bound(inside);
  if (after != by_address_.end()) end = std::min(end, after->first);
  if (after != by_address_.begin()) begin = std::max(begin, std::prev(after)->first + std::prev(after)->second->size);
  if (begin >= end) return;
  region.address = begin, region.size = end - begin;
  by_address_[begin] = &found_.emplace_back(std::move(region));
}

}  // namespace ikp::capture

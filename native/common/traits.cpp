#include "common/traits.h"

#include <elf.h>

#include <cstring>
#include <vector>

namespace ikp {
namespace {

// A kernel's attributes are in the section ".nv.info.NAME". Each has a format, a code and two bytes, which in one
// format count the bytes that follow.
struct Attribute {
  uint8_t format, code;
  uint16_t size;
};
constexpr uint8_t kSizedFormat = 4, kRequiredThreads = 0x10, kBlocksPerCluster = 0x3d, kBlocksAreClusters = 0x5b;
constexpr std::string_view kInfoPrefix = ".nv.info.";

std::string_view slice(std::string_view bytes, uint64_t at, uint64_t size = std::string_view::npos) {
  return at <= bytes.size() ? bytes.substr(at, size) : std::string_view{};
}

// Zero, if the bytes end too soon.
template <typename T>
T value_at(std::string_view bytes, uint64_t at) {
  T value{};
  if (std::string_view held = slice(bytes, at, sizeof value); held.size() == sizeof value)
    std::memcpy(&value, held.data(), sizeof value);
  return value;
}

Traits traits_in(std::string_view info) {
  Traits traits;
  Dim3 cluster = traits.cluster;
  bool blocks_are_clusters = false;
  for (size_t at = 0; at < info.size();) {
    auto attribute = value_at<Attribute>(info, at);
    at += sizeof attribute;
    if (attribute.code == kRequiredThreads) traits.block = value_at<Dim3>(info, at);
    if (attribute.code == kBlocksPerCluster) cluster = value_at<Dim3>(info, at);
    blocks_are_clusters |= attribute.code == kBlocksAreClusters;
    if (attribute.format == kSizedFormat) at += attribute.size;
  }
  if (blocks_are_clusters) traits.cluster = cluster;
  return traits;
}

std::vector<Elf64_Shdr> sections_of(std::string_view cubin) {
  auto header = value_at<Elf64_Ehdr>(cubin, 0);
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  for (size_t i = 0; i < sections.size(); ++i)
    sections[i] = value_at<Elf64_Shdr>(cubin, header.e_shoff + i * sizeof(Elf64_Shdr));
  return sections;
}

bool calls_graph_api(std::string_view symbols) {
  return symbols.find("cudaGraph") != symbols.npos || symbols.find("cudaGetCurrentGraphExec") != symbols.npos;
}

}  // namespace

void ModuleTraits::read(uint64_t module, std::string_view cubin) {
  const std::vector<Elf64_Shdr> sections = sections_of(cubin);
  auto content = [cubin](const Elf64_Shdr& section) { return slice(cubin, section.sh_offset, section.sh_size); };
  const size_t names_index = value_at<Elf64_Ehdr>(cubin, 0).e_shstrndx;
  if (names_index >= sections.size()) return;
  bool needs_graph = false;
  for (const Elf64_Shdr& section : sections)
    needs_graph |= section.sh_type == SHT_STRTAB && calls_graph_api(content(section));

  std::lock_guard lock(mutex_);
  for (const Elf64_Shdr& section : sections) {
    std::string_view name = slice(content(sections[names_index]), section.sh_name);
    if (name.substr(0, kInfoPrefix.size()) != kInfoPrefix) continue;
    Traits traits = traits_in(content(section));
    traits.needs_graph = needs_graph;
    name = name.substr(0, name.find('\0')).substr(kInfoPrefix.size());
    if (traits.block[0] || needs_graph) unusual_[{module, std::string(name)}] = traits;
  }
}

Traits ModuleTraits::of(uint64_t module, const std::string& kernel) const {
  std::lock_guard lock(mutex_);
  auto found = unusual_.find({module, kernel});
  return found == unusual_.end() ? Traits{} : found->second;
}

}  // namespace ikp

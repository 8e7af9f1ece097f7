#include "capture/variables.h"

#include <elf.h>

#include <cstring>

namespace ikp::capture {
namespace {

// Zeroed if it is not all inside the file.
template <typename Entry>
Entry entry_at(std::string_view file, uint64_t offset) {
  Entry entry{};
  if (offset <= file.size() && file.size() - offset >= sizeof entry) std::memcpy(&entry, &file[offset], sizeof entry);
  return entry;
}

std::string_view text_at(std::string_view file, uint64_t offset) {
  std::string_view rest = offset < file.size() ? file.substr(offset) : std::string_view();
  return rest.substr(0, rest.find('\0'));
}

bool holds_variables(std::string_view section) {
  return section == ".nv.global" || section == ".nv.global.init" || section == ".nv.constant3";
}

// The compiler's own strings, such as an assert's text, never change.
bool is_literal(std::string_view name) { return name.empty() || name[0] == '$' || name.rfind("__unnamed_", 0) == 0; }

}  // namespace

std::vector<std::string> variables_in(std::string_view cubin) {
  const auto header = entry_at<Elf64_Ehdr>(cubin, 0);
  auto section = [&](uint64_t index) {
    return entry_at<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  std::vector<std::string> names;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return names;
  const uint64_t section_names = section(header.e_shstrndx).sh_offset;
  for (unsigned index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    if (table.sh_type != SHT_SYMTAB || table.sh_size > cubin.size()) continue;
    for (uint64_t at = 0; at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = entry_at<Elf64_Sym>(cubin, table.sh_offset + at);
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (type == STT_FUNC || type == STT_SECTION || !symbol.st_size) continue;
      if (!holds_variables(text_at(cubin, section_names + section(symbol.st_shndx).sh_name))) continue;
      std::string_view name = text_at(cubin, section(table.sh_link).sh_offset + symbol.st_name);
      if (!is_literal(name)) names.emplace_back(name);
    }
  }
  return names;
}

}  // namespace ikp::capture

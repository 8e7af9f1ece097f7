#include "run/stacks.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <random>

#include "run/python_stack.h"

namespace ikp {
namespace {

constexpr uint64_t kAllOfTheFirst = 64, kLargestWeight = 256;
constexpr size_t kMostStacks = 8192, kMostNativeFrames = 48;

std::vector<uintptr_t> return_addresses() {
  std::vector<uintptr_t> addresses;
  addresses.reserve(kMostNativeFrames);
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* found) {
        auto& so_far = *static_cast<std::vector<uintptr_t>*>(found);
        so_far.push_back(_Unwind_GetIP(frame));
        return so_far.size() < kMostNativeFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &addresses);
  return addresses;
}

// Each frame as its executable or library, and the address within that file of the call's last byte.
Record describe_native(const std::vector<uintptr_t>& addresses) {
  struct Search {
    const std::vector<uintptr_t>& addresses;
    std::vector<std::string> files;
    std::vector<uint64_t> places;
  } search{addresses, std::vector<std::string>(addresses.size()), std::vector<uint64_t>(addresses.size())};
  // Unlike dladdr, this looks at no symbols, and does not wait for another thread's dlopen.
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) {
        auto& search = *static_cast<Search*>(data);
        for (size_t frame = 0; frame < search.addresses.size(); ++frame) {
          const uintptr_t place = search.addresses[frame] - 1 - object->dlpi_addr;
          auto holds = [place](const ElfW(Phdr) & part) {
            return part.p_type == PT_LOAD && place - part.p_vaddr < part.p_memsz;
          };
          if (std::none_of(object->dlpi_phdr, object->dlpi_phdr + object->dlpi_phnum, holds)) continue;
          search.files[frame] = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
          search.places[frame] = place;
        }
        return 0;
      },
      &search);
  char whole[PATH_MAX];
  for (std::string& file : search.files)
    if ((file[0] != '/' || file == "/proc/self/exe") && realpath(file.c_str(), whole)) file = whole;
  return Record("stack").text("language", "native").texts("files", search.files).numbers("places", search.places);
}

Record describe_python(const PythonStack& stack) {
  std::vector<std::string> files, functions;
  std::vector<uint64_t> lines;
  for (const PythonStack::Line& line : stack.lines()) {
    files.push_back(line.file);
    functions.push_back(line.function);
    lines.push_back(line.number);
  }
  Record record("stack");
  return record.text("language", "python").texts("files", files).texts("functions", functions).numbers("places", lines);
}

}  // namespace

template <typename Describe>
uint32_t Stacks::intern(uint64_t hash, Describe describe) {
  std::unique_lock lock(mutex_);
  if (auto found = ids_.find(hash); found != ids_.end()) return found->second;
  if (ids_.size() == kMostStacks) return 0;
  const uint32_t id = ids_.size() + 1;
  ids_[hash] = id;
  lock.unlock();
  spool_.write(describe().number("id", id));
  return id;
}

uint32_t Stacks::take() {
  if (const PythonStack python; !python.empty()) return intern(python.hash(), [&] { return describe_python(python); });
  const std::vector<uintptr_t> addresses = return_addresses();
  const std::string_view bytes(reinterpret_cast<const char*>(addresses.data()), addresses.size() * sizeof(uintptr_t));
  return intern(std::hash<std::string_view>{}(bytes), [&] { return describe_native(addresses); });
}

// At random, since every Nth launch would keep meeting the same one of the sites that take turns.
[[gnu::hot]] StackSample Stacks::sample(uint64_t earlier_launches, uint32_t weight) {
  thread_local std::minstd_rand random;
  const uint32_t of_all = std::min(1 + earlier_launches / kAllOfTheFirst, kLargestWeight);
  const uint32_t one_in = (of_all + weight - 1) / weight;
  return random() % one_in == 0 ? StackSample{take(), one_in * weight} : StackSample{};
}

}  // namespace ikp

// What each copy of NVTX in the program calls in the library that NVTX_INJECTION64_PATH names.
//
// NVTX hands a tool tables of function pointers to fill in. Their layout is fixed for all of NVTX 3, and is declared
// here so that building the collector needs no more headers.
#include <set>

#include "common/lifetime.h"
#include "common/ranges.h"
#include "common/utf8.h"

namespace ikp::nvtx {
namespace {

using Function = void (*)();
using Table = Function**;

struct Callbacks {
  size_t size;
  int (*module_table)(int module, Table* table, unsigned* size);
};
constexpr uint32_t kCallbacksTable = 1;
constexpr int kCoreModule = 1, kDomainModule = 5;

struct Attributes {
  uint16_t version, size;
  uint32_t category;
  int32_t color_type;
  uint32_t color;
  int32_t payload_type, reserved;
  uint64_t payload;
  int32_t message_type;
  const void* message;
};
constexpr int32_t kAscii = 1, kWide = 2, kRegistered = 3;

// Each of these is a range's name, in one of the forms that NVTX has.
std::string_view name_in(const char* text) { return text ? text : ""; }

std::string name_in(const wchar_t* text) {
  std::string name;
  while (text && *text) append_utf8(name, *text++);
  return name;
}

std::string name_in(const Attributes* attributes) {
  if (!attributes) return "";
  if (attributes->message_type == kWide) return name_in(static_cast<const wchar_t*>(attributes->message));
  const bool is_text = attributes->message_type == kAscii || attributes->message_type == kRegistered;
  return std::string(name_in(is_text ? static_cast<const char*>(attributes->message) : nullptr));
}

// No exception may reach the program, and the child of a fork may have inherited a lock.
template <typename Step>
auto guarded(Step step) -> decltype(step()) {
  try {
    if (!is_forked_child()) return step();
  } catch (const std::exception&) {
  }
  return decltype(step())();
}

template <typename Name>
int push_in(const void* domain, Name name) {
  return guarded([&] { return ranges().push(domain, name_in(name)); });
}

template <typename Name>
int push(Name name) {
  return push_in(nullptr, name);
}

int pop_in(const void* domain) {
  return guarded([&] { return ranges().pop(domain); });
}

int pop() { return pop_in(nullptr); }

template <typename Name>
uint64_t start(Name name) {
  return guarded([&] { return ranges().start(name_in(name)); });
}

uint64_t start_in(const void*, const Attributes* name) { return start(name); }

void end(uint64_t id) {
  guarded([&] { ranges().end(id); });
}

void end_in(const void*, uint64_t id) { end(id); }

// The handle of a domain or of a registered string is its text, kept for good.
template <typename Name>
const char* handle_for(Name name) {
  return guarded([&] {
    static auto* mutex = new std::mutex;
    static auto* texts = new std::set<std::string>;
    std::lock_guard lock(*mutex);
    return texts->emplace(name_in(name)).first->c_str();
  });
}

template <typename Name>
const char* handle_in(const void*, Name name) {
  return handle_for(name);
}

struct Entry {
  template <typename Typed>
  Entry(unsigned index, Typed* function) : index(index), function(reinterpret_cast<Function>(function)) {}
  unsigned index;
  Function function;
};

void fill(const Callbacks& callbacks, int module, std::initializer_list<Entry> entries) {
  Table table = nullptr;
  unsigned size = 0;
  if (!callbacks.module_table(module, &table, &size)) return;
  for (const Entry& entry : entries)
    if (entry.index < size && table[entry.index]) *table[entry.index] = entry.function;
}

}  // namespace
}  // namespace ikp::nvtx

extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t)) {
  using namespace ikp::nvtx;
  const auto* callbacks = static_cast<const Callbacks*>(export_table(kCallbacksTable));
  if (!callbacks) return 0;
  fill(*callbacks, kCoreModule,
       {{4, &start<const Attributes*>},
        {5, &start<const char*>},
        {6, &start<const wchar_t*>},
        {7, &end},
        {8, &push<const Attributes*>},
        {9, &push<const char*>},
        {10, &push<const wchar_t*>},
        {11, &pop}});
  fill(*callbacks, kDomainModule,
       {{2, &start_in},
        {3, &end_in},
        {4, &push_in<const Attributes*>},
        {5, &pop_in},
        {10, &handle_in<const char*>},
        {11, &handle_in<const wchar_t*>},
        {12, &handle_for<const char*>},
        {13, &handle_for<const wchar_t*>}});
  return 1;
}

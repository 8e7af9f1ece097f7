#include "run/python_stack.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <optional>
#include <string_view>

#include "common/process.h"
#include "common/utf8.h"

namespace ikp {
namespace {

constexpr size_t kUsualPythonFrames = 64, kMostPythonFrames = 200;
constexpr int kAbsent = -1;

// Offsets in the structs of a 64-bit CPython that has the GIL.
struct Layout {
  std::string_view version;
  int thread_frame, cframe_frame;  // In 3.11 and 3.12 the thread points to a `cframe`, and that to the frame.
  int frame_previous, frame_code, frame_instruction;
  int code_start;  // Absent where a frame holds its instruction's index instead of its address.
  int code_file, code_name;
  int ascii_data, wider_data;  // In a string.
};
constexpr Layout kLayouts[] = {
    {"3.10.", 24, kAbsent, 24, 32, 96, kAbsent, 104, 112, 48, 72},
    {"3.11.", 56, 8, 48, 32, 56, 184, 112, 120, 48, 72},
    {"3.12.", 56, 0, 8, 0, 56, 192, 112, 120, 40, 56},
    {"3.13.", 72, kAbsent, 8, 0, 56, 200, 112, 120, 40, 56},
    {"3.14.", 72, kAbsent, 8, 0, 56, 208, 112, 120, 40, 56},
};
constexpr int kObjectType = 8, kStringLength = 16, kStringState = 32;
constexpr uintptr_t kReferenceTags = 3;  // The low bits of a frame's pointer to its code, from 3.14.

using Address = const char*;

struct Python {
  const Layout& layout;
  Address code_type;
  Address (*this_thread)();
  int (*line_at)(Address code, int instruction);
};

template <typename Pointer>
Pointer python_symbol(const char* name) {
  return reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
}

std::optional<Python> find_python() {
  auto version = python_symbol<const char* (*)()>("Py_GetVersion");
  auto code_type = python_symbol<Address>("PyCode_Type");
  auto this_thread = python_symbol<Address (*)()>("PyGILState_GetThisThreadState");
  auto line_at = python_symbol<int (*)(Address, int)>("PyCode_Addr2Line");
  // Only a build without the GIL has this function, and its objects are laid out otherwise.
  if (!version || !code_type || !this_thread || !line_at || python_symbol<void*>("_Py_DecRefShared")) return {};
  for (const Layout& layout : kLayouts)
    if (std::string_view(version()).rfind(layout.version, 0) == 0)
      return Python{layout, code_type, this_thread, line_at};
  return {};
}

const std::optional<Python>& python() {
  static const std::optional<Python> found = find_python();
  return found;
}

// Reads memory that is known to be there.
struct Direct {
  template <typename T>
  T at(Address address, int offset) const {
    T value;
    std::memcpy(&value, address + offset, sizeof value);
    return value;
  }
};

// Reads memory that may not be there, and gives zeros if it is not: `write` fails where a load would crash.
class Careful {
 public:
  Careful() {
    if (pipe2(pipe_, O_CLOEXEC | O_NONBLOCK) != 0) pipe_[0] = pipe_[1] = -1;
  }
  Careful(const Careful&) = delete;
  ~Careful() { close(pipe_[0]), close(pipe_[1]); }

  template <typename T>
  T at(Address address, int offset) const {
    T value{};
    const bool whole =
        write(pipe_[1], address + offset, sizeof value) > 0 && read(pipe_[0], &value, sizeof value) == sizeof value;
    return whole ? value : T{};
  }

 private:
  int pipe_[2];
};

template <typename Memory>
Address top_frame(const Memory& memory, Address thread) {
  const Layout& layout = python()->layout;
  Address frame = memory.template at<Address>(thread, layout.thread_frame);
  return frame && layout.cframe_frame != kAbsent ? memory.template at<Address>(frame, layout.cframe_frame) : frame;
}

// Null for the frames that mark a call from C.
template <typename Memory>
Address code_of(const Memory& memory, Address frame) {
  const uintptr_t tagged = memory.template at<uintptr_t>(frame, python()->layout.frame_code);
  auto code = reinterpret_cast<Address>(tagged & ~kReferenceTags);
  return code && memory.template at<Address>(code, kObjectType) == python()->code_type ? code : nullptr;
}

void add_frames(Address thread, std::vector<PythonStack::Frame>& frames) {
  const Layout& layout = python()->layout;
  const Direct memory;
  Address frame = top_frame(memory, thread);
  for (; frame && frames.size() < kMostPythonFrames; frame = memory.at<Address>(frame, layout.frame_previous)) {
    Address code = code_of(memory, frame);
    if (!code) continue;
    frames.push_back({code, layout.code_start == kAbsent
                                ? 2 * memory.at<int>(frame, layout.frame_instruction)
                                : memory.at<Address>(frame, layout.frame_instruction) - (code + layout.code_start)});
  }
}

// A string's characters, which are 1, 2 or 4 bytes wide.
std::pair<std::string_view, size_t> characters(Address string) {
  const Direct memory;
  const unsigned state = memory.at<uint8_t>(string, kStringState);
  const size_t width = state >> 2 & 7;
  const bool is_compact = state >> 5 & 1, is_ascii = state >> 6 & 1;
  if (!is_compact) return {"", 1};
  Address data = string + (is_ascii ? python()->layout.ascii_data : python()->layout.wider_data);
  return {{data, width * memory.at<size_t>(string, kStringLength)}, width};
}

std::string text_of(Address string) {
  const auto [bytes, width] = characters(string);
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += width) {
    uint32_t code = 0;
    std::memcpy(&code, &bytes[at], width);
    append_utf8(text, code);
  }
  return text;
}

// Whether the thread is in PyTorch's call of the autograd engine, where it stays until the backward pass is over.
bool waits_for_backward(Address thread) {
  constexpr char kWaiting[] = "_engine_run_backward";
  const Careful memory;
  Address code = code_of(memory, top_frame(memory, thread));
  if (!code) return false;
  Address name = memory.at<Address>(code, python()->layout.code_name);
  const auto letters = memory.at<std::array<char, sizeof kWaiting>>(name, python()->layout.ascii_data);
  return std::memcmp(letters.data(), kWaiting, sizeof kWaiting) == 0;
}

// A build that is laid out otherwise must not crash the program, so the first frame that is met is read carefully.
bool is_laid_out_as_expected(Address thread) {
  static std::atomic<bool> seen{false};
  if (!seen) {
    const Careful memory;
    seen = code_of(memory, top_frame(memory, thread)) != nullptr;
  }
  return seen;
}

}  // namespace

PythonStack::PythonStack() {
  static std::atomic<Address> last_forward_thread{nullptr};
  if (!python()) return;
  frames_.reserve(kUsualPythonFrames);
  Address thread = python()->this_thread();
  if (thread && is_laid_out_as_expected(thread)) add_frames(thread, frames_);
  if (!is_autograd_thread()) {
    if (!frames_.empty()) last_forward_thread = thread;
  } else if (Address caller = last_forward_thread; caller && waits_for_backward(caller)) {
    add_frames(caller, frames_);
  }
}

// With the end of the file's name, since a notebook's next cell may get the address of the last one's code.
uint64_t PythonStack::hash() const {
  constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;
  constexpr size_t kEndBytes = 24;
  uint64_t hash = 0;
  for (const auto& [code, instruction] : frames_) {
    const std::string_view file = characters(Direct().at<Address>(code, python()->layout.code_file)).first;
    const std::string_view end = file.substr(file.size() - std::min(file.size(), kEndBytes));
    for (uint64_t part :
         {reinterpret_cast<uintptr_t>(code), uintptr_t(instruction), std::hash<std::string_view>{}(end)})
      hash = (hash ^ hash >> 32 ^ part) * kMixer;
  }
  return hash;
}

std::vector<PythonStack::Line> PythonStack::lines() const {
  const Layout& layout = python()->layout;
  std::vector<Line> lines;
  for (const auto& [code, instruction] : frames_)
    lines.push_back({text_of(Direct().at<Address>(code, layout.code_file)),
                     text_of(Direct().at<Address>(code, layout.code_name)),
                     uint64_t(std::max(python()->line_at(code, instruction), 0))});
  return lines;
}

}  // namespace ikp

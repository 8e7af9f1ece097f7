// The Python frames of the calling thread, read without the GIL.
//
// That is safe because the thread is here, and so its frames stand still. CPython has no call for it, so the fields
// are read at their offsets, which are fixed within a minor version.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ikp {

class PythonStack {
 public:
  struct Line {
    std::string file, function;
    uint64_t number;
  };
  struct Frame {
    const char* code;
    intptr_t instruction;  // Bytes from the code's start.
  };

  // Empty where the thread runs no Python, or a version that is not known. For one of PyTorch's autograd threads, it
  // goes on with the stack of the thread that called `backward`.
  PythonStack();

  bool empty() const { return frames_.empty(); }
  uint64_t hash() const;
  // Innermost first.
  std::vector<Line> lines() const;

 private:
  std::vector<Frame> frames_;
};

}  // namespace ikp

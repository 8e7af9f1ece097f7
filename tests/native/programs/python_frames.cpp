// Prints the Python frames of the thread that calls it.
#include <cstdio>

#include "run/python_stack.h"

extern "C" __attribute__((visibility("default"))) void print_frames() {
  for (const auto& line : ikp::PythonStack().lines())
    std::printf("%s:%lu %s\n", line.file.c_str(), line.number, line.function.c_str());
  std::fflush(stdout);
}

// The names of each module's __device__ and __constant__ variables, which the driver cannot list.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ikp::capture {

// Reads a cubin's symbol table. What is damaged or unknown gives no names.
std::vector<std::string> variables_in(std::string_view cubin);

}  // namespace ikp::capture

// Putting a probe before each memory operand of a kernel and of what it calls.
#pragma once

#include <nvbit.h>

#include <string>

namespace ikp {

// Probes the instructions whose opcode is among the space-separated `opcodes`, and returns a line for each site:
// function, offset, number of the memory operand, and mnemonic, with tabs between them.
std::string insert_probes(CUcontext context, CUfunction kernel, const std::string& opcodes, CUdeviceptr channel);

}  // namespace ikp

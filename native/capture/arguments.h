// What a replay needs of the launch call itself.
#pragma once

#include "common/instrument.h"
#include "common/spool.h"

namespace ikp::capture {

// The parameters, laid out as the kernel takes them.
std::string parameters_of(const Launch& launch);
// A record that names the launch: its kernel, its ordinal, and the shape of its group.
Record record_about(const char* kind, const Launch& launch);
// Adds the shape as it was given, and the attributes of the launch and of its function.
void describe(const Launch& launch, Record& record);

}  // namespace ikp::capture

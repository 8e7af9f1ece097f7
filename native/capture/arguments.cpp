#include "capture/arguments.h"

#include <cstring>

#include "common/driver.h"

namespace ikp::capture {
namespace {

// How many 32-bit words of an attribute are kept. The rest concern streams and events, which a replay does not share.
// They are given by number, since older headers lack some of the names.
unsigned words_kept(unsigned attribute) {
  switch (attribute) {
    case 2:   // COOPERATIVE
    case 5:   // CLUSTER_SCHEDULING_POLICY_PREFERENCE
    case 14:  // PREFERRED_SHARED_MEMORY_CARVEOUT
      return 1;
    case 4:   // CLUSTER_DIMENSION
    case 11:  // PREFERRED_CLUSTER_DIMENSION
      return 3;
    default:
      return 0;
  }
}

// Rows of an id and three words.
std::vector<uint64_t> launch_attributes(const Given& given) {
  std::vector<uint64_t> rows;
  for (unsigned i = 0; i < given.attribute_count; ++i) {
    const CUlaunchAttribute& attribute = given.attributes[i];
    uint32_t words[3] = {};
    std::memcpy(words, &attribute.value, words_kept(attribute.id) * sizeof *words);
    // Zero is each one's default, but for the carve-out.
    if (words[0] || attribute.id == 14) rows.insert(rows.end(), {attribute.id, words[0], words[1], words[2]});
  }
  return rows;
}

// Rows of an id and a value, for those that a program can set.
std::vector<uint64_t> function_attributes(CUfunction function) {
  std::vector<uint64_t> rows;
  for (auto id : {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                  CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
                  CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                  CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE}) {
    int value = 0;
    const int unset = id == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ? -1 : 0;
    if (IKP_DRIVER(cuFuncGetAttribute)(&value, id, function) == CUDA_SUCCESS && value > unset)
      rows.insert(rows.end(), {static_cast<uint64_t>(id), static_cast<uint64_t>(value)});
  }
  return rows;
}

std::string packed_parameters(void** extra) {
  const char* buffer = nullptr;
  size_t size = 0;
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<const size_t*>(extra[1]);
  }
  return buffer ? std::string(buffer, size) : std::string();
}

std::vector<uint64_t> flat(const Shape& shape) {
  return {shape.grid[0],  shape.grid[1],  shape.grid[2],     shape.block[0],
          shape.block[1], shape.block[2], shape.shared_bytes};
}

}  // namespace

std::string parameters_of(const Launch& launch) {
  if (!launch.given.values) return packed_parameters(launch.given.extra);
  CUfunction function = function_of(launch.kernel.handle);
  std::string bytes;
  size_t offset = 0, size = 0;
  // Asking past the last one is the only way to learn how many there are.
  for (size_t i = 0; IKP_DRIVER(cuFuncGetParamInfo)(function, i, &offset, &size) == CUDA_SUCCESS; ++i) {
    bytes.resize(std::max(bytes.size(), offset + size));
    std::memcpy(&bytes[offset], launch.given.values[i], size);
  }
  return bytes;
}

void describe(const Launch& launch, Record& record) {
  record.numbers("given", flat(launch.given.shape))
      .numbers("attributes", launch_attributes(launch.given))
      .numbers("function_attributes", function_attributes(function_of(launch.kernel.handle)));
}

Record record_about(const char* kind, const Launch& launch) {
  Record record(kind);
  record.number("kernel", launch.kernel.id).number("ordinal", launch.ordinal);
  record.numbers("shape", flat(launch.group.shape));
  return record;
}

}  // namespace ikp::capture

#include "common/process.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cctype>
#include <chrono>
#include <cstdlib>

#include "common/driver.h"

namespace ikp {

Record process_record(const char* collector) {
  using namespace std::chrono;
  Record record("ikp-wb spool");
  record.number("format", 2).text("collector", collector).number("pid", getpid());
  record.number("started_ms", duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count());
  // Innermost launcher first: torchrun may run under srun. workbench/record/ranks.py has the same list.
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                           "PALS_RANKID", "FLUX_TASK_RANK", "SLURM_PROCID"}) {
    const char* rank = std::getenv(name);
    if (rank && std::isdigit(static_cast<unsigned char>(*rank)))
      return record.number("rank", std::strtoull(rank, nullptr, 10));
  }
  return record;
}

Record device_record(CUdevice device) {
  auto attribute = [device](CUdevice_attribute which) {
    int value = 0;
    IKP_CUDA(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  char name[256] = {};
  int driver = 0;
  IKP_CUDA(cuDeviceGetName, name, sizeof name - 1, device);
  IKP_CUDA(cuDriverGetVersion, &driver);
  return Record("device")
      .number("index", device)
      .text("name", name)
      .number("driver_cuda", driver)
      .number("sm", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                        attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR))
      .number("sm_count", attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT))
      .number("clock_khz", attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE))
      .number("memory_clock_khz", attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE))
      .number("memory_bus_bits", attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH))
      .number("l2_bytes", attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE))
      .number("threads_per_sm", attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR))
      .number("registers_per_sm", attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR))
      .number("shared_bytes_per_sm", attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
}

uint32_t thread_id() {
  thread_local const uint32_t id = syscall(SYS_gettid);
  return id;
}

[[gnu::hot]] bool is_autograd_thread() {
  thread_local const bool is_so = [] {
    char name[16] = {};
    prctl(PR_GET_NAME, name);
    return std::string_view(name).rfind("pt_autograd", 0) == 0;
  }();
  return is_so;
}

}  // namespace ikp

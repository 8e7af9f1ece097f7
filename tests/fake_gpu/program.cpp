// Drives the capturing instrument as the collector would, over the fake driver.
//   program CUBIN KERNEL LAUNCH...     where a launch is BLOCKS:NANOSECONDS
#include <fstream>
#include <iterator>

#include "capture/arguments.cpp"
#include "capture/capture.cpp"
#include "capture/choice.cpp"
#include "capture/pages.cpp"
#include "capture/regions.cpp"
#include "capture/snapshot.cpp"
#include "capture/variables.cpp"
#include "common/driver.cpp"
#include "common/failure.cpp"
#include "common/kernel.cpp"
#include "common/kernels.cpp"
#include "common/settings.cpp"
#include "common/spool.cpp"

using namespace ikp;

uint64_t filled(size_t bytes = 4096) {
  CUdeviceptr address;
  IKP_CUDA(cuMemAlloc, &address, bytes);
  for (int i = 0; i < 1024; ++i) reinterpret_cast<int*>(address)[i] = i * 7 % 1001 + 1;
  return address;
}

uint64_t holding(uint64_t first, uint64_t second) {
  auto* words = reinterpret_cast<uint64_t*>(filled());
  words[0] = first, words[1] = second;
  return reinterpret_cast<uint64_t>(words);
}

std::vector<uint64_t> parameters_for(const std::string& kernel, CUmodule module) {
  if (kernel == "chained") return {holding(holding(filled(), filled()), holding(filled(), filled()))};
  if (kernel == "pooled") {
    const uint64_t pool = filled(64 << 20);
    return {pool + (40 << 20), pool};
  }
  if (kernel == "variables") {
    CUdeviceptr address;
    size_t size;
    IKP_CUDA(cuModuleGetGlobal, &address, &size, module, "weights");
    *reinterpret_cast<int*>(address) = 5;
    IKP_CUDA(cuModuleGetGlobal, &address, &size, module, "totals");
    return {address};
  }
  filled();  // Nothing points to it.
  return {filled(), filled(), 1000};
}

int main(int argc, char** argv) {
  std::ifstream file(argv[1], std::ios::binary);
  const std::string cubin(std::istreambuf_iterator<char>(file), {});
  CUmodule module;
  Kernel kernel;
  kernel.id = 1, kernel.name = argv[2];
  kernel.module = kernel.name == "variables" ? 0 : 1;  // As when a copy to a variable has loaded the module.
  IKP_CUDA(cuModuleLoadData, &module, cubin.data());
  IKP_CUDA(cuModuleGetFunction, &kernel.handle, module, argv[2]);

  Spool spool(text_setting("SPOOL"));
  Kernels kernels(spool);
  std::map<unsigned, Group> groups;
  std::vector<std::pair<Group*, unsigned>> unreported;  // As CUPTI holds times back.
  const std::unique_ptr<Instrument> capturer = make_capturer(spool, [&] {
    for (auto [group, nanoseconds] : std::exchange(unreported, {})) group->measured(nanoseconds);
  });
  capturer->module_loaded(1, cubin);
  std::vector<uint64_t> parameters = parameters_for(kernel.name, module);
  parameters.resize(3);
  void* values[] = {&parameters[0], &parameters[1], &parameters[2]};

  for (int i = 3; i < argc; ++i) {
    unsigned blocks, nanoseconds;
    sscanf(argv[i], "%u:%u", &blocks, &nanoseconds);
    const Shape shape{{blocks, 1, 1}, {256, 1, 1}};
    Group& group = groups.try_emplace(blocks, kernels, kernel, blocks, shape, false).first->second;
    const Launch launch = launch_of(group, {shape, values}, nullptr);
    const bool wanted = capturer->wants(launch) == Demand::now;
    if (wanted) capturer->begin(launch);
    IKP_CUDA(cuLaunchKernel, kernel.handle, blocks, 1, 1, 256, 1, 1, 0, nullptr, values, nullptr);
    if (wanted) capturer->end(launch, true);
    group.launched(Route::direct);
    unreported.emplace_back(&group, nanoseconds);
  }
}

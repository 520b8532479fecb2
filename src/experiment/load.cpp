#include "experiment/load.hpp"

namespace truewatt {

std::unique_ptr<Load> make_load(LoadKind kind, const std::string& gpu) {
  if (kind == LoadKind::kCpu) return make_cpu_load();
  return kind == LoadKind::kHip ? make_hip_load(gpu) : make_cuda_load(gpu, kind == LoadKind::kCudaMemory);
}

}  // namespace truewatt

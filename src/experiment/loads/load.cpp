#include "experiment/loads/load.hpp"

namespace truewatt {

std::unique_ptr<Load> make_load(LoadKind kind, const std::string& gpu) {
  if (kind == LoadKind::kCpu) return make_cpu_load();
  return kind == LoadKind::kHip ? make_hip_load(gpu) : make_cuda_load(gpu, kind == LoadKind::kCudaMemory);
}

void bind_load(Options& options, LoadChoice& load) {
  options.choice("--load", "KIND", "By default what suits the device", names_of<LoadKind>(),
                 [&](std::size_t i) { load.kind = static_cast<LoadKind>(i); });
  options.text("--gpu", "N", "The GPU to load, by index or UUID; by default the first", load.gpu);
}

}  // namespace truewatt

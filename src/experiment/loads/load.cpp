#include "experiment/loads/load.hpp"

namespace truewatt {

std::unique_ptr<Load> make_load(LoadKind kind, const std::string& gpu) {
  if (kind == LoadKind::kCpu) return make_cpu_load();
  return is_hip(kind) ? make_hip_load(gpu, kind) : make_cuda_load(gpu, kind);
}

void bind_load(Options& options, LoadChoice& load) {
  options.choice("--load", "KIND", "By default what suits the device", names_of<LoadKind>(),
                 [&](std::size_t i) { load.kind = static_cast<LoadKind>(i); });
  options.text("--gpu", "N", "The GPU to load, by index or UUID; by default the first", load.gpu);
}

}  // namespace truewatt

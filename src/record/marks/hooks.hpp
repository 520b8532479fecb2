#pragma once

#include <vector>

#include "core/data/warning.hpp"

namespace truewatt {

struct HookChoice {
  bool annotations = true;  ///< NVTX and Kokkos
  bool kernels = false;     ///< CUPTI
  bool torch = false;
  bool mpi_clocks = false;
  bool mpi_calls = false;  ///< with the clocks
};

/// Sets the variables that make commands started from now on load our hooks, unless another tool has set them.
/// Returns what the user should know. Throws an Error if our library for something that was asked for is missing.
std::vector<Warning> offer_hooks(const HookChoice& choice);

}  // namespace truewatt

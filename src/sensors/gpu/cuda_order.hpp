#pragma once

#include <string>
#include <vector>

namespace truewatt {

/// The UUIDs of all GPUs as CUDA numbers them, which is fastest first unless CUDA_DEVICE_ORDER says otherwise. Empty if
/// CUDA does not answer within seconds. A child process asks, so that this one stays free of CUDA.
std::vector<std::string> cuda_order();

}  // namespace truewatt

#pragma once

#include <memory>

#include "sensors/gpu/nvml_session.hpp"
#include "sensors/source.hpp"

namespace truewatt {

/// It has no channels if the card reports neither power nor energy. `index` is NVML's.
std::shared_ptr<Source> open_nvidia_gpu(std::shared_ptr<NvmlSession> session, nvml::Handle gpu, unsigned index);

}  // namespace truewatt

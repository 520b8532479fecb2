#pragma once

#include <string>
#include <string_view>

#include "core/sensor/sensor_model.hpp"

namespace truewatt {

std::string prior_to_json(const ModelPrior& prior);
/// Throws an Error that names `file`.
ModelPrior prior_from_json(std::string_view text, const std::string& file);

}  // namespace truewatt

#pragma once

#include <string>
#include <string_view>

#include "core/data/event.hpp"
#include "core/sensor/sensor_model.hpp"

namespace truewatt {

std::string prior_to_json(const ModelPrior& prior);
/// Throws an Error that names `file`.
ModelPrior prior_from_json(std::string_view text, const std::string& file);

/// An event's numbers and texts, as one object.
std::string details_to_json(const Event& event);
/// Returns false if that is no such object.
bool details_from_json(std::string_view text, Event& event);

}  // namespace truewatt

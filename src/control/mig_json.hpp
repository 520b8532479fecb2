#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include "control/mig_layout.hpp"

namespace truewatt {

/// A layout that was read from a GPU, as the journal holds it.
nlohmann::json layout_as_json(const MigLayout& layout);
/// Nothing unless all of it is there.
std::optional<MigLayout> layout_from_json(const nlohmann::json& json);

}  // namespace truewatt

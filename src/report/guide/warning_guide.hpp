#pragma once

#include <string_view>

#include "core/data/warning.hpp"

namespace truewatt {

/// A warning's background, for someone who meets it for the first time.
struct WarningGuide {
  WarningCode code;
  std::string_view meaning;
  std::string_view remedy;
};

const WarningGuide& guide_to(WarningCode code);

}  // namespace truewatt

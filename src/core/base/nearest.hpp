#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace truewatt {

/// The start of a remedy, such as "did you mean 'analyze'? ". Empty if no name is close to what was typed.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names);

}  // namespace truewatt

#pragma once

#include <string>

namespace truewatt {

/// One of truewatt's JSON results, with the secrets masked that an earlier version left in its commands.
std::string without_secrets(const std::string& json);

}  // namespace truewatt

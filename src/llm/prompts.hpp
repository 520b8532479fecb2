#pragma once

#include <string>
#include <vector>

namespace truewatt {

/// Each prompt of a text or JSON Lines file, as the JSON of a chat's messages. Throws an Error.
std::vector<std::string> read_prompts(const std::string& path);

}  // namespace truewatt

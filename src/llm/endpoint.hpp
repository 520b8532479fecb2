#pragma once

#include <string>
#include <vector>

#include "platform/http.hpp"

namespace truewatt {

/// A server's address, less any "/v1" and what follows it.
std::string root_of(const Url& url);
/// Where its chat, models and the like are.
std::string api_of(const Url& url);

/// From OPENAI_API_KEY; empty if there is none. Throws a UsageError.
std::string api_key();
std::vector<std::string> key_headers();

}  // namespace truewatt

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace truewatt {

/// Puts "***" for the values of keys, tokens and passwords, and for credentials in URLs. The text may be a shell line,
/// a URL or JSON. Masking it again changes nothing.
std::string mask_secrets(std::string_view text);
/// The same for a command's arguments, each of which may be such a text.
std::vector<std::string> mask_secrets(const std::vector<std::string>& arguments);
/// For a text that repeats these arguments, but no longer shows where one with blanks in it ends.
std::string mask_secrets(std::string text, const std::vector<std::string>& arguments);

/// Whether an option or variable of this name holds a secret, as HF_TOKEN does and --max-tokens does not.
bool names_secret(std::string_view name);

}  // namespace truewatt

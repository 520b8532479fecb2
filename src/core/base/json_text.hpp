#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace truewatt {

constexpr int kDeepestJson = 64;

/// A discarded value if the text is not JSON, or is nested so deep that copying it could overflow the stack.
inline nlohmann::json parse_json(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= kDeepestJson; ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (!in_string) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
  }
  if (depth > kDeepestJson) return nlohmann::json::value_t::discarded;
  return nlohmann::json::parse(text, nullptr, false);
}

/// What lies at a path such as "/usage/prompt_tokens", or null.
inline const nlohmann::json& json_at(const nlohmann::json& whole, const std::string& path) {
  static const nlohmann::json kNothing;
  const nlohmann::json::json_pointer pointer(path);
  return whole.is_structured() && whole.contains(pointer) ? whole.at(pointer) : kNothing;
}

inline std::optional<double> json_number(const nlohmann::json& whole, const std::string& path) {
  const nlohmann::json& found = json_at(whole, path);
  return found.is_number() ? std::optional(found.get<double>()) : std::nullopt;
}

/// Empty if there is none.
inline std::string json_string(const nlohmann::json& whole, const std::string& path) {
  const nlohmann::json& found = json_at(whole, path);
  return found.is_string() ? found.get<std::string>() : "";
}

/// The members of an object; one that is no string is empty.
inline std::map<std::string, std::string> json_texts(const nlohmann::json& json, const std::string& path) {
  std::map<std::string, std::string> texts;
  for (const auto& item : json_at(json, path).items())
    texts[item.key()] = item.value().is_string() ? item.value().get<std::string>() : "";
  return texts;
}

}  // namespace truewatt

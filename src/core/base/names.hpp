#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace truewatt {

/// Specialised with `kAll`, an array of the names under which an enum's values appear in files and output.
template <typename Enum>
struct Names;

template <typename Enum>
constexpr std::string_view name_of(Enum value) {
  return Names<Enum>::kAll.at(static_cast<std::size_t>(value));
}

template <typename Enum>
std::vector<std::string> names_of() {
  return {Names<Enum>::kAll.begin(), Names<Enum>::kAll.end()};
}

template <typename Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  for (std::size_t i = 0; i < Names<Enum>::kAll.size(); ++i) {
    if (Names<Enum>::kAll[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace truewatt

#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace truewatt {

/// A heading of a table of named columns, however it is spelled: "Start_Time [ms]" and "startTime" are "start".
struct Heading {
  explicit Heading(std::string_view cell);

  std::string words;  ///< in lower case, with a blank between them
  std::optional<double> unit_s;
};

/// How many rows may stand above the header.
constexpr int kMostTitleRows = 20;

}  // namespace truewatt

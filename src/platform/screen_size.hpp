#pragma once

#include <cstddef>

namespace truewatt {

struct ScreenSize {
  std::size_t columns = 80;
  std::size_t rows = 24;

  bool operator==(const ScreenSize&) const = default;
};

/// Of the terminal on standard output. For a pipe or a file, what COLUMNS and LINES say, or 80 by 24.
ScreenSize screen_size();

}  // namespace truewatt

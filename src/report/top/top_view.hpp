#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "core/base/names.hpp"

namespace truewatt {

enum class TopOrder { kPower, kEnergy, kMemory, kPid };
template <>
struct Names<TopOrder> {
  static constexpr std::array<std::string_view, 4> kAll{"power", "energy", "memory", "pid"};
};

/// What the keys have chosen.
struct TopView {
  static constexpr std::array<std::size_t, 6> kIntervalsPerColumn{1, 2, 5, 10, 30, 60};

  /// Takes a key as the terminal sends it, with all of an arrow's bytes.
  void press(std::string_view key, std::size_t devices, std::size_t processes) {
    if (key == "-" && zoom + 1 < kIntervalsPerColumn.size()) ++zoom;
    if ((key == "+" || key == "=") && zoom > 0) --zoom;
    if (key == "s") order = static_cast<TopOrder>((static_cast<std::size_t>(order) + 1) % Names<TopOrder>::kAll.size());
    if ((key == "j" || key == "\x1b[B" || key == "\x1bOB") && first_process + 1 < processes) ++first_process;
    if ((key == "k" || key == "\x1b[A" || key == "\x1bOA") && first_process > 0) --first_process;
    if (key == "d" || key == "\t") {
      const std::size_t next = only ? *only + 1 : 0;
      only = next < devices ? std::optional(next) : std::nullopt;
      first_process = 0;
    }
  }

  std::size_t zoom = 0;
  TopOrder order = TopOrder::kPower;
  std::size_t first_process = 0;
  std::optional<std::size_t> only;  ///< the one device to show
};

}  // namespace truewatt

#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/base/names.hpp"

namespace truewatt {

enum class Boundary { kGpu, kCpu, kComponents, kNode, kFacility };
template <>
struct Names<Boundary> {
  static constexpr std::array<std::string_view, 5> kAll{"gpu", "cpu", "components", "node", "facility"};
};

/// What the user says lies between the sensors and the bill. None of it is ever assumed.
struct Scaling {
  std::optional<double> node_factor;
  std::optional<double> pue;
  std::optional<double> price_per_kwh;
  std::optional<double> grams_per_kwh;  ///< of CO2e

  [[nodiscard]] bool is_scaled() const { return node_factor || pue; }
  [[nodiscard]] double factor() const { return node_factor.value_or(1) * pue.value_or(1); }
};

/// What the user wants the total to cover.
struct Selection {
  std::vector<std::string> gpus;  ///< indices, ids or UUIDs; empty for the default
  std::optional<Boundary> boundary;
  Scaling scaling;
  std::vector<std::string> devices;  ///< ids; if any, just these

  /// Whether the GPUs that a server holds may stand for the total.
  [[nodiscard]] bool leaves_gpus_open() const {
    return gpus.empty() && boundary.value_or(Boundary::kGpu) == Boundary::kGpu && !scaling.pue;
  }
};

/// Fills in from a recording what is not given. Throws a UsageError if the parts contradict each other.
Selection merge(const Selection& given, const Selection& recorded);

}  // namespace truewatt

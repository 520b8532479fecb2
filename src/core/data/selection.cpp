#include "core/data/selection.hpp"

#include <fmt/format.h>

#include "core/base/error.hpp"

namespace truewatt {

Selection merge(const Selection& given, const Selection& recorded) {
  Selection merged = given;
  const auto fill = [](auto& field, const auto& from) { field = field ? field : from; };
  Scaling& scaling = merged.scaling;
  if (!given.devices.empty() && (given.boundary || !given.gpus.empty()))
    throw UsageError("--devices says all that the total covers", "leave out --gpu and --boundary");
  if (given.gpus.empty()) merged.gpus = recorded.gpus;
  if (given.gpus.empty() && !given.scaling.is_scaled()) fill(merged.boundary, recorded.boundary);
  if (!given.boundary) {
    fill(scaling.node_factor, recorded.scaling.node_factor);
    fill(scaling.pue, recorded.scaling.pue);
  }
  fill(scaling.price_per_kwh, recorded.scaling.price_per_kwh);
  fill(scaling.grams_per_kwh, recorded.scaling.grams_per_kwh);

  const Boundary implied = scaling.pue ? Boundary::kFacility : Boundary::kNode;
  if (merged.boundary == Boundary::kFacility && !scaling.pue)
    throw UsageError("the boundary 'facility' needs a PUE", "add your site's, such as --pue 1.2");
  if (scaling.is_scaled() && merged.boundary.value_or(implied) != implied) {
    throw UsageError(
        fmt::format("{} gives the boundary '{}'", scaling.pue ? "--pue" : "--node-factor", name_of(implied)),
        "leave out --boundary");
  }
  return merged;
}

}  // namespace truewatt

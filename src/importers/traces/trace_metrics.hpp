#pragma once

#include <optional>
#include <string>
#include <string_view>
#include "importers/common/metric_meaning.hpp"
#include "importers/log_options.hpp"

namespace truewatt {

/// How the events of libtruewatt-papi start.
constexpr std::string_view kOwnPapiEvents = "sde:::truewatt";

/// A metric as a trace defines it.
struct TraceMetric {
  std::string name;
  std::string unit;
  double factor = 1;         ///< of that unit per number
  bool covers_last = false;  ///< each value is for the time since the one before
  bool is_derived = false;   ///< truewatt has written it beside an energy counter
  double stated_share = 0;   ///< the uncertainty of that counter
};

/// Nothing if it is not a device's power or energy. PAPI's metrics carry no units, so theirs come from their names, and
/// `assumed` is set. Throws an Error if --column asks for one whose unit is unknown.
std::optional<MetricMeaning> meaning_of_trace_metric(const TraceMetric& metric, const LogOptions& options,
                                                     bool& assumed);

}  // namespace truewatt

#include "importers/traces/trace_metrics.hpp"
#include <array>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/layout/columns.hpp"

namespace truewatt {
namespace {

struct PapiEvent {
  std::string_view component;
  std::string_view event;
  std::string_view before_number;
  std::string_view stem;  ///< of its device's id
  std::string_view unit;
};

constexpr auto kPapiEvents = std::to_array<PapiEvent>({
    {"rocm_smi:::", "::energy_count:", "device=", "gpu", "uJ"},
    {"rocm_smi:::", "::current_socket_power:", "device=", "gpu", "uW"},
    {"rocm_smi:::", "::power_average:", "device=", "gpu", "uW"},
    {"nvml:::", ":total_energy_consumption", "device_", "gpu", "mJ"},
    {"nvml:::", ":power\n", "device_", "gpu", "mW"},
    {"rapl:::", "::package_energy:", ":package", "cpu", "nJ"},
    {"rapl:::", "::dram_energy:", ":package", "dram", "nJ"},
});

std::optional<MetricMeaning> known_to_papi(const std::string& name) {
  const std::string text = lower(name) + "\n";
  for (const PapiEvent& known : kPapiEvents) {
    const std::size_t before = text.rfind(known.before_number);
    if (!contains(text, known.component) || !contains(text, known.event) || before == std::string::npos) continue;
    const std::size_t first = before + known.before_number.size();
    const std::string id =
        std::string(known.stem) + text.substr(first, text.find_first_not_of("0123456789", first) - first);
    const bool is_counter = known.unit.ends_with('J');
    const Quantity power = known.unit == "mW" ? Quantity::kDefaultPower : Quantity::kPower;
    const std::string event = join(split(trim(known.event), ':'), "");
    return MetricMeaning{{id, kind_of_device(id)},
                         {.name = event,
                          .quantity = is_counter ? Quantity::kEnergy : power,
                          .unit = std::string(known.unit),
                          .header = name},
                         known.unit == "nJ" ? 1e-9 : read_amount("1", known.unit).value_or(1)};
  }
  return std::nullopt;
}

/// An event of libtruewatt-papi. Only a real device's energy counts: the total and the powers repeat it.
std::optional<MetricMeaning> own_event(const std::string& name) {
  constexpr std::string_view kStart = "sde:::truewatt::";
  constexpr std::string_view kEnd = "::energy_uj";
  if (!name.starts_with(kStart) || !name.ends_with(kEnd) || name.size() <= kStart.size() + kEnd.size())
    return std::nullopt;
  const std::string id = name.substr(kStart.size(), name.size() - kStart.size() - kEnd.size());
  return MetricMeaning{{id, kind_of_device(id)},
                       {.name = "energy_uj", .quantity = Quantity::kEnergy, .unit = "uJ", .header = name},
                       1e-6};
}

}  // namespace

std::optional<MetricMeaning> meaning_of_trace_metric(const TraceMetric& metric, const LogOptions& options,
                                                     bool& assumed) {
  if (metric.name.starts_with(kOwnPapiEvents)) return own_event(metric.name);
  const bool has_unit = watts_per(metric.unit) || joules_per(metric.unit);
  if (auto known = known_to_papi(metric.name)) {
    if (has_unit) known->size = metric.factor * read_amount("1", known->spec.unit = metric.unit).value_or(1);
    assumed = assumed || !has_unit;
    return known;
  }
  const bool is_asked_for = options.names(metric.name);
  const std::string unit = has_unit ? metric.unit : is_asked_for ? options.unit : "";
  if (unit.empty() && is_asked_for)
    throw Error("the metric " + quote(metric.name) + " has no unit", "give it, such as --unit uW");
  const std::size_t component = metric.name.rfind(":::");
  Column column = describe_column(metric.name.substr(component == std::string::npos ? 0 : component + 3) +
                                  (unit.empty() ? "" : " [" + unit + "]"));
  if (!column.carries_energy()) return std::nullopt;
  const std::string id = column.device.empty() ? "device0" : column.device;
  return MetricMeaning{{id, kind_of_device(id)},
                       {metric.name, column.quantity, unit, metric.covers_last, unit.empty() || metric.is_derived},
                       (has_unit ? metric.factor : 1) * column.size_of(unit).value_or(1)};
}

}  // namespace truewatt

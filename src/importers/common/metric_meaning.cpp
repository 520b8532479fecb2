#include "importers/common/metric_meaning.hpp"
#include <algorithm>
#include <array>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/prometheus_text.hpp"
#include "core/sensor/device_parts.hpp"

namespace truewatt {
namespace {

struct KnownMetric {
  std::string_view name;
  std::string_view stem;  // of its devices' ids; empty if a label names the zone
  DeviceKind kind;
  Quantity quantity;
  std::string_view unit;
};

constexpr auto kKnownMetrics = std::to_array<KnownMetric>({
    {"nvidia_smi_power_draw_watts", "gpu", DeviceKind::kGpu, Quantity::kDefaultPower, "W"},
    {"nvidia_smi_power_draw_instant_watts", "gpu", DeviceKind::kGpu, Quantity::kInstantPower, "W"},
    {"nvidia_gpu_power_usage_milliwatts", "gpu", DeviceKind::kGpu, Quantity::kDefaultPower, "mW"},
    {"DCGM_FI_DEV_POWER_USAGE_INSTANT", "gpu", DeviceKind::kGpu, Quantity::kInstantPower, "W"},
    {"DCGM_FI_DEV_BOARD_POWER_RAW_WATTS", "gpu", DeviceKind::kGpu, Quantity::kInstantPower, "W"},
    {"gpu_package_power", "gpu", DeviceKind::kGpu, Quantity::kPower, "W"},
    {"node_rapl_package_joules_total", "cpu", DeviceKind::kCpu, Quantity::kEnergy, "J"},
    {"node_rapl_dram_joules_total", "dram", DeviceKind::kMemory, Quantity::kEnergy, "J"},
    {"node_rapl_psys_joules_total", "psys", DeviceKind::kNode, Quantity::kEnergy, "J"},
    {"node_rapl_joules_total", "", DeviceKind::kOther, Quantity::kEnergy, "J"},

    {"kepler_node_package_joules_total", "cpu", DeviceKind::kCpu, Quantity::kEnergy, "J"},
    {"kepler_node_dram_joules_total", "dram", DeviceKind::kMemory, Quantity::kEnergy, "J"},
    {"kepler_node_gpu_joules_total", "gpu", DeviceKind::kGpu, Quantity::kEnergy, "J"},
    {"kepler_node_platform_joules_total", "node", DeviceKind::kNode, Quantity::kEnergy, "J"},
    {"kepler_node_cpu_joules_total", "", DeviceKind::kOther, Quantity::kEnergy, "J"},
    {"scaph_host_power_microwatts", "host", DeviceKind::kModule, Quantity::kPower, "uW"},
    {"ipmi_dcmi_power_consumption_watts", "node", DeviceKind::kNode, Quantity::kPower, "W"},
    {"truewatt_energy_joules_total", "", DeviceKind::kOther, Quantity::kEnergy, "J"},
});

std::string first_label(const Facts& labels, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (!fact(labels, key).empty()) return labels.at(key);
  }
  return "";
}

/// Ids start with their host, which the builder drops if there is only one.
Device on_host(Device device, const Facts& labels) {
  const std::string host = first_label(labels, {"Hostname", "hostname", "node", "node_name", "instance"});
  device.identity.host = host.substr(0, host.rfind(':'));
  device.id = device.identity.host + ":" + device.id;
  return device;
}

/// The unit that a name ends in, as Prometheus's conventions have it.
std::string unit_in(std::string_view name) {
  if (name.ends_with("_total")) name.remove_suffix(6);
  const std::string_view last = name.substr(name.rfind('_') + 1);
  const auto has = [&](std::string_view part) { return contains(lower(name), part); };
  const bool is_no_reading = std::ranges::any_of(
      std::array{"limit", "_cap", "max", "min_", "process", "container", "_pod_", "_vm_", "threshold", "crit"}, has);
  return !is_no_reading && (watts_per(last) || joules_per(last)) ? std::string(last) : "";
}

bool is_known_metric(const std::string& name) {
  return std::ranges::count(kKnownMetrics, name, &KnownMetric::name) +
             std::ranges::count(kDcgmFields, name, &DcgmField::name) >
         0;
}

}  // namespace

void MetricNames::announce(const std::string& name) {
  if (is_known_metric(name)) {
    has_known_ = has_known_ || !name.starts_with("DCGM") || contains(name, "POWER") || contains(name, "ENERGY");
  } else if (!unit_in(name).empty()) {
    unknown_.intern(name);
  }
}

std::optional<MetricMeaning> MetricNames::meaning_of(const std::string& name, const Facts& labels) {
  const auto gpu = [&] {
    const std::string uuid = first_label(labels, {"UUID", "uuid"});
    const std::string number = first_label(labels, {"gpu", "gpu_id", "minor_number", "index"});
    return on_host(
        logged_gpu(number.empty() ? std::to_string(uuids_.intern(uuid)) : number,
                   first_label(labels, {"modelName", "name", "card_model"}),
                   {{"uuid", uuid},
                    {"driver", first_label(labels, {"DCGM_FI_DRIVER_VERSION", "DCGM_FI_SYSTEM_DRIVER_VERSION"})}}),
        labels);
  };
  if (const auto* field = std::ranges::find(kDcgmFields, name, &DcgmField::name); field != kDcgmFields.end())
    return MetricMeaning{gpu(),
                         {name, field->quantity,
                          is_power(field->quantity) ? "W"
                          : field->scale == 1       ? "J"
                                                    : "mJ"},
                         field->scale};
  const auto* known = std::ranges::find(kKnownMetrics, name, &KnownMetric::name);
  if (known == kKnownMetrics.end()) return by_unit(name, labels);
  MetricMeaning meaning{
      {}, {name, known->quantity, std::string(known->unit)}, read_amount("1", known->unit).value_or(1)};
  if (known->stem == "gpu" && !labels.contains("mode")) {
    meaning.device = gpu();
    return meaning;
  }
  const std::string zone =
      known->stem.empty() ? first_label(labels, {"device", "rapl_zone", "zone"}) : std::string(known->stem);
  // A package holds its cores, and has a second view through MMIO.
  if (lies_in_package(read_part_name(zone).part) || contains(fact(labels, "path"), "mmio")) return std::nullopt;
  const std::string path = fact(labels, "path");
  const std::string number = labels.contains("package") || !contains(path, ":")
                                 ? first_label(labels, {"package", "index"})
                                 : path.substr(path.find(':') + 1, 1);
  const std::string mode = fact(labels, "mode");
  const DeviceKind kind = known->stem.empty() ? kind_of_device(zone) : known->kind;
  meaning.device = on_host({zone + number + (mode.empty() ? "" : "-" + mode), kind}, labels);
  if (kind == DeviceKind::kNode && !mode.empty())
    meaning.device.id = meaning.device.identity.host + ":node" + (mode == "idle" ? "0" : "1");

  return meaning;
}

std::optional<MetricMeaning> MetricNames::by_unit(const std::string& name, const Facts& labels) const {
  const LogOptions& options = builder_.options;
  const bool is_asked_for = name.empty() || options.names(name);
  const std::string unit = is_asked_for && !options.unit.empty() ? options.unit : unit_in(name);
  if (unit.empty() && is_asked_for)
    throw Error(builder_.lines.name() + ": the query's result has no name that tells its unit",
                "give it, such as --unit W, or --unit J for a counter");
  if (unit.empty()) return std::nullopt;
  std::vector<std::string> parts;
  for (const auto& [key, value] : labels) {
    if (key != "__name__" && key != "job" && key != "instance") parts.push_back(value);
  }
  const std::string id = parts.empty() ? "device0" : join(parts, "_");
  ColumnSpec spec{name.empty() ? "value" : name, watts_per(unit) ? Quantity::kPower : Quantity::kEnergy, unit};
  spec.only_if_named = !name.empty() && (has_known_ || unknown_.size() > 1);
  return MetricMeaning{
      on_host({id, contains(name, "gpu") || labels.contains("gpu") ? DeviceKind::kGpu : DeviceKind::kOther}, labels),
      spec, read_amount("1", unit).value_or(1)};
}

}  // namespace truewatt

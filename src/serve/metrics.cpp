#include "serve/metrics.hpp"
#include <fmt/format.h>
#include <functional>
#include "core/base/text.hpp"
#include "core/formats/prometheus_text.hpp"
#include "platform/host.hpp"
#include "serve/metrics_page.hpp"

namespace truewatt {
namespace {

using Value = std::optional<double>;

Value times(Value value, double factor) { return value ? Value(*value * factor) : value; }

void add_dcgm_names(const std::vector<LiveDevice>& devices, MetricsPage& page) {
  const std::string host = host_name();
  for (const DcgmField& field : kDcgmFields) {
    page.family(field.name, "As dcgm-exporter names it.", field.quantity == Quantity::kEnergy);
    for (const LiveDevice& live : devices) {
      const Device& gpu = live.device;
      if (gpu.kind != DeviceKind::kGpu || !gpu.id.starts_with("gpu")) continue;
      const Value value = field.quantity == Quantity::kEnergy ? live.joules
                          : is_power(field.quantity)          ? live.watts
                                                              : live.state(field.quantity);
      page.sample({{"gpu", gpu.id.substr(3)},
                   {"UUID", gpu.identity.key()},
                   {"device", "nvidia" + gpu.id.substr(3)},
                   {"modelName", gpu.name},
                   {"Hostname", host}},
                  times(value, 1 / field.scale));
    }
  }
}

}  // namespace

std::string render_metrics(const std::vector<LiveDevice>& devices, const GroupTable& groups,
                           const MetricsOptions& options) {
  MetricsPage page;
  const auto per_device = [&](std::string_view name, std::string_view help,
                              const std::function<Value(const LiveDevice&)>& value) {
    page.family(name, help);
    for (const LiveDevice& live : devices) page.sample({{"device", live.device.id}}, value(live));
  };
  const auto status = [&](std::string_view name, std::string_view help, Quantity quantity, double factor = 1) {
    per_device(name, help, [&](const LiveDevice& live) { return times(live.state(quantity), factor); });
  };
  const auto if_read = [](const LiveDevice& live, bool wanted, double joules) {
    return live.has_energy && wanted ? Value(joules) : std::nullopt;
  };
  per_device("truewatt_energy_joules_total", "Energy of each device in the total. No two overlap.",
             [&](auto& d) { return if_read(d, d.in_total, d.joules); });
  per_device("truewatt_overlapping_energy_joules_total",
             "Energy of meters and parts that must not be added to the total.",
             [&](auto& d) { return if_read(d, !d.in_total, d.joules); });
  per_device("truewatt_idle_energy_joules_total", "The part of a device's energy that is charged to no group.",
             [&](auto& d) { return if_read(d, d.in_total, d.idle_j); });
  const auto per_group = [&](std::string_view name, std::string_view help, double (*value)(const GroupEnergy&)) {
    page.family(name, help);
    for (const auto& [key, energy] : groups) {
      const auto& [device, kind, group] = key;
      page.sample({{"device", device}, {"kind", std::string(name_of(kind))}, {"group", group}}, value(energy));
    }
  };
  per_group("truewatt_estimated_group_energy_joules_total",
            "A group's estimated share of a device's energy above idle.",
            [](const GroupEnergy& energy) { return energy.joules; });
  per_group("truewatt_group_least_joules_total", "The least that this share can have been.",
            [](const GroupEnergy& energy) { return std::min(energy.least_j, energy.joules); });
  per_group("truewatt_group_most_joules_total", "The most that this share can have been.",
            [](const GroupEnergy& energy) { return std::max(energy.most_j, energy.joules); });
  per_device("truewatt_power_watts", "The latest reading.", [](auto& d) { return d.watts; });
  status("truewatt_power_limit_watts", "The enforced cap.", Quantity::kPowerLimit);
  status("truewatt_temperature_celsius", "Temperature.", Quantity::kTemperature);
  status("truewatt_clock_hertz", "The cores' clock.", Quantity::kCoreClock, 1e6);
  status("truewatt_utilization_ratio", "How busy the device is.", Quantity::kUtilization, 0.01);
  status("truewatt_encoder_ratio", "How busy the video encoder is.", Quantity::kEncoder, 0.01);
  status("truewatt_decoder_ratio", "How busy the video decoder is.", Quantity::kDecoder, 0.01);
  status("truewatt_pcie_sent_bytes_per_second", "What the device sends over PCIe.", Quantity::kPcieSent, 1 << 20);
  status("truewatt_pcie_received_bytes_per_second", "What it receives over PCIe.", Quantity::kPcieReceived, 1 << 20);
  per_device("truewatt_power_bound", "1 while the cap holds the clocks down.", [](auto& d) {
    return d.state(Quantity::kClockEvents) ? Value((d.clock_events() & kPowerCapEvents) != 0) : std::nullopt;
  });
  per_device("truewatt_sensor_up", "1 if the device has a fresh reading.", [](auto& d) { return d.watts.has_value(); });
  per_device("truewatt_reads_total", "Reads of the device's channels.", [](auto& d) { return d.reads; });
  per_device("truewatt_failed_reads_total", "Reads that failed or gave impossible values.",
             [](auto& d) { return d.failed_reads; });
  per_device("truewatt_sensor_restarts_total", "Restarts of the device's own counter, which were bridged.",
             [](auto& d) { return d.restarts; });
  page.family("truewatt_device_info", "What each device is.");
  for (const LiveDevice& live : devices) {
    page.sample({{"device", live.device.id},
                 {"kind", std::string(name_of(live.device.kind))},
                 {"name", live.device.name},
                 {"uuid", live.device.identity.key()},
                 {"simulated", options.simulated ? "true" : "false"}},
                1);
  }
  if (options.dcgm_names) add_dcgm_names(devices, page);
  return page.text;
}

}  // namespace truewatt

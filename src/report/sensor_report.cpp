#include "report/sensor_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/json/json_writer.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {
namespace {

std::string describe_channel(const Channel& channel) {
  const ModelPrior& prior = channel.model;
  const bool is_counter = channel.quantity == Quantity::kEnergy;
  std::string text = printable(channel.origin) + ": ";
  if (prior.source == ModelSource::kGuess) {
    text += is_counter ? "a counter" : "averaging unknown; truewatt characterize can find it";
  } else {
    text += fmt::format("{}{} ({} {})", is_counter ? "a counter, " : "", describe_model(prior.candidates.front()),
                        name_of(prior.source), printable(prior.name));
  }
  return text + ", read every " + format_duration(channel.poll_s);
}

std::vector<std::string> describe_state(const LiveDevice& live) {
  const Device& device = live.device;
  std::vector<std::string> lines;
  std::vector<std::string> parts;
  const auto known = [&](const std::optional<double>& value, const char* pattern) {
    if (value) parts.push_back(fmt::format(fmt::runtime(pattern), *value));
  };
  const auto state = [&](Quantity quantity, const char* pattern) { known(live.state(quantity), pattern); };
  const auto line = [&](std::string_view label) {
    if (!parts.empty()) lines.push_back(fmt::format("{:<14}{}", label, join(std::exchange(parts, {}), ", ")));
  };
  state(Quantity::kPowerLimit, "{:.0f} W");
  known(device.limits.default_w, "default {:g} W");
  known(device.limits.min_w, "least {:g} W");
  known(device.limits.max_w, "most {:g} W");
  line("limit");
  state(Quantity::kTemperature, "{:.0f} C");
  state(Quantity::kMemoryTemperature, "memory {:.0f} C");
  state(Quantity::kCoreClock, "{:.0f} MHz");
  state(Quantity::kMemoryClock, "memory {:.0f} MHz");
  state(Quantity::kUtilization, "{:.0f}% busy");
  line("state");
  parts = clock_event_names(live.clock_events());
  line("held down by");
  const Topology& topology = device.topology;
  if (device.persistence) parts.emplace_back(*device.persistence ? "persistence on" : "persistence off");
  if (device.compute_mode) parts.push_back(fmt::format("compute mode {}", name_of(*device.compute_mode)));
  if (!topology.partition_mode.empty()) parts.push_back("partitions " + printable(topology.partition_mode));
  if (!topology.second_die.empty()) parts.push_back("with its second die at " + printable(topology.second_die));
  line("modes");
  return lines;
}

std::vector<std::string> describe_mig(const MigListing& mig) {
  std::vector<std::string> lines;
  if (mig.is_on != mig.is_on_after_reset) {
    lines.push_back(fmt::format("{:<14}{}, and {} after the next reset", "MIG", mig.is_on ? "on" : "off",
                                mig.is_on_after_reset ? "on" : "off"));
  } else if (mig.is_on && mig.instances.empty()) {
    lines.push_back(fmt::format("{:<14}on, with no instance that CUDA could use", "MIG"));
  }
  for (const MigListing::Instance& one : mig.instances) {
    std::vector<std::string> parts;
    if (!one.profile.empty()) parts.push_back(printable(one.profile));
    if (one.multiprocessors) parts.push_back(fmt::format("{:g} SMs", *one.multiprocessors));
    if (one.memory_mib) parts.push_back(fmt::format("{:.0f} MiB", *one.memory_mib));
    parts.push_back(printable(one.uuid));
    const bool is_split = std::ranges::count(mig.instances, one.gpu_instance, &MigListing::Instance::gpu_instance) > 1;
    const std::string number =
        is_split ? fmt::format("{}/{}", one.gpu_instance, one.compute_instance) : std::to_string(one.gpu_instance);
    lines.push_back(fmt::format("MIG {:<10}{}", number, join(parts, ", ")));
  }
  return lines;
}

std::string render_branch(const SensorSurvey& survey, const LiveDevice& live, std::size_t depth, const Style& style) {
  const Device& device = live.device;
  const std::string indent(2 * depth, ' ');
  const std::string reading = live.watts                           ? format_watts(*live.watts)
                              : live.state(Quantity::kAsleep) == 1 ? "asleep"
                                                                   : "no reading";
  std::string out =
      fmt::format("{}{}  {}  {}{}\n", indent, style.bold(printable(device.id)), style.bold(reading),
                  device.name.empty() ? "" : printable(device.name) + ", ",
                  live.in_total ? "in the total" : "not in the total: it " + printable(describe(device.left_out)));
  std::vector<std::string> lines;
  for (const Channel& channel : survey.channels) {
    if (channel.device == device.id && !is_status(channel.quantity) && live.state(Quantity::kAsleep) != 1)
      lines.push_back(fmt::format("{:<14}{}", channel.id.substr(channel.id.rfind('/') + 1), describe_channel(channel)));
  }
  std::ranges::copy(describe_state(live), std::back_inserter(lines));
  for (const MigListing& mig : survey.mig) {
    if (mig.device == device.id) std::ranges::copy(describe_mig(mig), std::back_inserter(lines));
  }
  for (const std::string& line : lines) out += indent + style.dim("| " + line) + "\n";
  for (const LiveDevice& part : survey.devices) {
    if (part.device.parent == device.id && depth < survey.devices.size())
      out += render_branch(survey, part, depth + 1, style);
  }
  return out;
}

}  // namespace

std::string render_sensors(const SensorSurvey& survey, const Style& style) {
  std::string out = survey.devices.empty() ? "No power sensor can be read here.\n" : "";
  for (const LiveDevice& live : survey.devices) {
    if (std::ranges::count(survey.devices, live.device.parent, [](auto& other) { return other.device.id; }) == 0)
      out += render_branch(survey, live, 0, style);
  }
  if (!survey.unavailable.empty()) out += "\n" + style.bold("Not read") + "\n";
  for (const UnavailableSensor& missing : survey.unavailable) {
    out += fmt::format("  {}: {}\n", missing.kind, printable(missing.why));
    if (!missing.remedy.empty()) out += "    to fix: " + printable(missing.remedy) + "\n";
  }
  return out + render_warnings(survey.warnings, style);
}

void write_sensors_json(const SensorSurvey& survey, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.sensors/1");
    json.flag("simulated", survey.simulated);
    json.objects("devices", survey.devices, [&](const LiveDevice& live) { json.live_device(live); });
    std::vector<Channel> channels = survey.channels;
    std::erase_if(channels, [](const Channel& channel) { return is_status(channel.quantity); });
    json.objects("channels", channels, [&](const Channel& channel) {
      json.text("id", channel.id);
      json.text("device", channel.device);
      json.text("kind", is_power(channel.quantity) ? "power" : "counter");
      json.text("column", channel.origin);
      json.number("poll_s", channel.poll_s);
      json.object("sensor_model", [&] {
        json.model_terms(channel.model.expected());
        json.text("source", name_of(channel.model.source));
        json.text("name", channel.model.name);
      });
    });
    json.objects("mig", survey.mig, [&](const MigListing& mig) {
      json.text("device", mig.device);
      json.flag("enabled", mig.is_on);
      json.flag("enabled_after_reset", mig.is_on_after_reset);
      json.objects("instances", mig.instances, [&](const MigListing::Instance& one) {
        json.number("gpu_instance", one.gpu_instance);
        json.number("compute_instance", one.compute_instance);
        json.text("profile", one.profile);
        json.text("uuid", one.uuid);
        json.number("multiprocessors", one.multiprocessors);
        json.number("memory_mib", one.memory_mib);
      });
    });
    json.objects("unavailable", survey.unavailable, [&](const UnavailableSensor& missing) {
      json.text("kind", missing.kind);
      json.text("why", missing.why);
      json.text("remedy", missing.remedy);
    });
    json.warnings(survey.warnings);
  });
}

}  // namespace truewatt

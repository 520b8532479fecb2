#include "logs/log_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "core/presets.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"

namespace truewatt {
namespace {

std::string id_of_group(const RowGroup& group, std::size_t position, bool nvidia) {
  for (const char* key : {"index", "gpu", "device"}) {
    const std::string value = fact(group.facts, key);
    if (!value.empty())
      return parse_number(value) ? (key == std::string("device") && !nvidia ? "device" : "gpu") + value : value;
  }
  return nvidia || !group.facts.empty() ? fmt::format("gpu{}", position) : "";
}

/// Rows of several GPUs with nothing to tell them apart come in bursts, one per poll. Returns the rows per burst.
std::size_t rows_per_poll(const Samples& samples) {
  constexpr std::size_t kMostGpus = 16;
  std::vector<double> steps = time_steps(std::span(samples).first(std::min<std::size_t>(samples.size(), 4000)));
  for (std::size_t gpus = 2; gpus <= kMostGpus && 3 * gpus <= steps.size() + 1; ++gpus) {
    const double long_step = quantile(steps, 1 - 0.5 / static_cast<double>(gpus));
    std::vector<double> bursts;
    std::size_t last = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i] > long_step / 2) bursts.push_back(static_cast<double>(i + 1 - std::exchange(last, i + 1)));
    }
    const auto regular = std::ranges::count(bursts, static_cast<double>(gpus));
    if (regular >= 2 && 10 * static_cast<std::size_t>(regular + 1) >= 9 * bursts.size()) return gpus;
  }
  return 1;
}

/// Stamps in whole seconds repeat when rows come faster. Such rows are spread evenly over their second.
void spread_equal_times(Samples& samples) {
  for (std::size_t first = 0; first < samples.size();) {
    std::size_t end = first + 1;
    while (end < samples.size() && samples[end].time == samples[first].time) ++end;
    const double room = end < samples.size() ? std::min(samples[end].time - samples[first].time, 1.0) : 0;
    for (std::size_t i = first + 1; i < end; ++i) {
      samples[i].time += room * static_cast<double>(i - first) / static_cast<double>(end - first);
    }
    first = end;
  }
}

/// Lower is better: a quick field needs the least undoing.
int rank_of(Quantity quantity) {
  return quantity == Quantity::kInstantPower ? 0 : quantity == Quantity::kAveragePower ? 2 : 1;
}

void keep_best_power_column(std::vector<Track>& tracks) {
  const auto is_better = [](const Track& a, const Track& b) {
    if (a.series->size() > 2 * b.series->size() || b.series->size() > 2 * a.series->size()) {
      return a.series->size() > b.series->size();
    }
    return rank_of(a.channel.quantity) < rank_of(b.channel.quantity);
  };
  std::map<std::string, Track> best;
  for (const Track& track : tracks) {
    if (!is_power(track.channel.quantity)) continue;
    Track& so_far = best.try_emplace(track.channel.device, track).first->second;
    if (is_better(track, so_far)) so_far = track;
  }
  std::erase_if(tracks, [&](const Track& t) {
    return is_power(t.channel.quantity) && t.series != best[t.channel.device].series;
  });
}

void warn_of_twins(Measurement& log) {
  std::set<std::pair<std::string, Quantity>> seen;
  for (const Track& track : log.tracks) {
    const Channel& channel = track.channel;
    if (is_status(channel.quantity) || seen.emplace(channel.device, channel.quantity).second) continue;
    log.warnings.push_back({WarningCode::kAmbiguousDevices, channel.device,
                            "column " + quote(channel.origin) + " is taken for a second view of it, and is not added",
                            "if it is another device, give it another name in the header"});
  }
}

void name_channels(std::vector<Track>& tracks) {
  std::map<std::string, int> power_columns;
  for (const Track& track : tracks) power_columns[track.channel.device] += is_power(track.channel.quantity) ? 1 : 0;
  for (Track& track : tracks) {
    Channel& channel = track.channel;
    const bool only_power = is_power(channel.quantity) && power_columns[channel.device] == 1;
    channel.id = fmt::format("{}/{}", channel.device, only_power ? "power" : name_of(channel.quantity));
  }
}

/// "gpu0-memory" lies within "gpu0", cores within their package, and everything within a node.
void link_parents(std::vector<Device>& devices) {
  const auto node = std::ranges::find(devices, DeviceKind::kNode, &Device::kind);
  const auto package =
      std::ranges::find_if(devices, [](auto& d) { return d.kind == DeviceKind::kCpu && !contains(d.id, "core"); });
  for (Device& device : devices) {
    if (node != devices.end() && device.id != node->id) device.parent = node->id;
    if (package != devices.end() && device.kind == DeviceKind::kCpu && contains(device.id, "core"))
      device.parent = package->id;
    for (const Device& other : devices) {
      const bool is_dram_of_package = other.kind == DeviceKind::kCpu && device.kind == DeviceKind::kMemory;
      if (device.id.starts_with(other.id + "-") && !is_dram_of_package) device.parent = other.id;
    }
  }
}

ModelPrior prior_of(const Device& device, Quantity quantity) {
  if (const Preset* preset = nvidia_preset(device.name, "", fact(device.facts, "driver")))
    return preset->prior_for(quantity);
  return {};
}

}  // namespace

void RowGroup::add(std::size_t reading, const Column& column, double time, std::optional<double> value) {
  Samples& own = samples[reading];
  if (!value) {
    ++absent[reading];
  } else if (is_status(column.quantity) && own.size() > 1 && own.back().value == *value &&
             own[own.size() - 2].value == *value) {
    own.back().time = time;  // a status holds until it changes, so only the ends of a run are kept
  } else {
    own.push_back({time, *value});
  }
}

void add_devices(const CsvLayout& layout, std::vector<RowGroup> groups, const LogOptions& options, Measurement& log) {
  for (std::size_t position = 0; position < groups.size(); ++position) {
    RowGroup& group = groups[position];
    const std::string group_id = id_of_group(group, position, layout.from_nvidia_smi);
    for (std::size_t i = 0; i < layout.readings.size(); ++i) {
      const Column& column = layout.columns[layout.readings[i]];
      Samples& samples = group.samples[i];
      if (samples.empty() && is_status(column.quantity)) continue;
      const bool may_be_mixed = layout.from_nvidia_smi && layout.identities.empty() && is_power(column.quantity);
      if (const std::size_t gpus = may_be_mixed ? rows_per_poll(samples) : 1; gpus > 1) {
        throw Error(
            fmt::format("{}, line 2: the rows come in bursts of {}, as from {} GPUs, and no column tells them apart",
                        log.file, gpus, gpus),
            "add index to nvidia-smi's --query-gpu list, or log one GPU with -i");
      }
      if (!is_status(column.quantity)) spread_equal_times(samples);

      const bool own_name = !column.device.empty() && !(column.device == "gpu" && !group_id.empty());
      const std::string id = !own_name          ? (group_id.empty() ? "device0" : group_id)
                             : group_id.empty() ? column.device
                                                : group_id + "-" + column.device;
      if (std::ranges::count(log.devices, id, &Device::id) == 0) {
        Device device{id, layout.from_nvidia_smi ? DeviceKind::kGpu : kind_of_device(id), fact(group.facts, "name")};
        device.facts = group.facts;
        device.facts.erase("name");
        log.devices.push_back(std::move(device));
      }
      const Device& device = *std::ranges::find(log.devices, id, &Device::id);
      Channel channel{.device = id, .quantity = column.quantity, .origin = column.name};
      if (!is_status(column.quantity)) channel.model = prior_of(device, column.quantity);
      log.tracks.push_back({std::move(channel), std::make_shared<MemorySeries>(std::move(samples)), group.absent[i]});
    }
  }
  warn_of_twins(log);
  if (!options.every_column) keep_best_power_column(log.tracks);
  name_channels(log.tracks);
  link_parents(log.devices);
}

}  // namespace truewatt

#include "sensors/visible_gpus.hpp"

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "core/data/region.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

std::optional<std::size_t> resolve(const std::vector<VisibleGpu>& gpus, const std::string& entry) {
  if (const auto index = parse_number(entry)) {
    return *index >= 0 && *index < static_cast<double>(gpus.size()) ? std::optional(static_cast<std::size_t>(*index))
                                                                    : std::nullopt;
  }
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < gpus.size() && entry.size() > 4; ++i) {
    const bool is_instance =
        std::ranges::any_of(gpus[i].instances, [&](auto& uuid) { return uuid.starts_with(entry); }) ||
        entry.starts_with("MIG-" + gpus[i].uuid + "/");
    if (!gpus[i].uuid.starts_with(entry) && !is_instance) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

/// The runtime ends the list at the first entry that it cannot use.
std::vector<std::pair<std::string, std::size_t>> usable_entries(const std::vector<VisibleGpu>& gpus,
                                                                const std::string& list) {
  std::vector<std::pair<std::string, std::size_t>> entries;
  for (const std::string& entry : split(list, ',')) {
    const auto gpu = resolve(gpus, entry);
    if (!gpu) break;
    entries.emplace_back(entry, *gpu);
  }
  return entries;
}

void warn_of_ambiguity(const std::vector<VisibleGpu>& gpus, const std::string& list, std::vector<Warning>& warnings) {
  const auto entries = usable_entries(gpus, list);
  for (const auto& entry : entries) {
    const std::string& device = gpus[entry.second].device;
    const auto seen = std::ranges::count(entries, device, [&](auto& other) { return gpus[other.second].device; });
    if (device.empty() || seen >= std::ranges::count(gpus, device, &VisibleGpu::device)) continue;
    warnings.push_back(
        {WarningCode::kAmbiguousDevices, device,
         "the command sees only some of its dies or partitions, but power is measured for the whole card",
         "keep the others idle"});
    break;
  }
}

}  // namespace

std::vector<VisibleGpu> GpuLists::left_by(const std::string& variable) const {
  const std::vector<VisibleGpu>& gpus = lists_.at(variable);
  const auto list = environment(variable.c_str());
  if (!list) return gpus;
  std::vector<VisibleGpu> left;
  for (const auto& entry : usable_entries(gpus, *list)) left.push_back(gpus[entry.second]);
  return left;
}

std::set<std::string> GpuLists::hidden_by(const std::string& variable, const std::string& list) const {
  std::set<std::string> hidden;
  if (!lists_.contains(variable)) return hidden;
  const std::vector<VisibleGpu>& gpus = lists_.at(variable);
  for (const VisibleGpu& gpu : gpus) hidden.insert(gpu.device);
  for (const auto& entry : usable_entries(gpus, list)) hidden.erase(gpus[entry.second].device);
  hidden.erase("");
  return hidden;
}

std::map<std::string, std::string> GpuLists::hidden_here(std::vector<Warning>& warnings) const {
  std::map<std::string, std::string> settings;
  for (const auto& [variable, gpus] : lists_) {
    const auto list = environment(variable.c_str());
    if (!list) continue;
    for (const std::string& id : hidden_by(variable, *list)) settings[id] = variable + "=" + printable(*list);
    warn_of_ambiguity(gpus, *list, warnings);
  }
  return settings;
}

std::string GpuLists::place_of_regions(const std::string& setting, bool is_kernel) const {
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos) return "";
  const std::string list = setting.substr(equals + 1);
  if (!is_kernel) {
    // An instance that was made after discovery, for a benchmark's layout, lies on a GPU in the total.
    const auto own = lists_.find(setting.substr(0, equals));
    if (list.starts_with("MIG-") && own != lists_.end() &&
        usable_entries(own->second, list).size() < split(list, ',').size())
      return "";
    const std::set<std::string> hidden = hidden_by(setting.substr(0, equals), list);
    return hidden.empty() ? "" : kAllBut + join({hidden.begin(), hidden.end()}, ",");
  }
  for (const auto& [variable, gpus] : lists_) {
    // The driver gives a MIG instance's UUID without its prefix.
    for (const std::string& uuid : {list, "MIG" + list.substr(std::min<std::size_t>(3, list.size()))}) {
      if (const auto gpu = resolve(gpus, uuid); gpu && !gpus[*gpu].device.empty()) return gpus[*gpu].device;
    }
  }
  return lists_.empty() ? "" : list;  // a simulated device stands for any GPU
}

}  // namespace truewatt

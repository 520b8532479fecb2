#include "control/mig_layout.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <charconv>
#include <numeric>
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

constexpr unsigned kMostSlices = 8;  // NVML has no larger profile

std::optional<unsigned> whole_number(std::string_view text) {
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// PROFILE[:START][/Nc...]
std::optional<MigRequest::Instance> parse_instance(const std::string& text) {
  const std::vector<std::string> parts = split(text, '/');
  const std::vector<std::string> head = split(parts.empty() ? "" : parts.front(), ':');
  if (head.empty() || head.size() > 2) return std::nullopt;
  MigRequest::Instance instance{head[0].starts_with("mig ") ? head[0].substr(4) : head[0]};
  if (instance.profile.empty() ||
      instance.profile.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz.+-") != std::string::npos ||
      instance.profile == "off")
    return std::nullopt;
  if (head.size() == 2) instance.start = whole_number(head[1]);
  if (head.size() == 2 && !instance.start) return std::nullopt;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const unsigned slices =
        parts[i].ends_with('c') ? whole_number(parts[i].substr(0, parts[i].size() - 1)).value_or(0) : 0;
    if (slices == 0 || slices > kMostSlices) return std::nullopt;
    instance.compute_slices.push_back(slices);
  }
  return instance;
}

std::string describe_profiles(const std::vector<MigProfile>& profiles) {
  std::string text;
  for (const MigProfile& profile : profiles) {
    std::vector<std::string> starts;
    for (const SliceRange place : profile.places) starts.push_back(std::to_string(place.start));
    text += fmt::format("\n  {:<14} id {:<3} at most {}; takes {} of the memory slices, from {}",
                        printable(profile.name), profile.id, profile.most_instances,
                        profile.places.empty() ? 0 : profile.places.front().size, join(starts, ", "));
  }
  return text;
}

/// Gives the instances from `next` on one of their `choices` each, so that none overlaps another.
bool place_from(std::size_t next, const std::vector<std::vector<SliceRange>>& choices,
                std::vector<MigLayout::Instance>& instances) {
  if (next == instances.size()) return true;
  for (const SliceRange place : choices[next]) {
    const auto is_in_the_way = [&](const MigLayout::Instance& other) { return other.place.overlaps(place); };
    if (std::any_of(instances.begin(), instances.begin() + static_cast<std::ptrdiff_t>(next), is_in_the_way)) continue;
    instances[next].place = place;
    if (place_from(next + 1, choices, instances)) return true;
  }
  return false;
}

}  // namespace

std::string MigRequest::text() const {
  std::vector<std::string> items;
  for (std::size_t first = 0, end = 0; first < instances.size(); first = end) {
    const Instance& one = instances[first];
    while (end < instances.size() && instances[end] == one) ++end;
    std::string item = (end - first > 1 ? fmt::format("{}x", end - first) : "") + one.profile;
    if (one.start) item += fmt::format(":{}", *one.start);
    for (const unsigned slices : one.compute_slices) item += fmt::format("/{}c", slices);
    items.push_back(item);
  }
  return items.empty() ? "off" : join(items, ",");
}

MigRequest parse_mig(const std::string& text) {
  const UsageError malformed("--mig " + quote(text) + " is no MIG layout of 1 to 8 instances",
                             "write off, or a list of [COUNTx]PROFILE[:START][/Nc...] such as 3g.40gb,2x1g.10gb");
  MigRequest request;
  if (lower(trim(text)) == "off") return request;
  for (const std::string& item : split(lower(text), ',')) {
    const std::size_t digits = item.find_first_not_of("0123456789");
    const bool has_count = digits != std::string::npos && item[digits] == 'x';
    const unsigned count = has_count ? whole_number(item.substr(0, digits)).value_or(0) : 1;
    const auto instance = parse_instance(has_count ? item.substr(digits + 1) : item);
    if (!instance || count == 0 || request.instances.size() + count > kMostSlices) throw UsageError(malformed);
    request.instances.insert(request.instances.end(), count, *instance);
  }
  if (request.instances.empty()) throw UsageError(malformed);
  return request;
}

void bind_mig(Options& options, std::function<void(MigRequest)> take) {
  options.parsed("--mig", "LAYOUT", "Split each GPU into these MIG instances, such as 3g.40gb,2x1g.10gb; or off",
                 [take = std::move(take)](const std::string& text) { take(parse_mig(text)); });
}

bool MigLayout::Instance::is_split_like(const Instance& other) const {
  return std::is_permutation(computes.begin(), computes.end(), other.computes.begin(), other.computes.end(),
                             [](const Compute& a, const Compute& b) {
                               return a.profile == b.profile && (!a.place || !b.place || a.place == b.place);
                             });
}

bool MigLayout::is_like(const MigLayout& other) const {
  return is_on == other.is_on && is_on_after_reset == other.is_on_after_reset &&
         std::is_permutation(instances.begin(), instances.end(), other.instances.begin(), other.instances.end(),
                             [](const Instance& a, const Instance& b) { return a.is_at(b) && a.is_split_like(b); });
}

std::vector<std::string> MigLayout::uuids() const {
  std::vector<std::string> all;
  for (const Instance& instance : instances) {
    for (const Compute& compute : instance.computes) all.push_back(compute.uuid);
  }
  return all;
}

std::string MigLayout::text() const {
  MigRequest request;
  for (const Instance& instance : instances) {
    MigRequest::Instance& one =
        request.instances.emplace_back(MigRequest::Instance{instance.name, instance.place.start});
    for (const Compute& compute : instance.computes) one.compute_slices.push_back(compute.slices);
    if (one.compute_slices == std::vector{instance.slices}) one.compute_slices.clear();
    if (instance.computes.empty()) one.compute_slices.assign(1, 0);
  }
  return (is_on && instances.empty() ? "on, with no instance" : printable(request.text())) +
         (is_on != is_on_after_reset ? " (until the next reset)" : "");
}

MigLayout fit_layout(const MigRequest& request, const std::vector<MigProfile>& profiles, const MigLayout& present,
                     const std::string& device) {
  const auto refusal = [&](const std::string& cause) {
    return UsageError(cause + "; it offers" + describe_profiles(profiles), "give --mig a layout made of those");
  };
  const std::string misfit = fmt::format("the MIG layout {} does not fit {}", request.text(), printable(device));
  MigLayout layout{!request.instances.empty(), !request.instances.empty()};
  std::vector<std::vector<SliceRange>> choices;
  for (const MigRequest::Instance& asked : request.instances) {
    const auto profile = std::ranges::find_if(profiles, [&](const MigProfile& one) {
      return lower(one.name) == asked.profile || whole_number(asked.profile) == one.id;
    });
    if (profile == profiles.end())
      throw refusal(fmt::format("{} has no MIG profile {}", printable(device), quote(asked.profile)));
    MigLayout::Instance instance{profile->name, profile->id, profile->slices};
    if (std::accumulate(asked.compute_slices.begin(), asked.compute_slices.end(), 0U) > profile->slices)
      throw UsageError(fmt::format("{}: {} has only {} compute slice(s)", misfit, profile->name, profile->slices),
                       "give it fewer or smaller compute instances");
    for (const unsigned slices : asked.compute_slices) instance.computes.push_back({slices});
    if (instance.computes.empty()) instance.computes.push_back({profile->slices});
    std::vector<SliceRange>& places = choices.emplace_back(profile->places);
    std::erase_if(places, [&](SliceRange place) { return asked.start.value_or(place.start) != place.start; });
    // An instance that stays where it is keeps its UUID.
    std::ranges::stable_sort(places, {}, [&](SliceRange place) {
      return std::ranges::none_of(present.instances, [&](const MigLayout::Instance& old) {
        return old.profile == profile->id && old.place == place;
      });
    });
    layout.instances.push_back(std::move(instance));
    if (std::ranges::count(layout.instances, profile->id, &MigLayout::Instance::profile) > profile->most_instances)
      throw refusal(misfit);
  }
  if (!place_from(0, choices, layout.instances)) throw refusal(misfit);
  return layout;
}

}  // namespace truewatt

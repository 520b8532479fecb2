#include "history/query.hpp"

#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/time/clock_text.hpp"

namespace truewatt {
namespace {

enum class RunProperty { kCommand, kCommit, kHost, kDevice, kDirectory, kKind, kDay, kMonth, kTags };

}  // namespace

template <>
struct Names<RunProperty> {
  static constexpr std::array<std::string_view, 9> kAll{"command", "commit", "host",  "device", "directory",
                                                        "kind",    "day",    "month", "tags"};
};

namespace {

/// Of the last such tag. One that is only the key has itself as its value.
std::optional<std::string> tag_value(const PastRun& run, const std::string& key) {
  std::optional<std::string> value;
  for (const std::string& tag : run.tags) {
    if (tag == key) value = tag;
    if (tag.starts_with(key) && tag[key.size()] == '=') value = tag.substr(key.size() + 1);
  }
  return value;
}

std::string property_of(const PastRun& run, RunProperty property, const TimeZone& zone) {
  switch (property) {
    case RunProperty::kCommand:
      return run.command;
    case RunProperty::kCommit:
      return run.commit;
    case RunProperty::kHost:
      return run.host;
    case RunProperty::kDevice:
      return run.devices;
    case RunProperty::kDirectory:
      return run.directory;
    case RunProperty::kKind:
      return std::string(name_of(run.kind));
    case RunProperty::kDay:
      return date_and_time(run.started_s, zone).substr(0, std::size("YYYY-MM-DD") - 1);
    case RunProperty::kMonth:
      return date_and_time(run.started_s, zone).substr(0, std::size("YYYY-MM") - 1);
    case RunProperty::kTags:
      return join(run.tags, " ");
  }
  return "";
}

void add_to_group(const PastRun& run, RunGroup& group, std::map<std::string, double>& busy_until_s) {
  ++group.runs;
  group.failed += run.exit_status.value_or(0) != 0 ? 1 : 0;
  if (!run.energy_j) return;
  ++group.measured;
  group.incomplete += run.complete ? 0 : 1;
  group.duration_s += run.duration_s.value_or(0);
  group.sum_j = {group.sum_j.best + run.energy_j->best, group.sum_j.low + run.energy_j->low,
                 group.sum_j.high + run.energy_j->high};
  if (run.per != Per::kRun) return;
  for (const std::string& key : run.device_keys) {
    double& until_s = busy_until_s[run.host + ' ' + key];
    group.overlaps = group.overlaps || run.started_s < until_s;
    until_s = std::max(until_s, run.started_s + run.duration_s.value_or(0));
  }
}

}  // namespace

bool RunFilter::takes(const PastRun& run) const {
  const auto has = [](const std::string& text, const std::string& part) {
    return part.empty() || contains(lower(text), lower(part));
  };
  return run.started_s >= started_s.start && run.started_s < started_s.end && kind.value_or(run.kind) == run.kind &&
         (!failed || *failed == (run.exit_status.value_or(0) != 0)) && run.commit.starts_with(lower(commit)) &&
         has(run.command, command) && has(run.host, host) && has(run.devices, device) &&
         std::ranges::all_of(tags, [&](const std::string& tag) { return tag_value(run, tag).has_value(); });
}

double moment_of(const std::string& text, const std::string& option, const TimeZone& zone, double now_s) {
  for (const std::string& spelling : {text, text + " 00:00:00"}) {
    const auto stamp = read_stamp(spelling);
    if (!stamp || stamp->spelling != Stamp::Spelling::kDateTime) continue;
    if (stamp->day_first_s)
      throw UsageError(option + " " + quote(text) + " could have the day or the month first", "write it as 2026-03-01");
    return stamp->fraction_s +
           (stamp->offset_s ? stamp->whole_s - *stamp->offset_s : zone.to_utc(stamp->whole_s, now_s));
  }
  const auto ago = leading_number(text);
  const std::string unit = ago ? lower(trim(ago->rest)) : "";
  const auto unit_s = unit == "d" ? kDayS : unit == "w" ? 7 * kDayS : seconds_per(unit);
  if (!ago || !unit_s || ago->number < 0)
    throw UsageError(option + " " + quote(text) + " is no moment", "give one such as 2026-03-01, 12h or 30d");
  return now_s - ago->number * *unit_s;
}

std::vector<RunGroup> group_runs(const std::vector<PastRun>& runs, const std::vector<std::string>& by,
                                 const TimeZone& zone) {
  std::vector<std::optional<RunProperty>> properties;
  for (const std::string& name : by) {
    const auto is_tagged = [&](const PastRun& run) { return tag_value(run, name).has_value(); };
    if (!properties.emplace_back(from_name<RunProperty>(lower(name))) && !runs.empty() &&
        std::ranges::none_of(runs, is_tagged)) {
      throw UsageError("none of these runs has a tag " + quote(name),
                       "group by a tag's key, or by one of " + join(names_of<RunProperty>(), ", "));
    }
  }
  using Key = std::tuple<std::vector<std::string>, bool, Per, Boundary, double>;
  std::map<Key, std::pair<RunGroup, std::map<std::string, double>>> found;
  for (const PastRun& run : runs) {
    std::vector<std::string> values;
    for (std::size_t i = 0; i < by.size(); ++i) {
      const auto property = properties[i];
      values.push_back(property ? property_of(run, *property, zone) : tag_value(run, by[i]).value_or(""));
    }
    auto& [group, busy_until_s] = found[{values, run.simulated, run.per, run.boundary, run.factor}];
    if (group.runs == 0) group = {std::move(values), &run};
    add_to_group(run, group, busy_until_s);
  }
  std::vector<RunGroup> groups;
  groups.reserve(found.size());
  for (auto& entry : found) groups.push_back(std::move(entry.second.first));
  return groups;
}

}  // namespace truewatt

#include "report/runs_report.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/time/clock_text.hpp"
#include "report/export/csv_cell.hpp"
#include "report/json/json_writer.hpp"

namespace truewatt {
namespace {

/// Takes the same members as a JsonWriter, so that both formats have the same columns.
class CsvRow {
 public:
  explicit CsvRow(bool is_header) : is_header_(is_header) {}
  void text(std::string_view key, std::string_view value) { add(text_cell(is_header_ ? key : value)); }
  void flag(std::string_view key, bool value) { add(is_header_ ? key : value ? "true" : "false"); }
  void number(std::string_view key, std::optional<double> value) {
    add(is_header_ ? key : value ? fmt::to_string(*value) : "");
  }
  [[nodiscard]] std::string line() const { return cells_.substr(1) + '\n'; }

 private:
  void add(std::string_view cell) { (cells_ += ',') += cell; }

  bool is_header_;
  std::string cells_;
};

void bounded_members(auto& out, const std::array<std::string_view, 3>& keys, const std::optional<Bounded>& value) {
  out.number(keys[0], value ? std::optional(value->best) : std::nullopt);
  out.number(keys[1], value ? std::optional(value->low) : std::nullopt);
  out.number(keys[2], value ? std::optional(value->high) : std::nullopt);
}

void meaning_members(auto& out, const PastRun& run) {
  out.text("per", name_of(run.per));
  out.text("boundary", name_of(run.boundary));
  out.number("factor", run.factor);
  out.flag("simulated", run.simulated);
}

void run_members(auto& out, const PastRun& run) {
  out.text("id", run.id);
  std::string started = date_and_time(run.started_s, {}) + 'Z';
  std::ranges::replace(started, ' ', 'T');
  out.text("started", started);
  out.text("kind", name_of(run.kind));
  out.text("command", run.command);
  out.number("exit_status", run.exit_status);
  out.number("duration_s", run.duration_s);
  bounded_members(out, {"energy_j", "low_j", "high_j"}, run.energy_j);
  meaning_members(out, run);
  out.flag("complete", run.complete);
  bounded_members(out, {"saved", "saved_low", "saved_high"}, run.saved);
  out.text("devices", run.devices);
  out.text("host", run.host);
  out.text("directory", run.directory);
  out.text("commit", run.commit);
  out.text("recording", run.recording);
}

void group_members(auto& out, const RunGroup& group) {
  out.number("runs", static_cast<double>(group.runs));
  out.number("measured", static_cast<double>(group.measured));
  out.number("failed", static_cast<double>(group.failed));
  out.number("incomplete", static_cast<double>(group.incomplete));
  out.flag("overlaps", group.overlaps);
  bounded_members(out, {"energy_j", "low_j", "high_j"}, group.total_j());
  bounded_members(out, {"mean_j", "mean_low_j", "mean_high_j"}, group.mean_j());
  out.number("mean_duration_s",
             group.measured > 0 ? std::optional(group.duration_s / static_cast<double>(group.measured)) : std::nullopt);
  meaning_members(out, *group.first);
}

std::string bounded_text(const std::optional<Bounded>& joules) {
  if (!joules) return "-";
  return EnergyFormat(joules->high)
      .with_interval(Energy::within(joules->best, {joules->best - joules->low, joules->high - joules->best}));
}

std::vector<std::string> meaning_notes(const PastRun& run) {
  std::vector<std::string> notes;
  if (run.simulated) notes.emplace_back("SIMULATED");
  if (run.per != Per::kRun) notes.push_back("per " + std::string(name_of(run.per)));
  if (run.factor != 1) notes.push_back(fmt::format("scaled by {:g}", run.factor));
  return notes;
}

}  // namespace

std::string render_runs(std::span<const PastRun> runs, const TimeZone& zone, const Style& style) {
  Table table({"id", "started", "time", "energy", "boundary", "command", "commit", "tags", "note"}, 5);
  for (const PastRun& run : runs) {
    std::vector<std::string> notes = meaning_notes(run);
    if (run.exit_status.value_or(0) != 0) notes.push_back(fmt::format("status {}", run.exit_status.value_or(0)));
    if (!run.complete) notes.emplace_back("incomplete");
    if (run.saved)
      notes.push_back(run.saved->low > 0 ? fmt::format("tuned: saved {:.1f}%", 100 * run.saved->best) : "tuned");
    if (!run.energy_j && !run.recording.empty()) notes.push_back("see " + shortened(run.recording, 60));
    table.add({printable(run.id), date_and_time(run.started_s, zone),
               run.duration_s ? format_duration(*run.duration_s) : "-", bounded_text(run.energy_j),
               run.energy_j ? std::string(name_of(run.boundary)) : "", shortened(run.command, 40),
               printable(run.commit.substr(0, 8)), shortened(join(run.tags, " "), 40), join(notes, "; ")});
  }
  return table.render(style);
}

void write_runs_json(std::span<const PastRun> runs, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.runs/1");
    json.objects("runs", runs, [&](const PastRun& run) {
      run_members(json, run);
      json.array("tags", run.tags, [&](const std::string& tag) { json.text("", tag); });
    });
  });
}

void write_runs_csv(std::span<const PastRun> runs, std::ostream& out) {
  const auto write = [&](const PastRun& run, CsvRow row) {
    run_members(row, run);
    row.text("tags", join(run.tags, " "));
    out << row.line();
  };
  write({}, CsvRow(true));
  for (const PastRun& run : runs) write(run, CsvRow(false));
}

std::string render_groups(const std::vector<RunGroup>& groups, const std::vector<std::string>& by, const Style& style) {
  Table table({printable(join(by, ", ")), "runs", "energy", "mean", "mean time", "boundary", "note"}, 2);
  for (const RunGroup& group : groups) {
    std::vector<std::string> values;
    for (const std::string& value : group.values) values.push_back(value.empty() ? "(none)" : shortened(value, 40));
    std::vector<std::string> notes = meaning_notes(*group.first);
    for (const auto& [count, what] : {std::pair{group.failed, "failed"},
                                      {group.incomplete, "incomplete"},
                                      {group.runs - group.measured, "without a figure"}}) {
      if (count > 0) notes.push_back(fmt::format("{} {}", count, what));
    }
    if (group.overlaps) notes.emplace_back("no sum, as some ran at once on one device");
    table.add({join(values, ", "), std::to_string(group.runs), bounded_text(group.total_j()),
               bounded_text(group.mean_j()),
               group.measured > 0 ? format_duration(group.duration_s / static_cast<double>(group.measured)) : "-",
               std::string(name_of(group.first->boundary)), join(notes, "; ")});
  }
  return table.render(style);
}

void write_groups_json(const std::vector<RunGroup>& groups, const std::vector<std::string>& by, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.runs/1");
    json.array("by", by, [&](const std::string& name) { json.text("", name); });
    json.objects("groups", groups, [&](const RunGroup& group) {
      json.array("values", group.values, [&](const std::string& value) { json.text("", value); });
      group_members(json, group);
    });
  });
}

void write_groups_csv(const std::vector<RunGroup>& groups, const std::vector<std::string>& by, std::ostream& out) {
  const auto write = [&](const RunGroup& group, CsvRow row) {
    group_members(row, group);
    for (std::size_t i = 0; i < by.size(); ++i) row.text(by[i], group.values[i]);
    out << row.line();
  };
  const PastRun none;
  write({by, &none}, CsvRow(true));
  for (const RunGroup& group : groups) write(group, CsvRow(false));
}

}  // namespace truewatt

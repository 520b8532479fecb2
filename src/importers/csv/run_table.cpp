#include "importers/csv/run_table.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/time/clock_text.hpp"
#include "importers/layout/cells.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

struct Run {
  std::string name;
  Interval time;
  std::vector<double> joules;  ///< per reading column
};

class RunReader {
 public:
  RunReader(LogBuilder& builder, const CsvLayout& layout, CsvReader& reader, const RowTargets& targets)
      : builder_(builder), layout_(layout), reader_(reader), targets_(targets) {}

  std::vector<Run> read() && {
    while (reader_.next()) {
      if (reader_.cells().front().starts_with('#') || is_repeated_header() || is_summary()) continue;
      // A job's steps lie within it, and one that never ran used nothing.
      if (layout_.dialect == Dialect::kSacct &&
          (contains(cell(Role::kRunName), ".") || read_length(cell(Role::kLength), {}, '.') == 0))
        continue;
      std::optional<Run> run = read_row();
      if (!run) {
        builder_.skip("the row lacks its length or one of its energies",
                      "fill it in, or name the columns that all rows have with --column");
        builder_.log.complete = false;
      } else if (is_cut_off()) {
        builder_.skip_cut_row();
        builder_.log.complete = false;
      } else {
        add(std::move(*run));
      }
    }
    return std::move(runs_);
  }

 private:
  [[nodiscard]] std::string_view cell(Role role) const {
    const auto column = layout_.find(role);
    return column ? reader_.cell(*column) : "";
  }

  [[nodiscard]] bool is_repeated_header() const {
    if (!is_header(reader_.cells(), reader_.separator())) return false;
    const auto is_in_place = [&](std::size_t i) { return lower(reader_.cell(i)) == lower(layout_.columns[i].header); };
    if (builder_.options.columns.empty() && !std::ranges::all_of(layout_.readings, is_in_place))
      throw Error(builder_.lines.place() + ": a header with other columns starts here",
                  "split the file there, and analyze each part");
    return true;
  }

  /// A spreadsheet's last rows.
  bool is_summary() {
    const Column first = describe_column(reader_.cells().front());
    if (layout_.dialect != Dialect::kPlain || first.words.size() != 1 ||
        !first.has_word(" total sum mean average avg median std stddev min max "))
      return false;
    builder_.skip(quote(first.header) + " is taken for a summary of the other rows", "rename it if it is a run");
    return true;
  }

  /// A last line with no ending may have lost digits, and then looks unlike those above.
  bool is_cut_off() {
    const std::string_view last = reader_.cell(layout_.columns.size() - 1);
    const std::size_t tail = tail_of(last);
    const bool matters = layout_.columns.back().role != Role::kIgnored;
    if (builder_.lines.unterminated())
      return reader_.cells().size() < layout_.columns.size() || (matters && !runs_.empty() && tail < shortest_tail_);
    shortest_tail_ = std::min(shortest_tail_, tail);
    return false;
  }

  /// Since the first row's start.
  double seconds_of(const Stamp& stamp) {
    const auto unit_s = builder_.options.time_unit_s ? builder_.options.time_unit_s
                                                     : seconds_per(layout_.columns[layout_.time.value_or(0)].unit);
    if (!axis_) axis_ = TimeAxis::starting_at(stamp, unit_s);
    return last_s_ = axis_->time_of(stamp, last_s_).value_or(last_s_);
  }

  double seconds_until_end(const std::optional<Stamp>& start) {
    const auto end = read_time(cell(Role::kEnd), layout_.decimal_mark);
    if (!start || !end) return 0;
    const double start_s = seconds_of(*start);
    return seconds_of(*end) - start_s;
  }

  std::optional<Run> read_row() {
    const Column& of_length = layout_.columns[layout_.find(Role::kLength).value_or(0)];
    const auto start = layout_.time ? read_time(reader_.cell(*layout_.time), layout_.decimal_mark) : Stamp{};
    const double length_s = layout_.find(Role::kEnd) ? seconds_until_end(start)
                                                     : read_length(cell(Role::kLength), of_length, layout_.decimal_mark,
                                                                   builder_.options.time_unit_s)
                                                           .value_or(0);
    const double pue = read_number(cell(Role::kPue), of_length, layout_.decimal_mark).value_or(1);
    if (!start || !(length_s > 0 && length_s < 1e8) || std::abs(start->whole_s) > 1e19 || pue < 1) return std::nullopt;
    // CodeCarbon stamps a row when it writes it.
    const double start_s = seconds_of(*start) - (layout_.dialect == Dialect::kCodeCarbon ? length_s : 0);
    Run run{std::string(cell(Role::kRunName).empty() ? "run" : cell(Role::kRunName)), {start_s, start_s + length_s}};
    for (std::size_t k = 0; k < layout_.readings.size(); ++k) {
      const Column& column = layout_.columns[layout_.readings[k]];
      const std::string_view text = reader_.cell(layout_.readings[k]);
      const bool may_lack =
          targets_.columns[k] == nullptr || is_status(column.quantity) || (column.zero_if_missing && text.empty());
      const double value = read_reading(text, column, layout_.decimal_mark).value_or(may_lack ? 0 : -1);
      if (value < 0 && !may_lack) return std::nullopt;
      run.joules.push_back(value / pue * (is_power(column.quantity) ? length_s : 1));
    }
    return run;
  }

  void add(Run run) {
    if (const std::string id(cell(Role::kRunId)); !id.empty()) {
      const auto [so_far, is_new] = so_far_.try_emplace(id, run);
      const Run before = std::exchange(so_far->second, run);
      const bool goes_on = !is_new && std::ranges::equal(before.joules, run.joules, std::less_equal{});
      for (std::size_t k = 0; k < run.joules.size() && goes_on; ++k) run.joules[k] -= before.joules[k];
      // A tracker that is started again resets its clock, but not its sums.
      if (goes_on && run.time.length() >= before.time.length()) run.time.start += before.time.length();
      if (goes_on && run.time.length() == 0) return;
    }
    runs_.push_back(std::move(run));
  }

  LogBuilder& builder_;
  const CsvLayout& layout_;
  CsvReader& reader_;
  const RowTargets& targets_;
  std::vector<Run> runs_;
  std::map<std::string, Run> so_far_;
  std::optional<TimeAxis> axis_;
  double last_s_ = 0;
  std::size_t shortest_tail_ = std::string_view::npos;
};

std::size_t edge_at(const std::vector<double>& edges, double time) {
  return static_cast<std::size_t>(std::ranges::lower_bound(edges, time) - edges.begin());
}

/// Runs may nest. Each one's energy, less that of the shorter ones within it, is spread over the rest of its time.
/// Gives the joules from each edge to the next, or none where no run goes on.
std::vector<std::vector<double>> spread_over_time(std::vector<Run> runs, const std::vector<double>& edges,
                                                  const std::string& file) {
  constexpr std::size_t kMostVisits = 200'000'000;
  std::ranges::stable_sort(runs, {}, [](const Run& run) { return run.time.length(); });
  std::vector<std::vector<double>> joules_after(edges.size());
  std::size_t visits = 0;
  for (Run& run : runs) {
    const std::size_t first = edge_at(edges, run.time.start);
    const std::size_t end = edge_at(edges, run.time.end);
    visits += (end - first) * run.joules.size();
    if (visits > kMostVisits) throw Error(file + ": too many of its runs overlap", "keep only the rows of one name");
    double open_s = 0;
    for (std::size_t i = first; i < end; ++i) {
      open_s += joules_after[i].empty() ? edges[i + 1] - edges[i] : 0;
      for (std::size_t k = 0; k < joules_after[i].size(); ++k) run.joules[k] -= joules_after[i][k];
    }
    for (std::size_t i = first; i < end; ++i) {
      if (!joules_after[i].empty()) continue;
      for (const double rest : run.joules)
        joules_after[i].push_back(std::max(rest, 0.0) * (edges[i + 1] - edges[i]) / open_s);
    }
  }
  return joules_after;
}

/// A start and a length that were rounded apart make a run seem to overlap the next.
void close_rounding_gaps(std::vector<Run>& runs) {
  for (std::size_t i = 1; i < runs.size(); ++i) {
    Interval& before = runs[i - 1].time;
    if (std::abs(before.end - runs[i].time.start) < 1e-3 * std::min(before.length(), runs[i].time.length()))
      before.end = runs[i].time.start;
  }
}

/// Returns how many began well before one of those above them ended.
std::size_t lay_end_to_end(std::vector<Run>& runs) {
  constexpr double kRoundingS = 1.5;
  std::vector<Interval> times;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    times.push_back(runs[i].time);
    const double start = i > 0 ? runs[i - 1].time.end : 0;
    runs[i].time = {start, start + runs[i].time.length()};
  }
  std::ranges::sort(times, {}, &Interval::start);
  double latest = -kForever;
  return static_cast<std::size_t>(std::ranges::count_if(times, [&](Interval time) {
    return time.start < std::exchange(latest, std::max(latest, time.end)) - kRoundingS;
  }));
}

}  // namespace

void read_runs(LogBuilder& builder, const CsvLayout& layout, CsvReader& reader, RowDevices& devices) {
  const RowTargets& targets = devices.targets_of({}, 0);
  std::vector<Run> runs = RunReader(builder, layout, reader, targets).read();
  // These tools measure one machine, whose runs may nest. Other tables may be of many.
  const bool may_nest = layout.dialect == Dialect::kZeusWindows || layout.dialect == Dialect::kPyJoules;
  if (may_nest) close_rounding_gaps(runs);
  if (const std::size_t overlaps = may_nest ? 0 : lay_end_to_end(runs); overlaps > 0 && layout.time) {
    builder.warn(
        WarningCode::kAmbiguousDevices,
        fmt::format("{} of its runs overlap an earlier one in time, and are added to it as if they had other devices",
                    overlaps),
        "if they shared a device, its energy is counted twice; keep one row of each such group");
  }
  std::vector<double> edges;
  for (const Run& run : runs) edges.insert(edges.end(), {run.time.start, run.time.end});
  std::ranges::sort(edges);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  const auto joules_after = spread_over_time(runs, edges, builder.lines.name());

  std::vector<double> closed_up(edges.size(), 0);
  std::vector<double> totals(layout.readings.size(), 0);
  builder.clock.restate_unit(1);
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const bool is_covered = i > 0 && !joules_after[i - 1].empty();
    if (i > 0) closed_up[i] = closed_up[i - 1] + (is_covered ? edges[i] - edges[i - 1] : 0);
    if ((i > 0 && !is_covered) || !builder.take_stamp({.whole_s = closed_up[i]})) continue;
    for (std::size_t k = 0; k < totals.size(); ++k) {
      totals[k] += is_covered ? joules_after[i - 1][k] : 0;
      if (layout.columns[layout.readings[k]].carries_energy()) builder.put(targets.columns[k], totals[k]);
    }
  }
  Regions& regions = builder.log.regions;
  for (const Run& run : runs)
    regions.all.push_back({{closed_up[edge_at(edges, run.time.start)], closed_up[edge_at(edges, run.time.end)]},
                           regions.names.intern(run.name)});
  if (!edges.empty() && closed_up.back() < 0.999 * (edges.back() - edges.front()))
    builder.warn(WarningCode::kAssumed,
                 "it says nothing of the time between its rows, so that is left out and they are laid end to end", "");
  if (layout.dialect == Dialect::kSacct)
    builder.warn(WarningCode::kAssumed,
                 "Slurm gives each job the energy of its whole nodes, so that of a shared node is counted once per job",
                 "");
  if (layout.dialect == Dialect::kCodeCarbon)
    builder.warn(WarningCode::kAssumed,
                 "these are CodeCarbon's own figures, without its PUE and its estimate for RAM; where it cannot read "
                 "RAPL, it guesses the CPU's "
                 "from the TDP",
                 "check its log for that, as the interval does not allow for it");
}

}  // namespace truewatt

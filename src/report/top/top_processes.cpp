#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "report/plot/text_chart.hpp"
#include "report/top/top_parts.hpp"

namespace truewatt {
namespace {

struct ProcessColumn {
  std::string_view heading;
  int importance;  ///< the least goes first when the screen is narrow
  bool is_text;
};

constexpr auto kProcessColumns = std::to_array<ProcessColumn>({{"PID", 9, false},
                                                               {"USER", 5, true},
                                                               {"DEVICE", 7, true},
                                                               {"~SHARE", 6, false},
                                                               {"~POWER", 8, false},
                                                               {"~ENERGY", 4, false},
                                                               {"GPU MEM", 3, false},
                                                               {"CPU", 1, false},
                                                               {"HOST MEM", 0, false},
                                                               {"GROUP", 2, true}});

std::string mebibytes(double amount) { return amount > 0 ? fmt::format("{:.0f} MiB", amount) : ""; }

std::string group_of_process(const LiveProcess& live) {
  return live.group_kind == GroupKind::kSlurmJob    ? "job " + shortened(live.group, 16)
         : live.group_kind == GroupKind::kContainer ? "container " + shortened(live.group, 16)
                                                    : "";
}

/// One for each column, and then the command.
std::vector<std::string> process_cells(const TopState& state, const TopProcess& one) {
  const LiveProcess& live = one.live;
  const std::string& command = one.details.command.empty() ? live.name : one.details.command;
  return {live.process > 0 ? std::to_string(live.process) : "",
          cut_to_columns(printable(one.details.user), 12),
          printable(state.devices[one.device].device.id) +
              (live.instance >= 0 ? fmt::format(" MIG {}", live.instance) : ""),
          fmt::format("{:.0f}%", 100 * live.share),
          fmt::format("{:.0f} W", one.watts),
          one.joules < 1 ? "0 J" : running_joules(one.joules),
          mebibytes(live.memory_mib),
          one.cpu_percent ? fmt::format("{:.0f}%", *one.cpu_percent) : "",
          mebibytes(one.details.resident_mib.value_or(0)),
          group_of_process(live),
          command.empty() ? "(not seen here)" : printable(command)};
}

/// In the chosen order. A MIG instance with several processes gets a row for their sum.
std::vector<TopProcess> listed_processes(const TopState& state, const TopView& view) {
  std::vector<TopProcess> listed;
  std::ranges::copy_if(state.processes, std::back_inserter(listed),
                       [&](const TopProcess& one) { return one.device == view.only.value_or(one.device); });
  std::ranges::stable_sort(listed, std::greater{}, [&](const TopProcess& one) {
    return std::array{one.watts, one.joules, one.live.memory_mib, -1.0 * one.live.process}.at(
        static_cast<std::size_t>(view.order));
  });
  std::map<std::pair<std::size_t, int>, std::pair<TopProcess, int>> instances;
  for (const TopProcess& one : listed) {
    if (one.live.instance < 0) continue;
    auto& [sum, count] = instances[{one.device, one.live.instance}];
    sum.device = one.device;
    sum.live.instance = one.live.instance;
    sum.live.name = fmt::format("({} processes together)", ++count);
    sum.live.share += one.live.share;
    sum.live.memory_mib += one.live.memory_mib;
    sum.watts += one.watts;
    sum.joules += one.joules;
  }
  for (const auto& entry : instances) {
    if (entry.second.second > 1) listed.push_back(entry.second.first);
  }
  return listed;
}

/// 0 for a column that is empty, or that must give way to the command.
std::vector<std::size_t> process_widths(const std::vector<std::vector<std::string>>& rows, std::size_t width) {
  constexpr std::size_t kLeastForCommand = 16;
  std::vector<std::size_t> widths(kProcessColumns.size());
  std::size_t used = 0;
  for (int importance = static_cast<int>(widths.size()); importance-- > 0;) {
    const auto* column = std::ranges::find(kProcessColumns, importance, &ProcessColumn::importance);
    const std::size_t i = column - kProcessColumns.begin();
    std::size_t needed = 0;
    for (const auto& row : rows) needed = std::max(needed, columns_of(row[i]));
    if (needed == 0) continue;
    needed = std::max(needed, column->heading.size());
    if (used + needed + 2 + kLeastForCommand > width) break;
    used += (widths[i] = needed) + 2;
  }
  return widths;
}

}  // namespace

std::vector<std::string> top_processes(const TopState& state, const TopView& view, std::size_t width,
                                       std::size_t height, const Style& style) {
  const std::vector<TopProcess> listed = listed_processes(state, view);
  if (height == 0) return {};
  if (listed.empty()) return {style.dim(cut_to_columns("No process is seen to use a device.", width))};
  std::vector<std::vector<std::string>> rows;
  for (const TopProcess& one : listed) rows.push_back(process_cells(state, one));
  const std::vector<std::size_t> widths = process_widths(rows, width);
  const auto line_of = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - columns_of(cells[i]), ' ');
      line += (kProcessColumns.at(i).is_text ? cells[i] + padding : padding + cells[i]) + "  ";
    }
    return padded_to_columns(line + cells.back(), width);
  };
  const std::size_t shown = std::min(rows.size(), height - 1);
  const std::size_t first = std::min(view.first_process, rows.size() - shown);
  std::vector<std::string> headings;
  for (const ProcessColumn& column : kProcessColumns) headings.emplace_back(column.heading);
  headings.push_back(shown < rows.size() ? fmt::format("COMMAND ({}-{} of {})", first + 1, first + shown, rows.size())
                                         : "COMMAND");
  std::vector<std::string> lines{style.paint("7", line_of(headings))};
  for (std::size_t row = first; row < first + shown; ++row) lines.push_back(line_of(rows[row]));
  return lines;
}

}  // namespace truewatt

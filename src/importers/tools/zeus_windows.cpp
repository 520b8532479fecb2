#include <algorithm>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "importers/csv/csv_reader.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

struct ZeusWindow {
  std::string name;
  Interval time;
  std::vector<double> joules;
};

std::vector<ZeusWindow> windows_in(LogBuilder& builder, std::vector<std::string>& header) {
  constexpr std::size_t kFirstEnergy = 3;
  CsvReader reader(builder.lines);
  std::vector<ZeusWindow> windows;
  while (reader.next()) {
    if (reader.cell(0) == "start_time" && header.empty() && reader.cells().size() > kFirstEnergy) {
      header.assign(reader.cells().begin() + kFirstEnergy, reader.cells().end());
      header.erase(std::ranges::find_if(header, [](auto& name) { return !name.ends_with("_energy"); }), header.end());
    }
    if (header.empty() || reader.cell(0) == "start_time") continue;
    const auto number = [&](std::size_t i) {
      return leading_number(reader.cell(i), reader.decimal_mark()).value_or(NumberAndRest{-1}).number;
    };
    ZeusWindow window{std::string(reader.cell(1)), {number(0), number(0) + number(2)}};
    for (std::size_t i = 0; i < header.size(); ++i) window.joules.push_back(number(kFirstEnergy + i));
    if (number(0) < 0 || number(2) <= 0 || number(2) > 1e8 || number(0) > 1e11 || std::ranges::min(window.joules) < 0) {
      builder.skip("the row is no window with a length and its energies", "check that it is whole");
    } else if (builder.lines.unterminated() && !windows.empty()) {
      builder.skip_cut_row();
    } else {
      windows.push_back(std::move(window));
    }
  }
  return windows;
}

}  // namespace

/// Windows may nest. Each one's energy, less that of the shorter ones within it, is spread over the rest of its time.
void read_zeus_windows(LogBuilder& builder) {
  constexpr std::size_t kMostVisits = 200'000'000;
  std::vector<std::string> header;
  std::vector<ZeusWindow> windows = windows_in(builder, header);
  std::vector<double> edges;
  for (const ZeusWindow& window : windows) edges.insert(edges.end(), {window.time.start, window.time.end});
  std::ranges::sort(edges);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  const auto edge_of = [&](double time) {
    return static_cast<std::size_t>(std::ranges::lower_bound(edges, time) - edges.begin());
  };
  std::ranges::stable_sort(windows, {}, [](const ZeusWindow& window) { return window.time.length(); });
  std::vector<std::vector<double>> joules_after(edges.size());
  std::size_t visits = 0;
  for (ZeusWindow& window : windows) {
    const std::size_t first = edge_of(window.time.start);
    const std::size_t end = edge_of(window.time.end);
    if ((visits += (end - first) * header.size()) > kMostVisits)
      throw Error(builder.lines.name() + ": too many of its windows overlap", "keep only the windows of one name");
    double open_s = 0;
    for (std::size_t i = first; i < end; ++i) {
      open_s += joules_after[i].empty() ? edges[i + 1] - edges[i] : 0;
      for (std::size_t k = 0; k < joules_after[i].size(); ++k) window.joules[k] -= joules_after[i][k];
    }
    for (std::size_t i = first; i < end; ++i) {
      if (!joules_after[i].empty()) continue;
      for (const double rest : window.joules)
        joules_after[i].push_back(std::max(rest, 0.0) * (edges[i + 1] - edges[i]) / open_s);
    }
  }

  std::vector<double> closed_up(edges.size(), 0);
  std::vector<double> totals(header.size(), 0);
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const bool is_covered = i > 0 && !joules_after[i - 1].empty();
    if (i > 0) closed_up[i] = closed_up[i - 1] + (is_covered ? edges[i] - edges[i - 1] : 0);
    if ((i > 0 && !is_covered) || !builder.take_stamp({.whole_s = closed_up[i]})) continue;
    for (std::size_t k = 0; k < header.size(); ++k) {
      totals[k] += is_covered ? joules_after[i - 1][k] : 0;
      const std::string id = header[k].substr(0, header[k].rfind('_'));
      builder.put({id, id.starts_with("gpu")   ? DeviceKind::kGpu
                       : id.starts_with("cpu") ? DeviceKind::kCpu
                                               : DeviceKind::kMemory},
                  {header[k], Quantity::kEnergy, "J"}, totals[k]);
    }
  }
  Regions& regions = builder.log.regions;
  for (const ZeusWindow& window : windows)
    regions.all.push_back({{closed_up[edge_of(window.time.start)], closed_up[edge_of(window.time.end)]},
                           regions.names.intern(window.name)});
  if (!edges.empty() && closed_up.back() < 0.999 * (edges.back() - edges.front()))
    builder.warn(WarningCode::kAssumed,
                 "it says nothing of the time between its windows, so that is left out and they are laid end to end",
                 "");
}

}  // namespace truewatt

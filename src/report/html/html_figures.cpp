#include "report/html/html_figures.hpp"
#include <algorithm>
#include <cmath>
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "report/html/html_page.hpp"
#include "report/plot/power_bins.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLongestLabel = 100;

/// Fewer digits make a smaller file.
double to_digits(double value, int digits) {
  if (value == 0 || !std::isfinite(value)) return 0;
  const double scale = std::pow(10.0, std::max(0.0, digits - 1 - std::floor(std::log10(std::abs(value)))));
  return std::round(value * scale) / scale;
}

Json power_series(const std::string& name, const DrawnDevices& devices, std::size_t most_steps, double zero) {
  std::vector<double> edges = even_edges(devices, most_steps);
  const std::vector<CurvePoint>& curve = devices.front()->curve;
  if (devices.size() == 1 && curve.size() <= most_steps) {
    edges = {curve.front().time.start};
    for (const CurvePoint& point : curve) edges.push_back(point.time.end);
  }

  const bool is_coarse = edges.size() <= curve.size() || curve.front().time.length() > 1;
  Json series{{"name", shortened(name, kLongestLabel)}, {"coarse", is_coarse}};
  for (const double edge : edges) series["edges"].push_back(to_digits(edge - zero, 7));
  for (const PowerBin& bin : bin_power(devices, edges)) {
    const auto add = [&](const char* key, double watts) {
      series[key].push_back(bin.seen_s > 0 ? Json(to_digits(watts, 4)) : Json());
    };
    add("watts", bin.energy.best_j() / bin.seen_s);
    add("low", bin.low_j / bin.seen_s);
    add("high", bin.high_j / bin.seen_s);
    add("raw", bin.energy.raw_j / bin.seen_s);
    add("most", bin.most_w);
    add("least", bin.least_w);
  }
  return series;
}

/// Neighbours that together last less than `shortest_s` become one span, of the region -1 if their names differ.
std::vector<RegionTrack::Span> merge_short(const std::vector<RegionTrack::Span>& row, double shortest_s) {
  std::vector<RegionTrack::Span> merged;
  for (const RegionTrack::Span& span : row) {
    if (merged.empty() || span.time.end - merged.back().time.start >= shortest_s) {
      merged.push_back(span);
    } else {
      merged.back() = {{merged.back().time.start, span.time.end},
                       merged.back().region == span.region ? span.region : -1};
    }
  }
  return merged;
}

void add_spans(const Result& result, Json& figure) {
  constexpr std::size_t kMostRows = 16;
  constexpr std::size_t kMostSpans = 24000;
  constexpr int kMostNames = 2000;
  std::vector<std::vector<RegionTrack::Span>> rows;
  figure["rows"] = figure["spans"] = Json::array();
  std::size_t all = 0;
  for (const RegionTrack& track : result.tracks) {
    const std::size_t first_row = rows.size();
    all += track.spans.size();
    for (const RegionTrack::Span& span : track.spans) {
      const std::size_t row = first_row + span.depth;
      if (row >= kMostRows) continue;
      if (row == rows.size())
        rows.emplace_back(), figure["rows"].push_back(row == first_row ? shortened(track.label, kLongestLabel) : "");
      rows[row].push_back(span);
    }
  }
  NameTable names;
  figure["names"].push_back("(several)");
  names.intern("(several)");
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const std::size_t room = kMostSpans / rows.size();
    const double shortest_s = rows[row].size() > room ? 2 * result.window.length() / static_cast<double>(room) : 0;
    for (const RegionTrack::Span& span : merge_short(rows[row], shortest_s)) {
      const std::string name = span.region < 0 ? names[0] : shortened(result.regions[span.region].name, kLongestLabel);
      if (names.find(name) < 0 && names.size() < kMostNames) names.intern(name), figure["names"].push_back(name);
      figure["spans"].push_back({to_digits(span.time.start - result.window.start, 8), to_digits(span.time.length(), 5),
                                 row, std::max(names.find(name), 0)});
    }
  }
  figure["isThinned"] = all > figure["spans"].size();
}

/// Rows of a heat map. Of many nodes, neighbours share a row, which shows their mean.
Json heat_rows(const std::vector<std::string>& names, const std::vector<std::vector<std::optional<double>>>& values) {
  constexpr std::size_t kMostRows = 256;
  const std::size_t per_row = (names.size() + kMostRows - 1) / kMostRows;
  Json figure;
  for (std::size_t first = 0; first < names.size(); first += per_row) {
    const std::size_t last = std::min(first + per_row, names.size()) - 1;
    figure["rows"].push_back(
        shortened(first == last ? names[first] : names[first] + " to " + names[last], kLongestLabel));
    Json& row = figure["values"].emplace_back(Json::array());
    for (std::size_t column = 0; column < values[first].size(); ++column) {
      double sum = 0;
      double count = 0;
      for (std::size_t node = first; node <= last; ++node) {
        sum += values[node][column].value_or(0);
        count += values[node][column] ? 1 : 0;
      }
      row.push_back(count > 0 ? Json(to_digits(sum / count, 4)) : Json());
    }
  }
  return figure;
}

}  // namespace

Json timeline_figure(const Result& result) {
  constexpr std::size_t kMostSeries = 17;
  constexpr std::size_t kStepsOfAll = 50000;
  std::vector<std::pair<std::string, DrawnDevices>> shown;
  if (const DrawnDevices all = counted_among(result.devices); all.size() > 1) shown.emplace_back("total", all);
  if (result.cluster && result.cluster->nodes.size() > 1) {
    for (const bool notable : {true, false}) {
      for (const NodeResult& node : result.cluster->nodes) {
        if ((node.outlier || !node.complete) == notable) shown.emplace_back(node.name, counted_on(node, result));
      }
    }
  } else {
    for (const bool in_total : {true, false}) {
      for (const DeviceResult& device : result.devices) {
        if (!device.curve.empty() && device.in_total == in_total) shown.push_back({device.device.id, {&device}});
      }
    }
  }
  std::erase_if(shown, [](auto& series) { return series.second.empty(); });
  shown.resize(std::min(shown.size(), kMostSeries));
  Json figure{{"simulated", result.simulated}};
  for (const auto& [name, devices] : shown)
    figure["series"].push_back(
        power_series(name, devices, kStepsOfAll / std::max<std::size_t>(shown.size(), 2), result.window.start));
  add_spans(result, figure);
  return figure;
}

Json overview_figure(const Result& result, const std::string& label) {
  constexpr std::size_t kSteps = 4000;
  const Json series = power_series("total", counted_among(result.devices), kSteps, result.window.start);
  double peak_w = 0;
  for (const char* key : {"most", "raw"}) {
    for (const Json& watts : series[key]) peak_w = std::max(peak_w, watts.is_number() ? watts.get<double>() : 0);
  }
  return {{"simulated", result.simulated}, {"label", label},         {"series", Json::array({series})},
          {"rows", Json::array()},         {"spans", Json::array()}, {"peak", peak_w}};
}

Json flame_figure(const Result& result) {
  constexpr std::size_t kMostFrames = 2000;
  std::map<std::vector<std::string>, double> with_children;
  for (const auto& [path, joules] : result.stacks) {
    if (path.empty()) with_children[{"(outside regions)"}] += joules;
    for (auto end = path.begin(); end != path.end();) with_children[{path.begin(), ++end}] += joules;
  }
  std::vector<double> sizes;
  for (const auto& entry : with_children) sizes.push_back(entry.second);
  std::ranges::sort(sizes, std::greater{});
  const double too_small_j = sizes.size() > kMostFrames ? sizes[kMostFrames] : 0;
  Json frames = Json::array();
  std::vector<double> next_start{0};
  for (const auto& [path, joules] : with_children) {
    next_start.resize(path.size() + 1);
    const double start = next_start[path.size()] = next_start[path.size() - 1];
    next_start[path.size() - 1] += joules;
    if (joules > too_small_j)
      frames.push_back({to_digits(start, 8), to_digits(joules, 6), path.size(), shortened(path.back(), kLongestLabel)});
  }
  return {{"frames", frames}, {"total", next_start.front()}};
}

Json node_by_time_figure(const Result& result, const Cluster& cluster) {
  const std::vector<double> edges = even_edges(counted_among(result.devices), 120);
  std::vector<std::string> names;
  std::vector<std::vector<std::optional<double>>> watts;
  for (const NodeResult& node : cluster.nodes) {
    names.push_back(node.name);
    watts.emplace_back();
    for (const PowerBin& bin : bin_power(counted_on(node, result), edges))
      watts.back().push_back(bin.seen_s > 0 ? std::optional(bin.energy.best_j() / bin.seen_s) : std::nullopt);
  }
  Json figure = heat_rows(names, watts);
  figure["seconds"] = edges.back() - edges.front();
  return figure;
}

Json node_by_phase_figure(const Json& result) {
  constexpr std::size_t kMostPhases = 16;
  std::multimap<double, std::string, std::greater<>> by_energy;
  for (const Json& region : items_at(result, "/regions"))
    by_energy.emplace(json_number(region, "/energy_j").value_or(0), json_string(region, "/name"));
  NameTable phases;
  Json columns = Json::array();
  for (auto at = by_energy.begin(); at != by_energy.end() && columns.size() < kMostPhases; ++at) {
    if (phases.intern(at->second) == std::ssize(columns)) columns.push_back(shortened(at->second, kLongestLabel));
  }
  std::vector<std::string> names;
  std::vector<std::vector<std::optional<double>>> joules;
  for (const Json& node : items_at(result, "/nodes")) {
    names.push_back(json_string(node, "/name"));
    joules.emplace_back(columns.size());
    for (const Json& region : items_at(node, "/regions")) {
      if (const int column = phases.find(json_string(region, "/name")); column >= 0)
        joules.back()[column] = json_number(region, "/energy_j");
    }
  }
  Json figure = heat_rows(names, joules);
  figure["columns"] = columns;
  return figure;
}

}  // namespace truewatt

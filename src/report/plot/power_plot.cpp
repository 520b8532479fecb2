#include "report/plot/power_plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostPlottedParts = 8;
constexpr std::size_t kMostStrips = 8;

std::string plotted_label(const Device& device) {
  return printable(device.name.empty() ? device.id : fmt::format("{} ({})", device.id, device.name));
}

void add_subjects(const Result& result, bool total_only, PowerPlot& plot) {
  const DrawnDevices all = counted_among(result.devices);
  if (all.empty() || result.window.length() <= 0)
    throw Error(printable(result.file) + " is a single snapshot, which has no curve", "log over time");
  if (all.size() == 1) return plot.subjects.push_back({plotted_label(all.front()->device), all});
  std::vector<PowerPlot::Subject> parts;
  const bool by_node = result.cluster && result.cluster->nodes.size() > 1;
  if (by_node) {
    for (const NodeResult& node : result.cluster->nodes)
      parts.push_back({printable(node.name), counted_on(node, result)});
    std::erase_if(parts, [](const auto& part) { return part.devices.empty(); });
  } else {
    for (const DeviceResult* device : all) parts.push_back({plotted_label(device->device), {device}});
  }
  plot.subjects.push_back({fmt::format("Total of {} {}", parts.size(), by_node ? "nodes" : "devices"), all});
  if (!total_only && parts.size() <= kMostPlottedParts) std::ranges::move(parts, std::back_inserter(plot.subjects));
}

std::vector<Interval> united_spans(std::vector<Interval> spans) {
  std::ranges::sort(spans, {}, &Interval::start);
  std::vector<Interval> united;
  for (const Interval& span : spans) {
    if (united.empty() || span.start > united.back().end) united.push_back(span);
    united.back().end = std::max(united.back().end, span.end);
  }
  return united;
}

std::string strip_figure(const RegionResult& region, bool is_all_shown) {
  if (!region.measured()) return "not measured";
  return fmt::format("{} in {} {}{}{}", EnergyFormat(region.energy.high_j()).with_interval(region.energy), region.count,
                     region.count == 1 ? "call" : "calls", region.energy.resolved() ? "" : ", unresolved",
                     is_all_shown ? "" : " *");
}

void add_strips(const Result& result, PowerPlot& plot) {
  std::vector<std::vector<Interval>> spans(result.regions.size());
  for (const RegionTrack& track : result.tracks) {
    for (const RegionTrack::Span& span : track.spans) spans.at(span.region).push_back(span.time);
  }
  std::vector<std::size_t> shown(spans.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::erase_if(shown, [&](std::size_t i) { return spans[i].empty(); });
  std::ranges::stable_sort(shown, std::greater{}, [&](std::size_t i) { return result.regions[i].energy.best_j(); });
  if (shown.size() > kMostStrips) {
    plot.notes.push_back(fmt::format("Of {} regions, these {} use most.", shown.size(), kMostStrips));
    shown.resize(kMostStrips);
  }
  std::ranges::sort(shown);
  const bool is_of_job = result.cluster && result.cluster->nodes.size() > 1;
  if (is_of_job && !shown.empty())
    plot.notes.push_back(fmt::format("Regions are drawn as {} ran them; their figures are of the whole job.",
                                     shortened(result.cluster->nodes.at(result.tracks.front().node).name, 40)));
  const Interval drawn = plot.time.widened(plot.time.length() / 1000);
  bool is_any_cut = false;
  for (const std::size_t i : shown) {
    const RegionResult& region = result.regions[i];
    std::vector<Interval> united = united_spans(spans[i]);
    const bool is_all_shown = is_of_job || (spans[i].size() >= region.count && drawn.contains(united.front().start) &&
                                            drawn.contains(united.back().end));
    plot.strips.push_back({printable(region.name), strip_figure(region, is_all_shown), std::move(united)});
    is_any_cut = is_any_cut || !is_all_shown;
  }
  if (is_any_cut) plot.notes.emplace_back("* Includes its time outside this plot.");
}

std::string plot_summary(const Result& result) {
  const Energy total = result.total.energy.value_or(Energy{});
  return fmt::format("{} in {} (95% interval; calibration adds \u00b1{:.2g}%; boundary: {}{})",
                     EnergyFormat(total.high_j()).with_interval(total), format_duration(result.window.length()),
                     100 * result.total.tolerance, name_of(result.boundary),
                     result.scaling.is_scaled() ? ", scaled" : "");
}

/// Steps about as long as the work's own rhythm beat against it and fill the panel with ink. Longer ones show its mean.
PlotPanel merged_panel(const DrawnDevices& devices, Interval time, std::size_t steps) {
  constexpr double kRestless = 0.1;  // of the peak, from step to step
  constexpr std::size_t kCalmer = 8;
  PlotPanel panel = panel_between(devices, edges_across(time, steps));
  double moved_w = 0;
  for (std::size_t i = 1; i < panel.steps.size(); ++i)
    moved_w += std::abs(panel.steps[i].watts - panel.steps[i - 1].watts);
  if (moved_w < kRestless * panel.peak_w() * static_cast<double>(steps)) return panel;
  return panel_between(devices, edges_across(time, steps / kCalmer));
}

}  // namespace

double PlotPanel::peak_w() const {
  // A brief step's band may be vast, and must not flatten all else.
  constexpr double kMostRoomForBand = 1.5;
  const double visible_s = steps.empty() ? 0 : (steps.back().time.end - steps.front().time.start) / 2500;
  double peak = 1e-3;
  double band = 0;
  for (const PlotStep& step : steps) {
    peak = std::max({peak, step.watts, step.raw_w, hides_swings ? step.extremes_w.end : 0});
    if (step.time.length() > visible_s) band = std::max(band, step.band_w.end);
  }
  return std::clamp(band, peak, kMostRoomForBand * peak);
}

std::vector<double> PlotStrip::coverage(const std::vector<double>& edges) const {
  std::vector<double> shares;
  auto first = spans.begin();
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    const Interval step{edges[i], edges[i + 1]};
    while (first != spans.end() && first->end <= step.start) ++first;
    double seconds = 0;
    for (auto span = first; span != spans.end() && span->start < step.end; ++span)
      seconds += span->within(step).length();
    shares.push_back(seconds / step.length());
  }
  return shares;
}

PowerPlot plot_of(const Result& result, const PlotChoices& choices) {
  PowerPlot plot{.summary = plot_summary(result), .time = result.window};
  const bool has_command = result.command && !result.command->arguments.empty();
  plot.title = printable(choices.title.value_or(has_command ? join(result.command->arguments, " ")
                                                            : std::filesystem::path(result.file).filename().string()));
  if (plot.title.empty() && !choices.title) plot.title = printable(result.file);
  if (result.simulated) plot.stamps.emplace_back("SIMULATED");
  if (!result.complete) plot.stamps.emplace_back("INCOMPLETE");
  add_subjects(result, choices.total_only, plot);
  add_strips(result, plot);
  if (result.scaling.is_scaled())
    plot.notes.push_back(fmt::format("Energies are scaled by {:g}; power is as measured.", result.scaling.factor()));
  return plot;
}

std::vector<double> edges_across(Interval time, std::size_t steps) {
  std::vector<double> edges;
  for (std::size_t i = 0; i <= steps; ++i)
    edges.push_back(time.start + time.length() * static_cast<double>(i) / static_cast<double>(steps));
  return edges;
}

PlotPanel panel_between(const DrawnDevices& devices, const std::vector<double>& edges) {
  constexpr double kVisibleShare = 0.03;
  PlotPanel panel;
  const std::vector<PowerBin> bins = bin_power(devices, edges);
  double swing_w = 0;
  for (std::size_t i = 0; i < bins.size(); ++i) {
    const PowerBin& bin = bins[i];
    if (bin.seen_s <= 0) continue;
    const PlotStep step{{edges[i], edges[i + 1]},
                        bin.energy.best_j() / bin.seen_s,
                        {bin.low_j / bin.seen_s, bin.high_j / bin.seen_s},
                        bin.energy.raw_j / bin.seen_s,
                        {bin.least_w, bin.most_w}};
    swing_w = std::max({swing_w, bin.most_w - std::max(step.watts, step.raw_w), step.watts - bin.least_w});
    panel.steps.push_back(step);
  }
  const Interval time{edges.front(), edges.back()};
  const bool merges = std::ranges::any_of(devices, [&](const DeviceResult* device) {
    const auto within = std::ranges::count_if(device->curve, [&](auto& at) { return time.contains(at.time.middle()); });
    return within > std::ssize(bins) || device->curve.front().time.length() > 1;
  });
  panel.hides_swings = merges && swing_w > kVisibleShare * panel.peak_w();
  return panel;
}

PlotPanel finest_panel(const DrawnDevices& devices, Interval time, std::size_t most_steps) {
  std::vector<double> edges{time.start, time.end};
  for (const DeviceResult* device : devices) {
    for (const CurvePoint& point : device->curve) edges.push_back(point.time.within(time).end);
    edges.push_back(device->curve.front().time.within(time).start);
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    if (edges.size() > most_steps + 1) return merged_panel(devices, time, most_steps);
  }
  return panel_between(devices, edges);
}

}  // namespace truewatt

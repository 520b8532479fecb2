#include "report/top/top_screen.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <numeric>
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/time/interval.hpp"
#include "report/json/json_writer.hpp"
#include "report/plot/text_chart.hpp"
#include "report/top/top_parts.hpp"

namespace truewatt {
namespace {

std::string verdict_of(const LiveDevice& live) {
  if (!live.watts) return live.state(Quantity::kAsleep) == 1 ? "asleep" : "no reading";
  if ((live.clock_events() & kPowerCapEvents) != 0 ||
      *live.watts > 0.97 * live.state(Quantity::kPowerLimit).value_or(kForever))
    return "power-bound";
  if ((live.clock_events() & kThermalEvents) != 0) return "too hot";
  if (live.device.kind != DeviceKind::kGpu || !live.state(Quantity::kUtilization)) return "";
  return live.state(Quantity::kUtilization) != 0 ? "not power-bound"
         : live.processes.empty()                ? "idle"
                                                 : "idle with a context";
}

std::string summary_of(const LiveDevice& live) {
  const auto limit = live.state(Quantity::kPowerLimit);
  std::string line =
      fmt::format("{:<7}{:>7}{:<9}{:>9}  {}", printable(live.device.id), live.watts ? format_watts(*live.watts) : "n/a",
                  limit ? fmt::format(" of {:.0f} W", *limit) : "",
                  live.has_energy ? running_joules(live.joules) : "n/a", verdict_of(live));
  return line + (live.in_total ? "" : " (not in the total)");
}

std::string details_of(const LiveDevice& live) {
  std::vector<std::string> parts;
  for (const auto& [quantity, pattern] : {std::pair{Quantity::kTemperature, "{:.0f} C"},
                                          {Quantity::kCoreClock, "{:.0f} MHz"},
                                          {Quantity::kMemoryClock, "memory {:.0f} MHz"},
                                          {Quantity::kUtilization, "{:.0f}% busy"}}) {
    if (const auto value = live.state(quantity)) parts.push_back(fmt::format(fmt::runtime(pattern), *value));
  }
  if (live.clock_events() > 1)
    parts.push_back("held down by " + join(clock_event_names(live.clock_events() & ~std::uint64_t{1}), ", "));
  if (live.wasted_j > 0) parts.push_back(running_joules(live.wasted_j) + " wasted idle with a context");
  if (!live.device.name.empty()) parts.push_back(printable(live.device.name));
  return join(parts, ", ");
}

/// Such as "power [███░░░░]  43%", exactly `width` wide.
std::string gauge_of(std::string_view label, double share, std::string_view ink, std::size_t width,
                     const Style& style) {
  const std::size_t cells = width - label.size() - 10;
  const std::size_t full = std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(cells));
  return fmt::format("  {} [{}{}] {:>3.0f}%", label,
                     style.paint(ink, join(std::vector<std::string>(full, "\u2588"), "")),
                     std::string(cells - full, ' '), std::clamp(100 * share, 0.0, 999.0));
}

/// Empty if the device tells neither its limit nor how busy it is.
std::string gauges_of(const LiveDevice& live, std::size_t width, const Style& style) {
  constexpr std::size_t kNarrowest = 20;
  constexpr std::size_t kWidest = 50;
  const auto memory_mib = live.state(Quantity::kMemoryUsed);
  const std::string memory = memory_mib && width >= 64 ? fmt::format("  {:.0f} MiB in use", *memory_mib) : "";
  const std::size_t each = std::min((width - (memory.empty() ? 0 : 20)) / 2, kWidest);
  if (each < kNarrowest) return "";
  std::string line;
  if (const auto limit_w = live.state(Quantity::kPowerLimit); limit_w > 0 && live.watts)
    line += gauge_of("power", *live.watts / limit_w.value_or(1), kPowerInk, each, style);
  if (const auto busy = live.state(Quantity::kUtilization))
    line += gauge_of("busy", *busy / 100, kSecondInk, each, style);
  return line + cut_to_columns(memory, 20);
}

std::string total_line(const TopState& state) {
  std::optional<double> watts;
  double joules = 0;
  bool is_partial = false;
  for (const LiveDevice& live : state.devices) {
    if (!live.in_total) continue;
    if (live.watts) watts = watts.value_or(0) + *live.watts;
    is_partial = is_partial || (!live.watts && live.state(Quantity::kAsleep) != 1);
    joules += live.joules;
  }
  return fmt::format("{}total {}{}, {} in {}", state.simulated ? "[SIMULATED] " : "",
                     watts ? format_watts(*watts) : "n/a", watts && is_partial ? " of the devices that answer" : "",
                     running_joules(joules), format_duration(state.elapsed_s));
}

/// Shares the screen's lines out, from what matters most to what matters least.
class TopLayout {
 public:
  TopLayout(const TopState& state, const TopView& view, std::size_t width, std::size_t height, const Style& style)
      : state_(state), view_(view), width_(width), height_(height), style_(style), shown_(state.devices.size()) {
    std::iota(shown_.begin(), shown_.end(), 0);
    if (view.only) shown_ = {*view.only};
  }

  std::vector<std::string> draw() {
    constexpr std::size_t kFewProcesses = 4;
    const std::size_t devices = shown_.size();
    const std::size_t all_processes = top_processes(state_, view_, width_, height_, style_).size();
    std::size_t left = height_ - std::min(height_, 1 + devices);
    const auto take = [&](std::size_t lines) { return lines <= left ? (left -= lines, lines) : 0; };
    const bool has_keys = left > 2 && take(1) > 0;
    std::size_t processes = left > 1 ? take(std::min({all_processes, kFewProcesses, left})) : 0;
    std::size_t charts =
        top_charts(state_, shown_, view_, width_, left, style_).empty() ? 0 : take(top_charts_height(devices, width_));
    const bool has_details = take(devices) > 0;
    // Gauges are not worth flat charts.
    const bool has_gauges = !(charts > 0 && has_gauges_beside()) && left >= devices + charts / 3 && take(devices) > 0;
    processes += take(std::min(all_processes - processes, charts > 0 ? left / 2 : left));

    add(style_.bold(cut_to_columns(total_line(state_), width_)));
    device_lines(charts == 0, has_details, has_gauges);
    if (charts > 0) charts = height_ - lines_.size() - processes - (has_keys ? 1 : 0);
    for (std::string& line : top_charts(state_, shown_, view_, width_, charts, style_)) add(std::move(line));
    for (std::string& line : top_processes(state_, view_, width_, processes, style_)) add(std::move(line));
    if (has_keys) {
      lines_.resize(height_ - 1);
      add(style_.dim(cut_to_columns(keys(), width_)));
    }
    lines_.resize(std::min(lines_.size(), height_));
    return std::move(lines_);
  }

 private:
  /// That saves many devices a line each, where the screen is wide enough.
  [[nodiscard]] bool has_gauges_beside() const { return shown_.size() > 2 && width_ >= 118; }
  void add(std::string line) { lines_.push_back(std::move(line)); }

  void device_lines(bool with_sparklines, bool with_details, bool with_gauges) {
    constexpr std::size_t kSummaryWidth = 54;
    for (std::size_t i = 0; i < shown_.size(); ++i) {
      if (lines_.size() + 1 >= height_ && i + 1 < shown_.size())
        return add(cut_to_columns(fmt::format("and {} more devices", shown_.size() - i), width_));
      const LiveDevice& live = state_.devices[shown_[i]];
      const std::string summary = summary_of(live);
      const std::size_t used = std::max(columns_of(summary) + 1, kSummaryWidth);
      if (with_sparklines && width_ > used) {
        add(style_.bold(padded_to_columns(summary, used)) +
            style_.paint(kPowerInk, top_sparkline(state_, shown_[i], view_, width_ - used)));
      } else if (!with_sparklines && has_gauges_beside() && width_ > used) {
        add(style_.bold(padded_to_columns(summary, used)) + gauges_of(live, width_ - used, style_));
      } else if (!with_details && width_ > used) {
        add(style_.bold(padded_to_columns(summary, used)) +
            style_.dim(cut_to_columns(details_of(live), width_ - used)));
      } else {
        add(style_.bold(cut_to_columns(summary, width_)));
      }
      if (const std::string gauges = gauges_of(live, width_, style_); with_gauges && !gauges.empty()) add(gauges);
      if (const std::string details = details_of(live); with_details && !details.empty())
        add(style_.dim(cut_to_columns("  " + details, width_)));
    }
  }

  [[nodiscard]] std::string keys() const {
    return fmt::format("q quit  +/- zoom  {}s sort: {}  \u2191\u2193 scroll  ~ estimate above idle",
                       state_.devices.size() > 1 ? "d device  " : "", name_of(view_.order));
  }

  const TopState& state_;
  const TopView& view_;
  std::size_t width_;
  std::size_t height_;
  const Style& style_;
  std::vector<std::size_t> shown_;
  std::vector<std::string> lines_;
};

}  // namespace

std::vector<std::string> render_top(const TopState& state, const TopView& view, std::size_t width, std::size_t height,
                                    const Style& style) {
  return TopLayout(state, view, width, height, style).draw();
}

std::string render_top_lines(const TopState& state) {
  std::string out;
  for (const LiveDevice& live : state.devices)
    out += fmt::format("{:.1f} s  {}{}  {}\n", state.elapsed_s, state.simulated ? "[SIMULATED] " : "", summary_of(live),
                       details_of(live));
  return out;
}

void write_top_json(const TopState& state, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.top/1");
    json.flag("simulated", state.simulated);
    json.number("duration_s", state.elapsed_s);
    json.objects("devices", state.devices, [&](const LiveDevice& device) {
      json.live_device(device);
      json.number("energy_j", device.has_energy ? std::optional(device.joules) : std::nullopt);
      json.objects("processes", device.processes, [&](const LiveProcess& process) {
        json.number("pid", process.process);
        json.text("name", process.name);
        json.number("estimated_share", process.share);
      });
    });
  });
}

}  // namespace truewatt

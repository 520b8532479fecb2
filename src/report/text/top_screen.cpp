#include "report/text/top_screen.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cmath>
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/time/interval.hpp"
#include "report/json/json_writer.hpp"

namespace truewatt {
namespace {

std::string joules_text(double joules) { return EnergyFormat(joules).plain(joules, joules / 50); }

/// Counts anything beyond Latin and the block elements as two columns, so that no line wraps.
std::string fitted(const std::string& text, std::size_t width) {
  std::size_t columns = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    columns += (byte & 0xC0U) == 0x80 ? 0 : byte > 0xE2 ? 2 : 1;
    if (columns > width) return text.substr(0, at);
  }
  return text;
}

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
                  limit ? fmt::format(" of {:.0f} W", *limit) : "", live.has_energy ? joules_text(live.joules) : "n/a",
                  verdict_of(live));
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
  if (live.wasted_j > 0) parts.push_back(joules_text(live.wasted_j) + " wasted idle with a context");
  if (!live.device.name.empty()) parts.push_back(printable(live.device.name));
  return join(parts, ", ");
}

std::string graph_row(const std::deque<double>& history, double top_w, std::size_t width, std::size_t row,
                      std::size_t rows) {
  constexpr std::array kBlocks{" ", "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588"};
  std::string line = fmt::format("{:>8} ", row + 1 == rows ? format_watts(top_w) : row == 0 ? "0" : "");
  const std::size_t shown = std::min(history.size(), width - std::min(width, line.size()));
  for (std::size_t i = history.size() - shown; i < history.size(); ++i)
    line += kBlocks.at(std::lround(
        8 * std::clamp(history[i] / top_w * static_cast<double>(rows) - static_cast<double>(row), 0.0, 1.0)));
  return line;
}

std::vector<std::string> users_of(const LiveDevice& live) {
  const double above_idle_w = std::max(live.watts.value_or(0) - live.idle_w, 0.0);
  std::vector<std::string> lines;
  std::map<int, double> of_instance;
  for (const LiveProcess& one : live.processes) {
    if (one.instance >= 0) of_instance[one.instance] += one.share;
    lines.push_back(fmt::format("  {:>7} {:<16} ~{:>3.0f}% ~{:>7}{}{}", one.process,
                                one.name.empty() ? "(not seen here)" : printable(one.name), 100 * one.share,
                                format_watts(above_idle_w * one.share),
                                one.memory_mib > 0 ? fmt::format("  {:.0f} MiB", one.memory_mib) : "",
                                one.instance >= 0 ? fmt::format("  MIG {}", one.instance) : ""));
  }
  for (const auto& [instance, share] : of_instance)
    lines.push_back(fmt::format("  {:>7} {:<16} ~{:>3.0f}% ~{:>7}", "MIG", instance, 100 * share,
                                format_watts(above_idle_w * share)));
  return lines;
}

}  // namespace

std::vector<std::string> render_top(const TopState& state, std::size_t width, std::size_t height, const Style& style) {
  double watts = 0;
  double joules = 0;
  for (const LiveDevice& live : state.devices) {
    watts += live.in_total ? live.watts.value_or(0) : 0;
    joules += live.in_total ? live.joules : 0;
  }
  std::vector<std::string> lines{
      style.bold(fitted(fmt::format("{}total {}, {} in {}   ~ estimated share above idle   q quits",
                                    state.simulated ? "[SIMULATED] " : "", format_watts(watts), joules_text(joules),
                                    format_duration(state.elapsed_s)),
                        width))};
  const std::size_t each = (height - std::min<std::size_t>(height, 1)) / std::max<std::size_t>(state.devices.size(), 1);
  for (std::size_t i = 0; i < state.devices.size(); ++i) {
    const LiveDevice& live = state.devices[i];
    if (lines.size() + 1 >= height && i + 1 < state.devices.size()) {
      lines.push_back(fitted(fmt::format("and {} more devices", state.devices.size() - i), width));
      break;
    }
    if (each > 5) lines.emplace_back();
    lines.push_back(style.bold(fitted(summary_of(live), width)));
    if (each > 2) lines.push_back(style.dim(fitted("  " + details_of(live), width)));
    std::vector<std::string> users = users_of(live);
    const std::size_t left = each - std::min<std::size_t>(each, each > 5 ? 3 : each > 2 ? 2 : 1);
    users.resize(std::min({users.size(), left - std::min<std::size_t>(left, 1 + left / 4), std::size_t{8}}));
    const std::size_t rows = std::min<std::size_t>(left - users.size(), 6);
    double top_w = live.state(Quantity::kPowerLimit).value_or(1);
    for (const double past : state.history[i]) top_w = std::max(top_w, past);
    for (std::size_t row = rows; row-- > 0;)
      lines.push_back(style.paint("36", fitted(graph_row(state.history[i], top_w, width, row, rows), width)));
    for (const std::string& user : users) lines.push_back(fitted(user, width));
  }
  lines.resize(std::min(lines.size(), height));
  return lines;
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

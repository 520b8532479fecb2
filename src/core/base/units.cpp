#include "core/base/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

using UnitTable = std::initializer_list<std::pair<std::string_view, double>>;

std::optional<double> look_up(std::string_view unit, UnitTable table) {
  std::string name = lower(trim(unit));
  for (const std::string_view micro : {"\u00b5", "\u03bc"}) {
    if (name.starts_with(micro)) name = "u" + name.substr(micro.size());
  }
  for (const auto& [spelling, size] : table) {
    if (name == spelling) return size;
  }
  return std::nullopt;
}

/// Letter case tells mega from milli only where the rest is spelled properly too.
bool is_mega(std::string_view unit, std::string_view base) { return trim(unit) == "M" + std::string(base); }

double parse_with_unit(std::string_view text, std::optional<double> (*size_of)(std::string_view), std::string_view what,
                       std::string_view example) {
  const auto parsed = leading_number(text);
  if (parsed && parsed->number == 0 && parsed->rest.empty()) return 0;
  const auto size = parsed ? size_of(parsed->rest) : std::nullopt;
  if (!size) {
    throw UsageError(fmt::format("{}: {} is not a number with a unit", what, quote(text)),
                     fmt::format("write it like {}", example));
  }
  return parsed->number * *size;
}

}  // namespace

std::optional<double> seconds_per(std::string_view unit) {
  return look_up(unit, {{"s", 1},
                        {"sec", 1},
                        {"secs", 1},
                        {"seconds", 1},
                        {"ms", 1e-3},
                        {"msec", 1e-3},
                        {"us", 1e-6},
                        {"usec", 1e-6},
                        {"ns", 1e-9},
                        {"second", 1},
                        {"millis", 1e-3},
                        {"milliseconds", 1e-3},
                        {"microseconds", 1e-6},
                        {"nanoseconds", 1e-9},
                        {"min", 60},
                        {"minutes", 60},
                        {"h", 3600},
                        {"hours", 3600},
                        {"days", 86400}});
}

std::optional<double> watts_per(std::string_view unit) {
  if (is_mega(unit, "W")) return 1e6;
  return look_up(unit, {{"w", 1},
                        {"watt", 1},
                        {"watts", 1},
                        {"mw", 1e-3},
                        {"uw", 1e-6},
                        {"kw", 1e3},
                        {"milliwatts", 1e-3},
                        {"microwatts", 1e-6},
                        {"kilowatts", 1e3},
                        {"mwatts", 1e-3},
                        {"mwatt", 1e-3},
                        {"uwatts", 1e-6},
                        {"kwatts", 1e3},
                        {"milliwatt", 1e-3},
                        {"microwatt", 1e-6},
                        {"kilowatt", 1e3}});
}

std::optional<double> joules_per(std::string_view unit) {
  if (is_mega(unit, "J")) return 1e6;
  if (is_mega(unit, "Wh")) return 3.6e9;
  return look_up(unit, {{"j", 1},
                        {"joule", 1},
                        {"joules", 1},
                        {"mj", 1e-3},
                        {"uj", 1e-6},
                        {"nj", 1e-9},
                        {"millijoules", 1e-3},
                        {"microjoules", 1e-6},
                        {"kj", 1e3},
                        {"mjoules", 1e-3},
                        {"ujoules", 1e-6},
                        {"kjoules", 1e3},
                        {"kilojoules", 1e3},
                        {"ws", 1},
                        {"watt-hours", 3600},
                        {"watt hours", 3600},
                        {"watthours", 3600},
                        {"kilowatt-hours", 3.6e6},
                        {"wh", 3600},
                        {"mwh", 3.6},
                        {"uwh", 3.6e-3},
                        {"kwh", 3.6e6}});
}

double parse_duration(std::string_view text, std::string_view what) {
  return parse_with_unit(text, seconds_per, what, "100ms or 1.5s");
}

double parse_watts(std::string_view text, std::string_view what) {
  return parse_with_unit(text, watts_per, what, "250W");
}

std::string significant(double value, int digits) {
  if (value == 0) return "0";
  const int magnitude = static_cast<int>(std::floor(std::log10(std::abs(value)) + 1e-9));
  return fmt::format("{:.{}f}", value, std::clamp(digits - 1 - magnitude, 0, 12));
}

std::string format_duration(double seconds) {
  const double size = std::abs(seconds);
  if (size == 0) return "0 s";
  if (size < 0.9995e-3) return significant(seconds * 1e6, 3) + " \u00b5s";
  if (size < 0.9995) return significant(seconds * 1e3, 3) + " ms";
  if (size < 600) return significant(seconds, 3) + " s";
  if (size < 3 * 3600) return significant(seconds / 60, 3) + " min";
  return significant(seconds / 3600, 3) + " h";
}

std::string format_watts(double watts) {
  const double size = std::abs(watts);
  if (size > 0 && size < 0.9995) return significant(watts * 1e3, 3) + " mW";
  if (size < 999.5) return significant(watts, 3) + " W";
  if (size < 999.5e3) return significant(watts / 1e3, 3) + " kW";
  return significant(watts / 1e6, 3) + " MW";
}

}  // namespace truewatt

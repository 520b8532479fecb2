#include "control/setting.hpp"
#include <fmt/format.h>
#include <cmath>
#include <cstdlib>
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {

std::string Setting::value_text() const {
  if (knob == Knob::kPersistence) return value != 0 ? "on" : "off";
  if (knob == Knob::kComputeMode)
    return std::string(
        name_of(static_cast<ComputeMode>(static_cast<std::size_t>(value) % Names<ComputeMode>::kAll.size())));
  return is_lock(knob) && value == 0 ? "unlocked"
                                     : fmt::format("{:g} {}", value, knob == Knob::kPowerLimit ? "W" : "MHz");
}

double parse_power(const std::string& text, const std::string& flag) {
  const double watts = parse_number(text) ? parse_number(text).value_or(0) : parse_watts(text, flag);
  if (watts < 1 || watts > 1e6)
    throw UsageError(flag + " " + quote(text) + " is not from 1 W to 1 MW", "give one such as 250W");
  return watts;
}

double parse_megahertz(const std::string& text, const std::string& flag) {
  const auto number = leading_number(text);
  const std::string unit = number ? lower(number->rest) : "?";
  const double megahertz = number.value_or(NumberAndRest{}).number * (unit == "ghz"                   ? 1000
                                                                      : unit.empty() || unit == "mhz" ? 1
                                                                                                      : 0);
  if (megahertz < 1 || megahertz > 1e6)
    throw UsageError(flag + " " + quote(text) + " is not a clock", "give one such as 1410MHz");
  return std::round(megahertz);
}

void bind_as_root(Options& options) {
  const std::string section = options.all.empty() ? "" : options.all.back().section;
  options.all.push_back({"--as-root", "", "Under sudo, run the command as root and not as the calling user",
                         [](const std::string&) { ::unsetenv("SUDO_UID"); }});
  options.all.back().section = section;
}

void bind_modes(Options& options, RequestedSettings& requested) {
  options.parsed("--cpu-power", "W", "Cap each CPU package",
                 [&](const std::string& text) { requested.cpu_power_w = parse_power(text, "--cpu-power"); });
  options.choice("--persistence", "MODE", "Persistence mode", {"off", "on"},
                 [&](std::size_t i) { requested.persistence = i == 1; });
  options.choice("--compute-mode", "MODE", "Compute mode", {"default", "prohibited", "exclusive-process"},
                 [&](std::size_t i) { requested.compute_mode = static_cast<ComputeMode>(i == 0 ? 0 : i + 1); });
  bind_as_root(options);
}

void bind_settings(Options& options, RequestedSettings& requested) {
  options.parsed("--power", "W", "Cap each GPU, or with no GPU each CPU package, such as 250W",
                 [&](const std::string& text) { requested.power_w = parse_power(text, "--power"); });
  options.parsed("--clock", "MHZ", "Lock the GPUs' clock",
                 [&](const std::string& text) { requested.clock_mhz = parse_megahertz(text, "--clock"); });
  options.parsed("--memory-clock", "MHZ", "Lock their memory clock", [&](const std::string& text) {
    requested.memory_clock_mhz = parse_megahertz(text, "--memory-clock");
  });
  bind_modes(options, requested);
}

}  // namespace truewatt

#include "tune/live/live_plant.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"
#include "tune/ladder.hpp"

namespace truewatt {
namespace {

constexpr int kClockRungs = 7;
constexpr double kClockStep = 0.08;

/// RAPL and Intel's GPUs hold a cap as a mean over a window, which is told beside it.
double window_s_of(const std::filesystem::path& cap_file) {
  const std::string name = cap_file.filename();
  const auto beside = [&](const std::string& other) {
    return parse_number(text_in(cap_file.parent_path() / other)).value_or(0);
  };
  if (name.ends_with("_power_limit_uw")) return 1e-6 * beside(name.substr(0, name.find("_power")) + "_time_window_us");
  return name.ends_with("_max") ? 1e-3 * beside(name + "_interval") : 0;
}

}  // namespace

Ladders::Ladders(std::vector<Device> its_devices, KnobChoice choice, Knobs& knobs) : devices(std::move(its_devices)) {
  const bool has_gpu = std::ranges::count(devices, DeviceKind::kGpu, &Device::kind) > 0;
  std::erase_if(devices,
                [&](const Device& one) { return one.kind != (has_gpu ? DeviceKind::kGpu : DeviceKind::kCpu); });
  const auto has_nvml = [](const Device& one) { return one.identity.nvml_index.has_value(); };
  if (choice != KnobChoice::kPower && has_gpu && std::ranges::all_of(devices, has_nvml)) {
    clocks_mhz = knobs.clocks(devices.front().identity.uuid, false);
    if (std::ranges::any_of(devices, [&](auto& one) { return knobs.clocks(one.identity.uuid, false) != clocks_mhz; }))
      clocks_mhz.clear();
  }
  if (choice == KnobChoice::kClock && clocks_mhz.empty() && !devices.empty())
    throw Error("these devices have no clocks in common that could be locked",
                "leave out --knob, or choose NVIDIA GPUs of one kind with --gpu");
  for (const Device& device : devices) {
    std::vector<double>& caps = caps_w.emplace_back();
    try {
      if (choice == KnobChoice::kClock) continue;
      const PowerLimits& limits = device.limits;
      if (limits.file.empty() && !has_nvml(device))
        throw Refusal(printable(device.id) + " has no cap that could be set", "see truewatt sensors",
                      Refusal::Why::kUnsupported);
      const double found_w = knobs.read(setting_for(device, Knob::kPowerLimit, 0));
      caps = cap_ladder(found_w, limits.max_w.value_or(limits.default_w.value_or(found_w)), limits.min_w.value_or(1));
      knobs.plan({.power_w = caps.back()}, {device});
      settling_s = std::max(settling_s, window_s_of(limits.file));
    } catch (const Refusal& refusal) {
      if (refusal.why != Refusal::Why::kUnsupported || clocks_mhz.empty()) throw;
      caps.clear();
    }
  }
}

std::string Ladders::describe() const {
  std::string text;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (caps_w[i].size() > 1)
      text += fmt::format("{}: power limit {:g} W, and from there down to {:g} W in {} steps\n",
                          printable(devices[i].id), caps_w[i].front(), caps_w[i].back(), caps_w[i].size() - 1);
    if (!clocks_mhz.empty())
      text += fmt::format("{}: clock unlocked, and locks from {:g}% below its working clock on down\n",
                          printable(devices[i].id), 100 * kClockStep);
  }
  return text;
}

LivePlant::LivePlant(Ladders ladders, ScopedSettings& scoped, CountedPower& power, std::function<void()> refresh)
    : ladders_(std::move(ladders)), scoped_(scoped), power_(power), refresh_(std::move(refresh)) {
  try {
    hold_as_found();
  } catch (const Refusal& refusal) {
    if (refusal.why != Refusal::Why::kUnsupported || ladders_.clocks_mhz.empty()) throw;
    std::ranges::fill(ladders_.caps_w, std::vector<double>{});
    hold_as_found();
  }
}

void LivePlant::hold_as_found() {
  present_ = {std::vector(ladders_.devices.size(), 0)};
  for (std::size_t i = 0; i < ladders_.devices.size(); ++i) {
    const std::vector<double>& caps = ladders_.caps_w[i];
    scoped_.apply({setting_for(ladders_.devices[i], caps.empty() ? Knob::kCoreLock : Knob::kPowerLimit,
                               caps.empty() ? 0 : caps.front())});
  }
}

Rungs LivePlant::deepest() const {
  Rungs rungs{{}, ladders_.clocks_mhz.empty() ? 0 : kClockRungs};
  for (const auto& caps : ladders_.caps_w) rungs.caps.push_back(std::max(static_cast<int>(caps.size()) - 1, 0));
  return rungs;
}

double LivePlant::clock_mhz(int rung) const {
  const double wanted = working_clock_mhz_ * (1 - kClockStep * rung);
  return rung == 0 ? 0 : std::ranges::min(ladders_.clocks_mhz, {}, [&](double one) { return std::abs(one - wanted); });
}

bool LivePlant::set_clock(int rung) {
  constexpr std::uint64_t kClocksAreSet = 0x2;
  if (rung == present_.clock) return true;
  if (ladders_.clocks_mhz.empty()) return false;
  const bool is_first = working_clock_mhz_ == 0;
  for (const Device& device : is_first ? ladders_.devices : std::vector<Device>{}) {
    const LiveDevice live = power_.state_of(device.id).value_or(LiveDevice{});
    // A lock cannot be read, and so could not be put back.
    if ((live.clock_events() & kClocksAreSet) != 0) return false;
    working_clock_mhz_ =
        std::max(working_clock_mhz_, live.state(Quantity::kCoreClock).value_or(ladders_.clocks_mhz.back()));
  }
  try {
    for (const Device& device : ladders_.devices)
      scoped_.apply({setting_for(device, Knob::kCoreLock, clock_mhz(rung))});
  } catch (const Refusal&) {
    if (!is_first) throw;
    hold_as_found();  // a refusal has put everything back
    return false;
  }
  present_.clock = rung;
  return true;
}

bool LivePlant::apply(const Rungs& setting) {
  const bool has_clock = set_clock(setting.clock);
  for (std::size_t i = 0; i < ladders_.devices.size(); ++i) {
    const int rung = has_clock ? setting.caps[i] : 0;
    if (std::exchange(present_.caps[i], rung) != rung)
      scoped_.apply({setting_for(ladders_.devices[i], Knob::kPowerLimit, ladders_.caps_w[i].at(rung))});
  }
  if (!has_clock) ladders_.clocks_mhz.clear();
  return has_clock;
}

Plant::Words LivePlant::describe(const Rungs& setting) const {
  if (setting.is_original()) return {"as found"};
  std::vector<std::string> caps;
  std::map<double, std::vector<std::string>> gpus_at;
  for (std::size_t i = 0; i < ladders_.devices.size(); ++i) {
    const Device& device = ladders_.devices[i];
    const double watts = setting.caps[i] == 0 ? 0 : ladders_.caps_w[i][setting.caps[i]];
    if (watts > 0 || setting.clock > 0)
      gpus_at[watts].push_back(shell_word(device.id.starts_with("gpu") ? device.id.substr(3) : device.id));
    if (watts > 0) caps.push_back(fmt::format("{} {:g} W", device.id, watts));
  }
  if (gpus_at.size() == 1 && caps.size() == ladders_.devices.size())
    caps = {fmt::format("{:g} W", gpus_at.begin()->first)};
  const double clock = ladders_.clocks_mhz.empty() ? 0 : clock_mhz(setting.clock);
  if (clock > 0) caps.push_back(fmt::format("{:g} MHz", clock));
  const bool is_cpu = !ladders_.devices.empty() && ladders_.devices.front().kind == DeviceKind::kCpu;
  // One command holds one cap, so unlike ones take a command each, one within the other.
  std::vector<std::string> options;
  for (const auto& [watts, gpus] : gpus_at) {
    options.push_back((is_cpu ? "" : "--gpu " + join(gpus, ",")) +
                      (watts > 0 ? fmt::format("{}power {:g}W", is_cpu ? "--cpu-" : " --", watts) : "") +
                      (clock > 0 ? fmt::format(" --clock {:g}", clock) : ""));
  }
  if (is_cpu && !options.empty())
    options = {gpus_at.begin()->second.size() + gpus_at.size() > ladders_.devices.size() ? options.back() : ""};
  return {join(caps, ", "), join(options, " --as-root -- truewatt limit ")};
}

}  // namespace truewatt

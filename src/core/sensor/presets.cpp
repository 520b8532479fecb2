#include "core/sensor/presets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <regex>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/nearest.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

constexpr SensorModel window(double period_ms, double window_ms, double delay_ms = 0) {
  return {.period_s = period_ms / 1e3, .window_s = window_ms / 1e3, .delay_s = delay_ms / 1e3};
}

constexpr SensorModel lag(double period_ms, double lag_ms, double delay_ms = 0) {
  return {.period_s = period_ms / 1e3, .lag_s = lag_ms / 1e3, .delay_s = delay_ms / 1e3};
}

/// The time constant of a lag that rises from 10% to 90% in this long.
constexpr double lag_of_rise(double rise_ms) { return rise_ms / 2.197; }

// docs/sensor-models.md gives the source of every figure.
std::vector<Preset> make_presets() {
  const std::vector<SensorModel> second_mean = nvidia_average().candidates;
  const std::vector<SensorModel> rtx3090_mean{window(100, 1100, -3), window(100, 1000)};
  const std::vector<SensorModel> tenth_mean{window(100, 100, -1)};
  const std::vector<SensorModel> curved_rise{lag(20, lag_of_rise(200)), lag(20, 53.4)};
  const std::vector<SensorModel> hopper_mean{window(100, 1000)};
  constexpr auto kGpu = DeviceKind::kGpu;
  return {
      {{"kepler", "k80"}, kGpu, curved_rise, {}, {}, 0, 30, 150},
      {{"k20", "k20c", "k20m"}, kGpu, {lag(15, 833)}, {}, {}, 0, 50, 160},
      {{"k20x", "k20xm"}, kGpu, {window(15, 15), lag(15, 833)}, {}, {}, 0, 50, 190},
      {{"k40m", "k40", "k40c"}, kGpu, {lag(15.4, 53.4, -4.8), lag(15.4, lag_of_rise(200))}, {}, {}, 0, 60, 190},
      {{"maxwell"}, kGpu, curved_rise, {}, {}, 0, 30, 200},
      {{"v100", "volta"}, kGpu, {window(19.9, 10)}, {}, {}, 0.0199, 45, 280},
      {{"turing", "t4"}, kGpu, {window(100, 100)}, {}, {}, 0.1, 25, 220},
      {{"a100", "ga100"}, kGpu, {lag(101.2, 12.6, -5.5), window(101.2, 25)}, {}, {}, 0.1012, 55, 350},
      {{"ampere"}, kGpu, second_mean, tenth_mean, second_mean, 0.1, 30, 280},
      {{"ampere-530", "ada-530"}, kGpu, tenth_mean, tenth_mean, second_mean, 0.1, 30, 280},
      {{"rtx3090"}, kGpu, rtx3090_mean, tenth_mean, rtx3090_mean, 0.1, 30, 340},
      {{"ada", "rtx4090", "l40s"}, kGpu, second_mean, tenth_mean, second_mean, 0.1, 35, 330},
      {{"rtx-570"}, kGpu, {window(500, 1000)}, {window(500, 100), window(500, 25)}, {window(500, 1000)}, 0.1, 30, 330},
      {{"turing-570"}, kGpu, {window(500, 100)}, {}, {}, 0.1, 25, 220},
      {{"h100", "hopper", "h200"}, kGpu, hopper_mean, {window(100, 25)}, hopper_mean, 0.1, 72, 650},
      {{"gh200"}, kGpu, hopper_mean, {window(100, 20)}, hopper_mean, 0.1, 80, 650},
      {{"gh200-cpu", "grace"}, DeviceKind::kCpu, {window(100, 10)}, {}, {}, 0.1, 50, 250},
      {{"mi250x"}, kGpu, {lag(1, 1592), lag(1, lag_of_rise(55), 5.2)}, {}, {}, 0.001, 90, 520},
      {{"mi300a"}, kGpu, {lag(1, 99), lag(1, lag_of_rise(94), 7.9)}, {}, {}, 0.001, 110, 540},
      {{"cray", "cray-pm"}, DeviceKind::kNode, {window(100, 100), window(100, 10)}, {}, {}, 0.1, 600, 2400},
      {{"rapl"}, DeviceKind::kCpu, {}, {}, {}, 0.001, 40, 200},
  };
}

std::string simplified(std::string_view name) {
  std::string result = lower(name);
  std::erase_if(result, [](unsigned char c) { return std::isalnum(c) == 0; });
  return result;
}

/// Each rule is a pattern for a whole word of the product name; the first that matches wins.
std::string_view preset_of_product(std::string_view product) {
  static const std::vector<std::pair<const char*, std::string_view>> kRules{
      {"gh200", "gh200"},
      {"h[128]00|h20", "h100"},
      {"ada|l4|l40s?|l20|rtx 40[5-9]0", "ada"},
      {"rtx 50[5-9]0|blackwell", "blackwell"},
      {"a[18]00|a30", "a100"},
      {"rtx 3090", "rtx3090"},
      {"rtx 30[5-9]0|a2|a10g?|a16|a40|a[2-6][05]00", "ampere"},
      {"t4|rtx 20[6-8]0|gtx 16[3-6]0|quadro rtx|titan rtx", "turing"},
      {"g?v100s?|titan v", "v100"},
      {"k20xm?", "k20x"},
      {"k20[cm]?", "k20"},
      {"k40[cm]?", "k40m"},
      {"k80", "kepler"},
      {"m[146]0|gtx 9[5-8]0", "maxwell"}};
  constexpr std::size_t kLongestName = 96;
  if (product.empty()) return {};
  const std::string name = lower(product.substr(0, kLongestName));
  for (const auto& [pattern, preset] : kRules) {
    if (std::regex_search(name, std::regex(fmt::format("\\b({})\\b", pattern)))) return preset;
  }
  return {};
}

}  // namespace

ModelPrior Preset::prior_for(Quantity quantity) const {
  ModelPrior prior{.source = ModelSource::kPreset, .name = std::string(names.front()), .candidates = plain};
  if (quantity == Quantity::kEnergy) {
    prior.candidates = {{.period_s = counter_period_s}};
  } else if (quantity == Quantity::kSampledPower) {
    return nvidia_prior(nullptr, quantity);
  } else if (quantity == Quantity::kInstantPower && !instant.empty()) {
    prior.candidates = instant;
  } else if (quantity == Quantity::kAveragePower) {
    prior.candidates = average.empty() ? std::vector{window(100, 1000)} : average;
  } else if (quantity == Quantity::kPower && !instant.empty()) {
    // A column that does not say which field it holds could be any of them.
    prior.candidates = average;
    prior.candidates.insert(prior.candidates.end(), instant.begin(), instant.end());
    prior.ranked = false;
  }
  return prior.candidates.empty() ? ModelPrior{} : prior;
}

const std::vector<Preset>& presets() {
  static const std::vector<Preset> kPresets = make_presets();
  return kPresets;
}

const Preset* find_preset(std::string_view name) {
  const std::string wanted = simplified(name);
  for (const Preset& preset : presets()) {
    if (std::ranges::any_of(preset.names, [&](auto known) { return simplified(known) == wanted; })) return &preset;
  }
  return nullptr;
}

const Preset& require_preset(std::string_view name) {
  const Preset* preset = find_preset(name);
  if (preset == nullptr)
    throw UsageError("unknown preset " + quote(name),
                     did_you_mean(name, split(preset_names(), ',')) + "use one of " + preset_names());
  return *preset;
}

std::string preset_names() {
  std::vector<std::string> names;
  for (const Preset& preset : presets()) names.emplace_back(preset.names.front());
  return join(names, ", ");
}

const Preset* nvidia_preset(std::string_view product, std::string_view architecture, std::string_view driver) {
  std::string_view name = preset_of_product(product);
  if (name.empty()) name = architecture;
  const bool short_default_mean = driver.starts_with("530.");
  if (short_default_mean && (name == "ampere" || name == "ada" || name == "rtx3090")) name = "ampere-530";
  // From 570 on, the driver publishes the power of all but data-centre cards only twice a second.
  const bool is_desktop = std::ranges::any_of(std::array{"geforce", "rtx", "quadro", "titan"},
                                              [&](const char* brand) { return contains(lower(product), brand); });
  if (const auto version = leading_number(driver.substr(0, driver.find('.')));
      is_desktop && version && version->number >= 570) {
    if (name == "turing") name = "turing-570";
    if (name == "ampere" || name == "ada" || name == "rtx3090" || name == "blackwell") name = "rtx-570";
  }
  return name.empty() ? nullptr : find_preset(name);
}

const Preset* amd_preset(std::string_view product) {
  const std::string name = simplified(product);
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](auto part) { return contains(name, part); });
  };
  if (has_any({"mi300a", "0x74a0"})) return find_preset("mi300a");
  return has_any({"mi250", "mi210", "mi200", "aldebaran", "0x7408", "0x740c", "0x740f"}) ? find_preset("mi250x")
                                                                                         : nullptr;
}

ModelPrior nvidia_prior(const Preset* preset, Quantity quantity) {
  // What one sample averages is not published.
  if (quantity == Quantity::kSampledPower)
    return {.source = ModelSource::kPreset, .name = "samples", .candidates = {window(20, 20), lag(20, 12)}};
  if (is_status(quantity)) return {};
  if (preset != nullptr) return preset->prior_for(quantity);
  return quantity == Quantity::kAveragePower ? nvidia_average() : ModelPrior{};
}

ModelPrior nvidia_average() {
  return {.source = ModelSource::kPreset, .name = "average", .candidates = {window(100, 1000), window(100, 1100, -3)}};
}

ModelPrior bmc_guess() {
  return {.candidates = {window(1000, 1000), window(1000, 100), lag(1000, 3000)}, .ranked = false};
}

ModelPrior exact_counter() {
  return {.source = ModelSource::kPreset, .name = "stamped", .candidates = {{.period_s = 1e-3}}};
}

ModelPrior stated_mean(double seconds) {
  constexpr double kLongestS = 3600;  // firmware that does not know gives all ones
  if (seconds <= 0 || seconds > kLongestS) return bmc_guess();
  return {.source = ModelSource::kPreset,
          .name = "stated",
          .candidates = {{.period_s = std::min(seconds, 1.0), .window_s = seconds}}};
}

}  // namespace truewatt

#include "report/guide/methods.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {
namespace {

using Sentences = std::vector<std::string>;

std::string listed(std::vector<std::string> items) {
  if (items.size() < 2) return join(items, "");
  const std::string last = std::move(items.back());
  items.pop_back();
  return join(items, ", ") + " and " + last;
}

std::string product_of(const DeviceResult& result) {
  static constexpr std::array<std::string_view, 6> kKinds{"GPU",        "CPU package", "DRAM",
                                                          "node meter", "sensor",      "module"};
  const Device& device = result.device;
  std::vector<std::string> facts;
  if (device.kind == DeviceKind::kGpu && !device.driver.empty()) facts.push_back("driver " + device.driver);
  if (const auto limit = result.status.find(Quantity::kPowerLimit); limit != result.status.end()) {
    const StatusSummary& watts = limit->second;
    facts.push_back("power limit " + (watts.least < watts.most ? format_watts(watts.least) + " to " : "") +
                    format_watts(watts.most));
  }
  return fmt::format("{}{}{}", device.name.empty() ? "" : device.name + " ",
                     kKinds.at(static_cast<std::size_t>(device.kind)),
                     facts.empty() ? "" : " (" + join(facts, ", ") + ")");
}

std::string reading_of(const ChannelResult& result) {
  static constexpr std::array<std::string_view, 4> kSources{"given by the user", "taken from a profile of the device",
                                                            "taken from the preset", "chosen from the readings"};
  const Channel& channel = result.channel;
  if (!is_power(channel.quantity)) return "the energy counter " + channel.origin;
  const ModelSource source = channel.model.source;
  return fmt::format("the power reading {}{}, corrected with a model of the sensor ({}; {}{}{})", channel.origin,
                     channel.poll_s > 0 ? ", polled every " + format_duration(channel.poll_s) : "",
                     describe_model(result.model), kSources.at(static_cast<std::size_t>(source)),
                     source == ModelSource::kPreset ? " " + channel.model.name : "",
                     result.model_refined ? ", and refined on this recording" : "");
}

void tell_of_sensors(const Result& result, Sentences& text) {
  constexpr std::size_t kMostKinds = 4;
  std::map<std::string, int> products;
  std::map<std::string, std::string> readings;  // one for each kind, as like cards differ in their last digits
  std::set<std::string> for_regions;
  for (const DeviceResult& device : result.devices) {
    if (!device.in_total) continue;
    ++products[product_of(device)];
    const ChannelResult* channel = result.channel_of(device);
    if (channel == nullptr) continue;
    if (readings.size() < kMostKinds)
      readings.try_emplace(device.device.name + channel->channel.origin, reading_of(*channel));
    if (!is_power(channel->channel.quantity) && !device.from_counter && !result.regions.empty())
      for_regions.insert(device.device.id);
  }
  std::vector<std::string> parts;
  parts.reserve(products.size());
  for (const auto& [product, count] : products) parts.push_back(fmt::format("{} \u00d7 {}", count, product));
  const std::size_t nodes = result.cluster ? result.cluster->nodes.size() : 1;
  text.push_back(fmt::format("The measurement covers {}{}, and nothing else (boundary: {}).", listed(parts),
                             nodes > 1 ? fmt::format(" on {} nodes", nodes) : "",
                             name_of(result.scaling.is_scaled() ? result.measured_boundary : result.boundary)));
  std::set<std::string> distinct;
  for (const auto& entry : readings) distinct.insert(entry.second);
  if (!distinct.empty()) text.push_back("Totals come from " + listed({distinct.begin(), distinct.end()}) + ".");
  if (!for_regions.empty())
    text.emplace_back("They are split among regions by the power readings, corrected with a model of the sensor.");
}

void tell_of_limits(const Result& result, bool is_complete, Sentences& text) {
  if (const auto factor = result.scaling.node_factor)
    text.push_back(
        fmt::format("The node's energy is not measured, but taken as {:g} times that of the GPUs.", *factor));
  if (const auto pue = result.scaling.pue) text.push_back(fmt::format("It is multiplied by a PUE of {:g}.", *pue));
  if (result.scaling.is_scaled()) text.emplace_back("The error of that scaling is not known.");
  text.push_back(
      fmt::format("The intervals do not include the sensors' calibration error of up to \u00b1{:.2g}%, which cancels "
                  "between runs on one device.",
                  100 * result.total.tolerance));
  if (result.sharing) text.emplace_back("Other programs used the devices meanwhile, and their energy is included.");
  for (const Warning& warning : condensed(result.warnings)) {
    constexpr std::array kOfTheReadings{WarningCode::kGap, WarningCode::kStuck, WarningCode::kSlowPolling,
                                        WarningCode::kCounterRestart};
    if (std::ranges::count(kOfTheReadings, warning.code) > 0)
      text.push_back(fmt::format("For {}, {}.", warning.subject, warning.observation));
  }
  if (!is_complete)
    text.emplace_back("The measurement is incomplete: part of the time or of the devices is missing from it.");
}

std::string opening(const Result& result) {
  const std::string recorder =
      result.host.labels.contains("truewatt") ? result.host.labels.at("truewatt") : TRUEWATT_VERSION;
  if (result.simulated) return "These figures are simulated, not measured, with truewatt " TRUEWATT_VERSION ".";
  if (!result.command)
    return "Energy was computed with truewatt " TRUEWATT_VERSION " from a log of the format " + result.format + ".";
  return "Energy was measured with truewatt " + recorder +
         (recorder == TRUEWATT_VERSION ? "." : ", and analysed with version " TRUEWATT_VERSION ".");
}

Sentences methods_of(const Result& result) {
  Sentences text{opening(result)};
  tell_of_sensors(result, text);
  const auto& energy = result.total.energy;
  if (!energy) throw Error(result.file + " is a single snapshot, which has no energy to describe", "log over time");
  const auto told = [](const Energy& one) { return EnergyFormat(one.high_j()).with_interval(one); };
  text.push_back(
      fmt::format("Over {}{}, the devices used {}, idle power included.", format_duration(result.window.length()),
                  result.command && result.command->from_rest && result.window.length() == result.command->time.length()
                      ? " from the command's start to its exit"
                      : "",
                  told(energy->scaled(1 / result.scaling.factor()))));
  if (!energy->resolved()) text.emplace_back("The readings cannot tell that figure to within 20%.");
  text.emplace_back(
      "Intervals are 95% intervals for sampling, timing and model error in this one run, and not for the spread "
      "between runs.");
  tell_of_limits(result, result.complete, text);
  if (result.scaling.is_scaled())
    text.push_back(fmt::format("Scaled to the {}, the energy is {}.", name_of(result.boundary), told(*energy)));
  return text;
}

Sentences methods_of(const BenchResult& bench) {
  Sentences text{opening(bench.setting)};
  tell_of_sensors(bench.setting, text);
  std::set<std::size_t> trials;
  std::set<std::string> failed;
  for (const Benchmark& benchmark : bench.benchmarks) {
    trials.insert(benchmark.trials.size());
    for (const AuditCheck& check : benchmark.audit) {
      if (!check.passed) failed.insert(check.check);
    }
  }
  if (!trials.empty())
    text.push_back(
        fmt::format("Each figure rests on {}{} trials.", trials.size() > 1 ? "at least " : "", *trials.begin()));
  if (const auto& idle = bench.is_server ? bench.loaded_idle : bench.bare_idle)
    text.push_back(fmt::format("Gross energy includes idle power; marginal energy leaves out the {} drawn at rest{}.",
                               format_watts(idle->best_j()), bench.is_server ? " with the model loaded" : ""));
  text.emplace_back(
      "Intervals are 95% intervals for the spread of the trials and for sampling, timing and model error.");
  tell_of_limits(bench.setting, bench.complete, text);
  if (!failed.empty())
    text.push_back("These checks of the benchmark's audit failed: " + listed({failed.begin(), failed.end()}) + ".");
  return text;
}

Sentences methods_of(const SweepResult& sweep) { return methods_of(sweep.bench); }

}  // namespace

std::string render_methods(const Outcome& outcome) {
  return wrapped(printable(join(std::visit([](const auto& one) { return methods_of(one); }, outcome), " ")), 0) + "\n";
}

}  // namespace truewatt

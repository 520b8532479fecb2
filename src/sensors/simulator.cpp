#include "sensors/simulator.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "platform/process/process_details.hpp"

namespace truewatt {
namespace {

constexpr double kFollowEveryS = 0.02;
constexpr double kNoiseW = 0.2;

/// The first busy core counts for most, so that one thread shows clearly on a machine of any size.
double share_of_load(double busy_cores) {
  constexpr double kFirstCore = 0.7;
  static const auto kOtherCores = static_cast<double>(std::max(::sysconf(_SC_NPROCESSORS_ONLN) - 1, 1L));
  return busy_cores <= 1 ? kFirstCore * busy_cores
                         : kFirstCore + (1 - kFirstCore) * std::min((busy_cores - 1) / kOtherCores, 1.0);
}

}  // namespace

Simulator::Simulator(const std::string& spec, const Clock& clock) : clock_(clock) {
  const bool is_terms = contains(spec, "=");
  const Preset& preset = require_preset(is_terms ? "a100" : spec);
  idle_w_ = preset.idle_w;
  busy_w_ = preset.busy_w;
  truth_.step(-1, idle_w_);
  const std::string name = is_terms ? "sensor" : std::string(preset.names.front());
  devices.push_back({"sim0", preset.kind, "simulated " + name});
  devices.back().identity.local_key = "simulated-" + (is_terms ? spec : name);
  devices.back().driver = "simulator";
  if (is_terms) {
    const ModelPrior prior = parse_model_terms(spec);
    if (prior.candidates.front().period_s < 1e-4)
      throw UsageError("a simulated sensor needs a period", "add one, such as period=100ms");
    add_field("power", Quantity::kPower, prior);
  } else if (preset.plain.empty()) {
    add_field("energy", Quantity::kEnergy, preset.prior_for(Quantity::kEnergy));
  } else if (preset.instant.empty()) {
    add_field("power", Quantity::kDefaultPower, preset.prior_for(Quantity::kDefaultPower));
  } else {
    add_field("power", Quantity::kInstantPower, preset.prior_for(Quantity::kInstantPower));
    add_field("power_average", Quantity::kAveragePower, preset.prior_for(Quantity::kAveragePower));
  }
  devices.back().limits.default_w = busy_w_;
  for (const Quantity quantity : {Quantity::kTemperature, Quantity::kCoreClock, Quantity::kPowerLimit})
    add_channel({fmt::format("sim0/{}", name_of(quantity)), "sim0", quantity, "simulator"}, PollClass::kStatus);
}

void Simulator::add_field(std::string_view name, Quantity quantity, ModelPrior prior) {
  SensorModel model = prior.candidates.front();
  model.delay_s = std::max(model.delay_s, 0.0);  // no sensor sees ahead; only a log's stamps make it seem so
  const double phase =
      fields_.empty() ? -std::uniform_real_distribution(0.0, model.period_s)(random_) : fields_.front().next_tick;
  fields_.push_back({model, SensorView(truth_, model), phase});
  add_channel({.id = fmt::format("sim0/{}", name),
               .device = "sim0",
               .quantity = quantity,
               .origin = std::string(name),
               .model = std::move(prior),
               .scale = quantity == Quantity::kEnergy ? 1e-6 : 1e-3},
              PollClass::kFast);
}

void Simulator::follow_command(double time) {
  if ((!command_ && !follows_machine_) || time <= followed_until_) return;
  const double used = std::max((command_ ? command_->seconds() : machine_cpu_seconds()) - cpu_seconds_, 0.0);
  cpu_seconds_ += used;
  truth_.step(followed_until_, idle_w_ + (busy_w_ - idle_w_) * share_of_load(used / (time - followed_until_)));
  followed_until_ = time;
}

void Simulator::read_status(double time, std::vector<RawSample>& samples) {
  constexpr double kSettlingS = 1.5;
  constexpr double kClockMhz = 1410;
  const double joules = truth_.energy_until(time);
  if (heated_until_ > 0 && time > heated_until_) {
    const double load = ((joules - heated_by_j_) / (time - heated_until_) - idle_w_) / (busy_w_ - idle_w_);
    temperature_c_ +=
        (35 + 35 * std::clamp(load, 0.0, 1.0) - temperature_c_) * -std::expm1((heated_until_ - time) / kSettlingS);
  }
  heated_until_ = time;
  heated_by_j_ = joules;
  auto channel = static_cast<int>(fields_.size());
  for (const double value : {temperature_c_, kClockMhz, busy_w_})
    samples.push_back({channel++, 0, std::llround(value)});
}

void Simulator::read(PollClass poll_class, std::vector<RawSample>& samples) {
  const std::lock_guard lock(mutex_);
  const double time = now();
  if (poll_class != PollClass::kFast) return read_status(time, samples);
  const bool ticks = std::ranges::any_of(fields_, [&](const Field& field) { return field.next_tick <= time; });
  if (time - followed_until_ >= (ticks ? kFollowEveryS / 5 : kFollowEveryS)) follow_command(time);
  double longest_memory = 0;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    Field& field = fields_[i];
    if (field.next_tick <= time) {
      const double tick = time - std::fmod(time - field.next_tick, field.model.period_s);
      field.next_tick = tick + field.model.period_s;
      const double value = channels[i].quantity == Quantity::kEnergy
                               ? field.view.count(tick) + idle_w_
                               : field.view.reading(tick) + std::normal_distribution(0.0, kNoiseW)(random_);
      // The last few milliseconds of true power are revised, which must not turn a counter back.
      const std::int64_t least = channels[i].quantity == Quantity::kEnergy ? field.shown : 0;
      field.shown = std::max<std::int64_t>(std::llround(value / channels[i].scale), least);
    }
    samples.push_back({static_cast<int>(i), 0, field.shown});
    longest_memory = std::max(longest_memory, field.model.catch_up_s());
  }
  if (time - longest_memory > forgotten_until_ + 60) truth_.forget_before(forgotten_until_ = time - longest_memory - 1);
}

void Simulator::command_started(pid_t process) {
  const std::lock_guard lock(mutex_);
  cpu_seconds_ = command_.emplace(process).seconds();
  followed_until_ = now();
  energy_at_start_ = truth_.energy_until(followed_until_);
}

void Simulator::follow_machine() {
  const std::lock_guard lock(mutex_);
  follows_machine_ = true;
  cpu_seconds_ = machine_cpu_seconds();
  followed_until_ = now();
}

Labels Simulator::command_ended() {
  const std::lock_guard lock(mutex_);
  const double time = now();
  if (!command_) return {};
  follow_command(time);
  command_.reset();
  truth_.step(time, idle_w_);
  return {{"true_energy_j", fmt::format("{:.6f}", truth_.energy_until(time) - energy_at_start_)}};
}

double Simulator::set_load(double share) {
  const std::lock_guard lock(mutex_);
  const double watts = idle_w_ + (busy_w_ - idle_w_) * share;
  truth_.step(now(), watts);
  return watts;
}

}  // namespace truewatt

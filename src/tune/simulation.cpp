#include "tune/simulation.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "tune/ladder.hpp"

namespace truewatt {

Response::Point Response::at(double cap_w) const {
  const auto above = std::ranges::lower_bound(points, cap_w, {}, &Point::cap_w);
  if (above == points.begin() || above == points.end()) return above == points.end() ? points.back() : *above;
  const Point& below = above[-1];
  const double share = (cap_w - below.cap_w) / (above->cap_w - below.cap_w);
  return {cap_w, std::lerp(below.step_s, above->step_s, share), std::lerp(below.watts, above->watts, share)};
}

Response modelled_response(double step_s, double idle_w, double wanted_w, double needed_clock, double least_w,
                           double most_w) {
  constexpr int kPoints = 100;
  Response response;
  for (int i = 0; i <= kPoints; ++i) {
    const double cap_w = std::lerp(least_w, most_w, static_cast<double>(i) / kPoints);
    const double watts = std::min(cap_w, wanted_w);
    response.points.push_back(
        {cap_w, step_s * std::max(needed_clock / std::cbrt((watts - idle_w) / (wanted_w - idle_w)), 1.0), watts});
  }
  return response;
}

SimulatedCards::SimulatedCards(std::size_t count, double least_w, double most_w, const SensorModel& sensor,
                               unsigned seed)
    : caps_w_(cap_ladder(most_w, most_w, least_w)),
      setting_{std::vector(count, 0)},
      sensor_(sensor),
      power_(sensor, false, 0),
      random_(seed) {}

Rungs SimulatedCards::deepest() const {
  return {std::vector(setting_.caps.size(), static_cast<int>(caps_w_.size()) - 1)};
}

void SimulatedCards::run(double seconds, double watts) {
  constexpr double kNoise = 0.005;
  const double poll_s = sensor_.period_s / 5;
  truth_.step(now_, watts);
  now_ += seconds;
  for (; static_cast<double>(polls_) * poll_s < now_; ++polls_) {
    const double time = static_cast<double>(polls_) * poll_s;
    for (; next_tick_ <= time; next_tick_ += sensor_.period_s)
      shown_w_ = view_.reading(next_tick_) * std::normal_distribution(1.0, kNoise)(random_);
    power_.add({time, shown_w_});
  }
}

Plant::Words SimulatedCards::describe(const Rungs& setting) const {
  if (setting.is_original()) return {"as found"};
  std::vector<std::string> caps;
  for (const int rung : setting.caps) caps.push_back(fmt::format("{:g} W", caps_w_[rung]));
  return {join(caps, ", "), caps.size() == 1 ? fmt::format("--power {:g}W", caps_w_[setting.caps.front()]) : ""};
}

namespace {

Response response_of(const Preset& card, double share_of_power, double needed_clock) {
  return modelled_response(0.05, card.idle_w, share_of_power * card.busy_w, needed_clock,
                           std::lerp(card.idle_w, card.busy_w, 0.15), card.busy_w);
}

SensorModel sensor_of(const Preset& card) {
  SensorModel model =
      card.prior_for(card.instant.empty() ? Quantity::kDefaultPower : Quantity::kInstantPower).expected();
  return {model.period_s > 0 ? model.period_s : 0.1, model.window_s, model.lag_s};
}

}  // namespace

SimulatedCommand::SimulatedCommand(const std::string& preset)
    : response(response_of(require_preset(preset), 0.95, 0.92)),
      cards(1, response.points.front().cap_w, response.points.back().cap_w, sensor_of(require_preset(preset)), 1) {}

double SimulatedCommand::simulated_time(double real_s) {
  constexpr double kLongestStepS = 120;
  if (real_s > untuned_s) {
    const Response::Point capped = response.at(cards.cap_w(0));
    const double slower = capped.step_s / response.points.back().step_s;
    pace_.step(untuned_s, slower);
    cards.run(slower * (real_s - untuned_s), capped.watts);
    untuned_s = real_s;
    pace_.forget_before(real_s - kLongestStepS);
  }
  return pace_.energy_until(real_s);
}

SimulatedJob example_job(const std::string& preset) {
  const Preset& card = require_preset(preset);
  SimulatedJob job{{}, card.idle_w, sensor_of(card), 0.03, 0, std::random_device()()};
  for (int turn = 0; turn < 4; ++turn) {
    job.parts.push_back({{response_of(card, 1, 1)}, 1500, 0});
    job.parts.push_back({{response_of(card, 0.8, 0.8)}, 500, 1});
  }
  return job;
}

Receipt tune_simulated(const SimulatedJob& job, double most_slowdown) {
  const std::vector<Response>& first = job.parts.front().cards;
  SimulatedCards cards(first.size(), first.front().points.front().cap_w, first.front().points.back().cap_w, job.sensor,
                       job.seed);
  Tuner tuner(cards, most_slowdown);
  std::mt19937 random(job.seed + 1);
  std::normal_distribution noise(0.0, job.noise + 1e-12);
  double all_steps = 0;
  for (const SimulatedJob::Part& part : job.parts) all_steps += static_cast<double>(part.steps);
  double untuned_s = 0;
  double untuned_j = 0;
  double done = 0;
  for (const SimulatedJob::Part& part : job.parts) {
    const auto step_under = [&](const auto& cap_of) {
      double seconds = 0;
      double above_idle_j = 0;
      for (std::size_t card = 0; card < part.cards.size(); ++card) {
        const Response::Point own = part.cards[card].at(cap_of(card));
        seconds = std::max(seconds, own.step_s);
        above_idle_j += own.step_s * (own.watts - job.idle_w);
      }
      return std::pair(seconds, above_idle_j / seconds + job.idle_w * static_cast<double>(part.cards.size()));
    };
    const auto [found_s, found_w] = step_under([&](std::size_t) { return cards.found_w(); });
    for (std::size_t step = 0; step < part.steps; ++step) {
      const double longer =
          std::exp(noise(random) * std::hypot(job.noise + 1e-12, job.unevenness) / (job.noise + 1e-12)) *
          (1 + job.drift * done++ / all_steps);
      const double higher = std::exp(noise(random));
      const auto [seconds, watts] = step_under([&](std::size_t card) { return cards.cap_w(card); });
      cards.run(longer * seconds, higher * watts);
      untuned_s += longer * found_s;
      untuned_j += longer * found_s * higher * found_w;
      tuner.advance({cards.now(), part.name < 0 ? std::vector<Step>{} : std::vector<Step>{{part.name, cards.now()}}});
    }
  }
  Receipt receipt =
      tuner.finish(cards.now(), cards.joules(), [](int name) { return name == 0 ? "train" : "evaluate"; });
  receipt.simulated = true;
  receipt.counted = {"sim0"};
  receipt.truth = {1 - cards.joules() / untuned_j, cards.now() / untuned_s - 1};
  return receipt;
}

}  // namespace truewatt

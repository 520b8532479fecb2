#include "estimate/requests/observations.hpp"

#include <algorithm>

#include "core/base/statistics.hpp"
#include "estimate/identify/nelder_mead.hpp"
#include "estimate/inference/matrix.hpp"
#include "estimate/options.hpp"
#include "estimate/requests/least_squares.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {
namespace {

/// The readings of a stretch of time as watts, with the traffic around them.
class Stretch {
 public:
  struct Look {
    Interval time;  // since the reading before
    double watts;
  };

  Stretch(const Traffic& traffic, const Witness& witness, Interval range) : is_counter_(witness.rules.counter) {
    constexpr double kLongestMemoryS = 15;
    const SensorModel& model = witness.models.front();
    const CleanPolls polls = clean_polls(witness.series->read(range.widened(4 * model.period_s)), witness.rules);
    if (polls.samples.size() < 2) return;
    const Readings readings = recover_readings(polls, model.period_s, is_counter_);
    for (std::size_t k = is_counter_ ? 1 : 0; k < readings.all.size(); ++k) {
      const Reading& one = readings.all[k];
      if (one.time < range.start || one.time >= range.end || one.after_break) continue;
      const Interval time{is_counter_ ? readings.all[k - 1].time : one.time - readings.spacing_s, one.time};
      const double shown = is_counter_ ? (one.value - readings.all[k - 1].value) / time.length() : one.value;
      looks.push_back({time, (shown - model.offset_w) / model.gain});
    }
    if (looks.empty()) return;
    const Interval seen = Interval{looks.front().time.start, range.end}.widened(kLongestMemoryS + 3 * model.width_s());
    for (std::size_t term = 0; term < traffic.terms(); ++term) curves_.push_back(traffic.rate(term, seen));
    curves_.push_back(traffic.in_flight(seen));
  }

  /// A row per look: the terms, and then the share of it in which a request was in flight.
  [[nodiscard]] Matrix through(const SensorModel& model) const {
    Matrix rows(looks.size(), curves_.size());
    for (std::size_t column = 0; column < curves_.size(); ++column) {
      SensorView view(curves_[column], model);
      for (std::size_t k = 0; k < looks.size(); ++k) {
        const Interval time = looks[k].time;
        const double before = is_counter_ ? view.count(time.start) : 0;
        rows[k][column] = is_counter_ ? (view.count(time.end) - before) / time.length() : view.reading(time.end);
      }
    }
    return rows;
  }

  /// The mean square of what the best prices leave over.
  [[nodiscard]] double misfit(const SensorModel& model) const {
    const Matrix rows = through(model);
    LeastSquares fit(std::ssize(curves_) - 1);
    double squares = 0;
    for (std::size_t k = 0; k < looks.size(); ++k) {
      fit.add(rows[k], looks[k].watts, 1);
      squares += square(looks[k].watts);
    }
    return (std::max(squares - fit.solve().dot(fit.moments), 0.0) + 1e-6 * squares) / static_cast<double>(looks.size());
  }

  std::vector<Look> looks;

 private:
  bool is_counter_;
  std::vector<PowerCurve> curves_;
};

/// Each term goes through the sensor alone, so its filter must be linear.
SensorModel as_linear(const SensorModel& model) {
  return {model.period_s, model.window_s, (model.lag_s + model.lag_while(true)) / 2, model.delay_s};
}

SensorModel fit_sensor(const Traffic& traffic, const Witness& witness) {
  constexpr double kSampleReadings = 1500;
  constexpr double kMostIndependent = 100;
  constexpr double kDelaySdS = 0.1;
  SensorModel best = as_linear(witness.models.front());
  if (traffic.schedules.empty()) return best;
  const std::vector<Placement>& placed = traffic.schedules.front().placements();
  const double middle = placed[placed.size() / 2].decode.start;
  const double spacing_s =
      std::max(best.period_s, witness.series->span().length() / static_cast<double>(witness.series->size()));
  const Stretch sample(traffic, witness, Interval{middle, middle}.widened(kSampleReadings * spacing_s / 2));
  if (sample.looks.size() < kEstimator.thresholds.readings_to_judge + traffic.terms()) return best;

  const double independent = std::min(static_cast<double>(sample.looks.size()), kMostIndependent);
  const auto score = [&](const SensorModel& model) { return independent / 2 * std::log(sample.misfit(model)); };
  double lowest = score(best) - 2;  // another model needs evidence
  for (const SensorModel& other : std::span(witness.models).subspan(1)) {
    if (const double own = score(as_linear(other)); own < lowest)
      std::tie(lowest, best) = std::pair(own, as_linear(other));
  }
  const auto model_at = [&](Point at) {
    SensorModel model = best.stretched(std::exp(at[1]));
    model.delay_s += at[0];
    return model;
  };
  const auto surface = [&](Point at) {
    return score(model_at(at)) +
           (square(at[0] / kDelaySdS) + square(at[1] / kEstimator.priors.unknown_log_width_sd)) / 2;
  };
  return model_at(nelder_mead(surface, {0, 0}, {kDelaySdS / 4, 0.2}, 0.1));
}

void add_look(const Stretch::Look& look, const double* terms, std::size_t count, double bin_s,
              std::vector<Observation>& bins) {
  if (bins.empty() || look.time.end - bins.back().time >= bin_s)
    bins.push_back({look.time.end, 0, 0, std::vector(count, 0.0)});
  Observation& bin = bins.back();
  const double share = look.time.length() / (bin.seconds += look.time.length());
  bin.watts += share * (look.watts - bin.watts);
  for (std::size_t term = 0; term < count; ++term) bin.terms[term] += share * (terms[term] - bin.terms[term]);
}

}  // namespace

Observations observe(const Traffic& traffic, const Witness& witness) {
  constexpr double kSeenInFlight = 0.002;
  // Over a second, small errors in the placing of the work cancel.
  constexpr double kBinS = 1;
  constexpr Interval kBins{200, 100'000};
  const SensorModel model = fit_sensor(traffic, witness);
  const Interval span = witness.series->span().widened(1e-6);
  const double bin_s =
      std::max(std::min(kBinS, traffic.total(Traffic::kIdle) / kBins.start), span.length() / kBins.end);
  const double parts = std::ceil(static_cast<double>(witness.series->size()) / kEstimator.costs.polls_per_block);
  Observations found{.width_s = model.width_s(), .span = span};
  for (int part = 0; part < parts; ++part) {
    const auto edge = [&](double number) { return std::lerp(span.start, span.end, number / parts); };
    const Stretch stretch(traffic, witness, {edge(part), edge(part + 1)});
    const Matrix rows = stretch.through(model);
    for (std::size_t k = 0; k < rows.rows(); ++k)
      add_look(stretch.looks[k], rows[k], traffic.terms(), bin_s,
               rows[k][traffic.terms()] > kSeenInFlight ? found.busy : found.at_rest);
  }
  return found;
}

}  // namespace truewatt

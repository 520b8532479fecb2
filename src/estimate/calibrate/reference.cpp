#include "estimate/calibrate/reference.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"
#include "estimate/identify/nelder_mead.hpp"
#include "estimate/options.hpp"

namespace truewatt {
namespace {

template <typename Score>
double best_of(Interval range, int steps, Score score) {
  double best = range.start;
  double highest = -kForever;
  for (int i = 0; i <= steps; ++i) {
    const double at = range.start + range.length() * i / steps;
    const double here = score(at);
    if (here > highest) std::tie(best, highest) = std::pair(at, here);
  }
  return best;
}

struct Line {
  double gain = 1;
  double offset = 0;
  double loss = kForever;  // a mean square that outliers count less in
  double misfit = 0;
  double gain_sd = 0;
};

/// Some sensors skip updates at idle, so readings far off the line count for little (Cauchy weights).
Line fit_line(const std::vector<double>& x, const std::vector<double>& y) {
  Line line;
  std::vector<double> weights(x.size(), 1);
  std::vector<double> misses(x.size());
  for (int round = 0; round < 6; ++round) {
    double n = 0;
    double sx = 0;
    double sy = 0;
    double sxx = 0;
    double sxy = 0;
    for (std::size_t k = 0; k < x.size(); ++k) {
      n += weights[k];
      sx += weights[k] * x[k];
      sy += weights[k] * y[k];
      sxx += weights[k] * x[k] * x[k];
      sxy += weights[k] * x[k] * y[k];
    }
    const double spread = sxx - sx * sx / n;
    if (spread <= 1e-4 * sxx) return {};
    line.gain = (sxy - sx * sy / n) / spread;
    line.offset = (sy - line.gain * sx) / n;
    for (std::size_t k = 0; k < x.size(); ++k) misses[k] = std::abs(y[k] - line.gain * x[k] - line.offset);
    const double scale = 0.02 * std::abs(mean(y)) + 1e-12;
    const double limit = std::max(2 * median(misses), scale / 4);
    line.loss = line.misfit = 0;
    for (std::size_t k = 0; k < x.size(); ++k) {
      weights[k] = 1 / (1 + square(misses[k] / limit));
      line.loss += square(scale) * std::log1p(square(misses[k] / scale)) / static_cast<double>(x.size());
      line.misfit += square(misses[k]) / static_cast<double>(x.size());
    }
    line.misfit = std::sqrt(line.misfit);
    line.gain_sd = std::sqrt(line.loss / spread);
  }
  return line.gain > 0 ? line : Line{};
}

Line line_for(const Readings& readings, const Reference& reference, const SensorModel& model) {
  constexpr std::size_t kFewestReadings = 10;
  SensorView sensor(reference.curve, model);
  std::vector<double> truth;
  std::vector<double> shown;
  std::optional<Reading> earlier;
  double earlier_count = 0;
  for (const Reading& reading : readings.all) {
    const double end = reading.time - model.delay_s;
    if (end < reference.span.start + std::min(model.width_s(), reference.span.length() / 8) || end > reference.span.end)
      continue;
    if (!readings.counter) {
      truth.push_back(sensor.reading(reading.time));
      shown.push_back(reading.value);
      continue;
    }
    // A counter is compared by its mean power over steps long enough for its timing not to matter.
    constexpr double kShortestStepS = kEstimator.thresholds.peak_span_s;
    if (earlier && !reading.after_break && reading.time - earlier->time < kShortestStepS) continue;
    const double count = sensor.count(reading.time);
    if (earlier && !reading.after_break) {
      truth.push_back((count - earlier_count) / (reading.time - earlier->time));
      shown.push_back((reading.value - earlier->value) / (reading.time - earlier->time));
    }
    std::tie(earlier, earlier_count) = std::pair(reading, count);
  }
  return truth.size() < std::max(kFewestReadings, readings.counter ? 0 : readings.all.size() / 20)
             ? Line{}
             : fit_line(truth, shown);
}

}  // namespace

Reference reference_from(std::span<const Sample> samples, bool counter, double shift_s) {
  Reference reference{.span = {samples.front().time + shift_s, samples.back().time + shift_s}};
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& before = samples[i > 0 ? i - 1 : 0];
    if (!counter) {
      reference.curve.step((before.time + samples[i].time) / 2 + shift_s, samples[i].value);
    } else if (i > 0) {
      reference.curve.step(before.time + shift_s, (samples[i].value - before.value) / (samples[i].time - before.time));
    }
  }
  return reference;
}

double align_to_regions(const Reference& meter, std::span<const Region> regions) {
  constexpr std::size_t kMostRegions = 400;
  regions = regions.first(std::min(regions.size(), kMostRegions));
  std::vector<double> lengths;
  Interval work{kForever, -kForever};
  for (const Region& region : regions) {
    lengths.push_back(region.time.length());
    work = {std::min(work.start, region.time.start), std::max(work.end, region.time.end)};
  }
  const double usual = std::max(median(lengths), 1e-3);
  const double mean_w = meter.curve.energy(meter.span.start, meter.span.end) / meter.span.length();
  const auto excess = [&](Interval time, double shift) {
    const Interval seen = Interval{time.start - shift, time.end - shift}.within(meter.span);
    return meter.curve.energy(seen.start, seen.end) - mean_w * seen.length();
  };
  const auto sum_over_regions = [&](auto term) {
    return [&regions, term](double shift) {
      double sum = 0;
      for (const Region& region : regions) sum += term(region.time, shift);
      return sum;
    };
  };
  const Interval all{work.start - meter.span.end, work.end - meter.span.start};
  double shift =
      best_of(all, static_cast<int>(std::clamp(20 * all.length() / usual, 2000.0, 50000.0)), sum_over_regions(excess));
  // Work often winds down before its end is marked, so only the rising edges set the exact shift.
  for (const double look : {std::min(usual / 2, 0.2), std::min(usual / 4, 0.02), std::min(usual / 8, 0.004)}) {
    const auto rise = [&](Interval time, double at) {
      return excess({time.start, time.start + look}, at) - excess({time.start - look, time.start}, at);
    };
    shift = best_of(Interval{shift, shift}.widened(std::min(usual / 2, 8 * look)), 800, sum_over_regions(rise));
  }
  return shift;
}

std::optional<ReferenceFit> fit_to_reference(const Readings& readings, const Reference& reference,
                                             const SensorModel& start, double reach_s) {
  double log_fall = 0;  // over the lag
  const auto model_at = [&](Point point) {
    SensorModel model = start.stretched(std::exp(std::clamp(point[1], -4.0, 4.0)));
    model.delay_s += point[0];
    if (log_fall != 0) model.fall_s = model.lag_s * std::exp(std::clamp(log_fall, -2.0, 2.0));
    return model;
  };
  // Misfits run on from one reading to the next, so only a part of the readings counts as independent.
  const double independent = static_cast<double>(readings.all.size()) / 10;
  const Surface cost = [&](Point point) {
    const double flat_width = start.width_s() > 0 ? 0 : square(point[1]);
    return independent / 2 * std::log(line_for(readings, reference, model_at(point)).loss + 1e-12) + flat_width;
  };
  const double step = std::max(readings.spacing_s / 8, 0.002);
  const int steps = static_cast<int>(std::clamp(2 * reach_s / step, 16.0, 400.0));
  Point best{best_of({-reach_s, reach_s}, steps, [&](double delay) { return -cost({delay, 0}); }), 0};
  if (!std::isfinite(cost(best))) return std::nullopt;
  const auto descend = [&](const Surface& surface, Point from, double first_step) {
    for (const double size : {1.0, 0.3, 0.1}) from = nelder_mead(surface, from, {size * first_step, size * 0.5}, 0.002);
    return from;
  };
  best = descend(cost, best, step);
  if (start.lag_s > 0 && start.window_s == 0) {
    const double of_even = cost(best);
    const Surface cost_of_fall = [&](Point point) {
      log_fall = point[0];
      return cost({best[0], point[1]});
    };
    const Point uneven = descend(cost_of_fall, {0, best[1]}, 1);
    if (cost_of_fall(uneven) < of_even - kEstimator.thresholds.log_bayes_factor) {
      best = descend(cost, {best[0], uneven[1]}, step);
    } else {
      log_fall = 0;
    }
  }

  const Line line = line_for(readings, reference, model_at(best));
  ReferenceFit fit{model_at(best), line.misfit, 3 * line.gain_sd, 2 * curvature_sd(cost, best, 1, 0.3),
                   2 * curvature_sd(cost, best, 0, 0.02)};
  fit.model.gain = line.gain;
  fit.model.offset_w = line.offset;
  return fit;
}

}  // namespace truewatt

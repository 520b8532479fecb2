#include "estimate/sampling/tick_grid.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

/// How unsteady the ticks are, as shares of the period.
struct Unsteadiness {
  double walk = 0;    // per tick, and carried on
  double jitter = 0;  // per tick, and not carried on
};

/// A Kalman filter's estimate of the time of a tick and the period there.
struct TickState {
  double time = 0;
  double period = 0;
  double time_var = 0;
  double cross = 0;
  double period_var = 0;
};

struct FollowedTicks {
  std::vector<TickState> predicted;
  std::vector<TickState> updated;
  std::vector<double> steps;
  double neg_log_likelihood = 0;
};

FollowedTicks follow(std::span<const Interval> brackets, double period, Unsteadiness unsteady) {
  constexpr double kPeriodSd = 0.01;
  constexpr double kPeriodDrift = 1e-5;
  constexpr double kOutlier = 25;  // in squared standard deviations
  FollowedTicks track;
  TickState now{brackets.front().middle(), period, square(period), 0, square(kPeriodSd * period)};
  for (const Interval& bracket : brackets) {
    const double seen = bracket.middle();
    const double n = track.steps.empty() ? 0 : std::max(1.0, std::round((seen - now.time) / now.period));
    now.time += n * now.period;
    now.time_var += 2 * n * now.cross + n * n * now.period_var + n * square(unsteady.walk * period);
    now.cross += n * now.period_var;
    now.period_var += n * square(kPeriodDrift * period);

    const double noise = square(kUniformSd * bracket.length()) + square(unsteady.jitter * period) + 1e-14;
    const double miss = seen - now.time;
    const double misfit = square(miss) / (now.time_var + noise);
    track.neg_log_likelihood += std::log(now.time_var + noise) + std::min(misfit, kOutlier);
    if (misfit > kOutlier) now.time_var += square(period);  // the sensor has changed step: lock on afresh
    track.predicted.push_back(now);

    const double total = now.time_var + noise;
    now = {now.time + now.time_var / total * miss,
           std::clamp(now.period + now.cross / total * miss, 0.9 * period, 1.1 * period), now.time_var * noise / total,
           now.cross * noise / total, now.period_var - square(now.cross) / total};
    track.updated.push_back(now);
    track.steps.push_back(n);
  }
  return track;
}

/// Lets later changes inform earlier ticks (Rauch-Tung-Striebel).
void smooth(FollowedTicks& track) {
  for (std::size_t i = track.updated.size() - 1; i-- > 0;) {
    TickState& own = track.updated[i];
    const TickState& ahead = track.predicted[i + 1];
    const TickState& known = track.updated[i + 1];
    const double n = track.steps[i + 1];
    const double det = ahead.time_var * ahead.period_var - square(ahead.cross);
    if (det <= 0) continue;
    const double t0 = own.time_var + n * own.cross;
    const double p0 = own.cross + n * own.period_var;
    const double tt = (t0 * ahead.period_var - own.cross * ahead.cross) / det;
    const double tp = (own.cross * ahead.time_var - t0 * ahead.cross) / det;
    const double pt = (p0 * ahead.period_var - own.period_var * ahead.cross) / det;
    const double pp = (own.period_var * ahead.time_var - p0 * ahead.cross) / det;
    const double d_time = known.time_var - ahead.time_var;
    const double d_cross = known.cross - ahead.cross;
    const double d_period = known.period_var - ahead.period_var;
    own.time += tt * (known.time - ahead.time) + tp * (known.period - ahead.period);
    own.period += pt * (known.time - ahead.time) + pp * (known.period - ahead.period);
    own.time_var += tt * tt * d_time + 2 * tt * tp * d_cross + tp * tp * d_period;
    own.cross += tt * pt * d_time + (tt * pp + tp * pt) * d_cross + tp * pp * d_period;
    own.period_var += pt * pt * d_time + 2 * pt * pp * d_cross + pp * pp * d_period;
  }
}

Unsteadiness likeliest_unsteadiness(std::span<const Interval> brackets, double period) {
  constexpr std::size_t kSample = 300;
  constexpr double kClearlyBetter = 4;  // the steadier grid wins a tie
  brackets = brackets.first(std::min(brackets.size(), kSample));
  Unsteadiness best;
  double least = kForever;
  for (const double walk : {1e-4, 1e-3, 5e-3, 0.03, 0.25}) {
    for (const double jitter : {0.0, 0.01, 0.03, 0.08}) {
      const double neg_log_likelihood = follow(brackets, period, {walk, jitter}).neg_log_likelihood;
      if (neg_log_likelihood < least - kClearlyBetter)
        std::tie(best, least) = std::pair(Unsteadiness{walk, jitter}, neg_log_likelihood);
    }
  }
  return best;
}

}  // namespace

TickGrid fit_tick_grid(std::span<const Interval> brackets, double period_s) {
  TickGrid grid;
  if (brackets.empty()) return grid;
  const Unsteadiness unsteady = likeliest_unsteadiness(brackets, period_s);
  FollowedTicks track = follow(brackets, period_s, unsteady);
  smooth(track);

  long number = 0;
  double scatter = 0;
  double polling = 0;
  for (std::size_t i = 0; i < brackets.size(); ++i) {
    const TickState& state = track.updated[i];
    number += std::lround(track.steps[i]);
    // The part of a miss that jitter explains is real: that update did come off the grid.
    const double poll_var = square(kUniformSd * brackets[i].length()) + 1e-14;
    const double jitter_var = square(unsteady.jitter * period_s);
    const double real_share = jitter_var / (jitter_var + poll_var);
    const double miss = brackets[i].middle() - state.time;
    grid.ticks.push_back(
        {number, state.time + real_share * miss, std::sqrt(std::max(state.time_var, 0.0) + real_share * poll_var)});
    scatter += square(miss);
    polling += poll_var;
  }
  const auto count = static_cast<double>(brackets.size());
  grid.regular = unsteady.walk < 0.1;
  grid.jitter_s = std::sqrt(std::max(scatter - polling, 0.0) / count + square(unsteady.walk * period_s));
  // Polls that fall evenly about the ticks scatter by a known amount. What is missing of it is an error they share.
  grid.phase_sd_s = scatter < 0.7 * polling && grid.regular ? std::sqrt((polling - scatter) / count) : 0;
  return grid;
}

}  // namespace truewatt

#include "estimate/requests/prices.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "core/base/statistics.hpp"
#include "estimate/options.hpp"
#include "estimate/requests/least_squares.hpp"

namespace truewatt {
namespace {

constexpr double kGainStepS = 10;

long step_at(double time) { return std::lround(std::floor(time / kGainStepS)); }

double mean_by_time(const std::vector<Observation>& all, const auto& value) {
  double sum = 0;
  double seconds = 0;
  for (const Observation& one : all) {
    sum += one.seconds * std::invoke(value, one);
    seconds += one.seconds;
  }
  return seconds > 0 ? sum / seconds : 0;
}

double quantile_of_watts(const std::vector<Observation>& all, double share) {
  std::vector<double> watts;
  for (const Observation& one : all) watts.push_back(one.watts);
  return quantile(std::move(watts), share);
}

double modelled_w(const Observation& one, const PriceList& prices) {
  return std::inner_product(one.terms.begin(), one.terms.end(), prices.begin(), 0.0);
}

struct Belief {
  double mean;
  double sd;
  bool is_measured = false;
};

Belief idle_power(const Observations& seen, const Traffic& traffic, std::optional<double> earlier_w) {
  constexpr double kLeastSd = 0.02;
  constexpr double kLongRequestS = 30;
  constexpr Belief kOfPeak{0.2, 0.1};  // data-centre cards idle at a tenth to a third of what they draw under load
  // Other work, and clocks that have yet to come down, only ever add to it.
  const auto from = [](const std::vector<Observation>& at_rest) {
    const double idle_w = quantile_of_watts(at_rest, 0.25);
    return Belief{idle_w, std::hypot(quantile_of_watts(at_rest, 0.5) - idle_w, kLeastSd * idle_w), true};
  };
  if (seen.busy.empty()) return from(seen.at_rest);
  const double lowest_w = quantile_of_watts(seen.busy, 0.05);
  const double peak_w = quantile_of_watts(seen.busy, 0.99);
  // Near a log's edges, requests may have run that a file leaves out because they cross them.
  const Interval inner{std::min(traffic.busy.front().end, seen.span.start + kLongRequestS),
                       std::max(traffic.busy.back().start, seen.span.end - kLongRequestS)};
  std::vector<Observation> trusted;
  std::ranges::copy_if(seen.at_rest, std::back_inserter(trusted), [&](const Observation& one) {
    return inner.contains(one.time) || one.watts < (kOfPeak.mean + kOfPeak.sd) * peak_w;
  });
  if (!trusted.empty()) return from(trusted);
  if (earlier_w) return {*earlier_w, kLeastSd * *earlier_w, true};
  const double guess_w = std::min(kOfPeak.mean * peak_w, lowest_w);
  const double most_w = seen.at_rest.empty() ? guess_w : std::clamp(from(seen.at_rest).mean, guess_w, lowest_w);
  return {guess_w, std::max(kOfPeak.sd * peak_w, (most_w - guess_w) / kZ95)};
}

/// Any term may be the cause of none of the energy above idle, or of all of it. Idle power is held: under load it
/// looks like the cost of a pass, and what tells them apart there is the model's misfit.
LeastSquares prior_of(const Traffic& traffic, double idle_w, double busy_w) {
  constexpr double kLeastWatts = 1e-6;
  constexpr double kHeldWithin = 1e-4;
  const double work_j =
      std::max({busy_w - idle_w, idle_w / 10, kLeastWatts}) * std::max(traffic.total(Traffic::kIdle), 1e-3);
  LeastSquares prior(static_cast<Eigen::Index>(traffic.terms()));
  for (Eigen::Index term = 0; term < prior.moments.size(); ++term) {
    const double amount = traffic.total(term);
    const double whole = amount > 0 ? work_j / amount : 0;
    const Belief belief = term == Traffic::kIdle ? Belief{idle_w, kHeldWithin * busy_w + kLeastWatts}
                          : amount > 0           ? Belief{whole / static_cast<double>(traffic.terms()), whole / 2}
                                                 : Belief{0, 1};
    prior.gram(term, term) = 1 / square(belief.sd);
    prior.moments[term] = belief.mean / square(belief.sd);
  }
  return prior;
}

PriceList as_list(const Eigen::VectorXd& prices) { return {prices.begin(), prices.end()}; }

void tally(const std::vector<Observation>& all, const PriceList& prices, PriceFit::Tallies& tallies) {
  for (const Observation& one : all) {
    PriceFit::Tally& own = tallies[step_at(one.time)];
    own.measured_j += one.seconds * one.watts;
    own.modelled_j += one.seconds * modelled_w(one, prices);
  }
}

}  // namespace

PriceFit fit_prices(const Traffic& traffic, const Witness& witness) {
  constexpr int kRounds = 5;
  constexpr int kDraws = 120;
  // What a linear model leaves over is not noise, so more readings than this make the prices no surer.
  constexpr double kMostIndependent = 100;
  constexpr double kFirstMisfit = 0.1;
  const Observations seen = observe(traffic, witness);
  PriceFit found{.busy_w = mean_by_time(seen.busy, &Observation::watts)};
  found.spread_w = std::sqrt(mean_by_time(seen.busy, [&](auto& one) { return square(one.watts - found.busy_w); }));
  double seconds = 0;
  for (const Observation& one : seen.busy) seconds += one.seconds;
  const double independent =
      std::min(static_cast<double>(seen.busy.size()), 1 + seconds / std::max(seen.width_s, 1e-3));

  const Belief idle = idle_power(seen, traffic, witness.resting_w);
  if (idle.is_measured) found.resting_w = idle.mean;
  const LeastSquares prior = prior_of(traffic, idle.mean, found.busy_w);
  LeastSquares posterior = prior;
  found.best = as_list(prior.solve());
  double sd_w = kFirstMisfit * found.busy_w;
  for (int round = 0; round < kRounds && found.busy_w > 0; ++round) {
    const auto left_w = [&](const Observation& one) { return one.watts - modelled_w(one, found.best); };
    // Huber's weights, lest other work on the device raise the prices.
    const auto trust = [&](const Observation& one) {
      return round == 0 ? 1 : std::min(kZ95 * sd_w / std::abs(left_w(one)), 1.0);
    };
    posterior = prior;
    for (const Observation& one : seen.busy)
      posterior.add(one.terms.data(), one.watts,
                    trust(one) * one.seconds / seconds * std::min(independent, kMostIndependent) / square(sd_w));
    found.best = as_list(posterior.solve());
    const double squares =
        independent * mean_by_time(seen.busy, [&](auto& one) { return trust(one) * square(left_w(one)); });
    const double freedom = std::max(independent - static_cast<double>(traffic.terms()), 0.0);
    sd_w = std::hypot(std::sqrt((squares + square(kFirstMisfit * found.busy_w)) / (freedom + 1)),
                      kEstimator.priors.power_nonlinearity * found.busy_w);
    found.misfit_w = sd_w;
  }
  tally(seen.busy, found.best, found.busy);
  tally(seen.at_rest, found.best, found.at_rest);

  // Randomise, then optimise: Bardsley and others, SIAM J. Sci. Comput. 36 (2014).
  std::mt19937 random(1);
  std::normal_distribution normal;
  const Eigen::MatrixXd root = posterior.gram.llt().matrixL();
  for (int draw = 0; draw < kDraws; ++draw) {
    LeastSquares other = posterior;
    other.moments += root * Eigen::VectorXd(root.rows()).unaryExpr([&](double) { return normal(random); }).eval();
    other.moments[Traffic::kIdle] += prior.gram(Traffic::kIdle, Traffic::kIdle) * idle.sd * normal(random);
    found.draws.push_back(as_list(other.solve()));
  }
  return found;
}

PriceFit& PriceFit::operator+=(const PriceFit& other) {
  if (best.empty()) return *this = other;
  const auto add = [](PriceList& to, const PriceList& more) {
    std::ranges::transform(to, more, to.begin(), std::plus{});
  };
  add(best, other.best);
  for (std::size_t i = 0; i < draws.size(); ++i) add(draws[i], other.draws[i]);
  busy_w += other.busy_w;
  spread_w += other.spread_w;
  misfit_w += other.misfit_w;
  for (const auto& [to, more] : {std::pair{&busy, &other.busy}, {&at_rest, &other.at_rest}}) {
    for (const auto& [step, one] : *more)
      (*to)[step] = {(*to)[step].measured_j + one.measured_j, (*to)[step].modelled_j + one.modelled_j};
  }
  return *this;
}

PowerCurve gain_of(const PriceFit::Tallies& tallies, const std::vector<Interval>& parts) {
  PowerCurve gain;
  for (const Interval& part : parts) {
    if (gain.empty()) gain.step(part.start - 1, 0);
    gain.step(part.start, 1);
    for (auto one = tallies.lower_bound(step_at(part.start)); one != tallies.upper_bound(step_at(part.end)); ++one) {
      const double start = static_cast<double>(one->first) * kGainStepS;
      const Interval time = Interval{start, start + kGainStepS}.within(part);
      gain.step(time.start,
                one->second.modelled_j > 0 ? std::max(one->second.measured_j / one->second.modelled_j, 0.0) : 1);
      gain.step(time.end, 1);
    }
    gain.step(part.end, 0);
  }
  return gain;
}

}  // namespace truewatt

#include "estimate/identify/refine.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "core/base/statistics.hpp"
#include "core/results/energy.hpp"
#include "estimate/identify/nelder_mead.hpp"
#include "estimate/inference/hyperparameters.hpp"
#include "estimate/inference/problem.hpp"

namespace truewatt {
namespace {

/// Takes the weight from the readings around an end of the work, if its regions are quicker than the sensor there.
bool set_aside(Problem& problem, double end) {
  const SensorModel& model = problem.model;
  const double reach_s = std::max(model.window_s + 3 * model.lag_s, problem.readings.spacing_s);
  if (problem.timeline->changes_in(Interval{end, end}.widened(2 * reach_s)) < 3) return false;
  for (std::size_t k = 0; k < problem.data.size(); ++k) {
    if (Interval{end, end + reach_s}.widened(reach_s).contains(problem.readings.all[k].time - model.delay_s))
      problem.conditions.timing_var[k] += square(problem.conditions.scale_w);
  }
  return true;
}

enum class Ends { kPlayNoPart, kAgree, kSetAside };

/// Where work is quicker than the sensor, its first and last moments can decide how all of it is split. But those are
/// where marks go missing, so they count only if they differ far less from each other than from the rest.
Ends weigh_ends(Problem& problem) {
  const Timeline& timeline = *problem.timeline;
  if (problem.readings.counter || timeline.segments.size() < 2 * kEstimator.thresholds.edges_to_refine)
    return Ends::kPlayNoPart;
  Problem by_last = problem;
  Problem by_first = problem;
  const bool first_counts = set_aside(by_last, timeline.segments[1].start);
  if (!set_aside(by_first, timeline.segments.back().start) && !first_counts) return Ends::kPlayNoPart;
  Problem by_neither = by_last;
  set_aside(by_neither, timeline.segments.back().start);
  const auto split_apart = [&](const Problem& a, const Problem& b) {
    const std::vector<double> a_w = a.fit().watts;
    const std::vector<double> b_w = b.fit().watts;
    double most_w = 0;
    for (const Levels::Use& use : std::span(problem.levels.of_label).subspan(kAfterLabel + 1))
      most_w = std::max(most_w, std::abs(use.weight * (a_w[use.level] - b_w[use.level])));
    return most_w;
  };
  const double decided_w = split_apart(problem, by_neither);
  if (decided_w > Energy::kResolvedReach * problem.conditions.scale_w && split_apart(by_first, by_last) < decided_w / 4)
    return Ends::kAgree;
  problem = std::move(by_neither);
  return Ends::kSetAside;
}

/// One candidate on its way to the best fit. A point is the delay's change and the logarithm of the width's.
class Search {
 public:
  Search(const Timeline& timeline, const Readings& readings, const SensorModelEstimate& prior, bool fit_width)
      : prior_(prior),
        fit_width_(fit_width && prior.model.width_s() > 0),
        whole_(timeline, readings, prior.model),
        problem_(whole_) {
    // Many levels in a fixed order can absorb a wrong delay, and the few around them cannot.
    if (whole_.levels.count() > kEstimator.costs.levels_searched) whole_.set_levels(outermost_levels(whole_.levels));
    take_pattern();
  }

  void learn(double first_step) { neg_log_posterior_ = fit_hyperparameters(problem_, first_step) + neg_log_prior(at_); }

  /// A rhythmic load gives the delay several valleys, so the whole range is tried first.
  void scan_delay() {
    constexpr int kSteps = 9;
    Point best = at_;
    double least = kForever;
    for (int i = -kSteps; i <= kSteps; ++i) {
      const Point point{3 * prior_.delay_sd_s * i / kSteps, 0};
      const double neg_log_posterior = cost_at(point);
      if (neg_log_posterior < least) std::tie(best, least) = std::pair(point, neg_log_posterior);
    }
    at_ = best;
  }

  void descend(double reach) {
    const Point step{reach * prior_.delay_sd_s, fit_width_ ? reach * prior_.width_sd : 1e-3};
    at_ = nelder_mead([this](Point point) { return cost_at(point); }, at_, step, 0.1);
    take_pattern();
    learn(kShortStep);
  }

  /// A reading must hold enough of the one before to show which way it came, and some region must show a whole rise.
  [[nodiscard]] bool can_be_uneven() const {
    const double lag_s = model_at(at_).lag_s;
    if (!fit_width_ || prior_.model.window_s > 0 || lag_s <= problem_.readings.spacing_s) return false;
    const Timeline& timeline = *problem_.timeline;
    const Interval span = problem_.readings.span();
    for (std::size_t s = timeline.segment_at(span.start); s < timeline.segment_at(span.end); ++s) {
      if (timeline.segments[s].side_by_side > 0 && timeline.segment_end(s) - timeline.segments[s].start > lag_s / 2)
        return true;
    }
    return false;
  }

  void tie_with(const Search& other) { neg_log_posterior_ = other.neg_log_posterior_; }

  /// The same fall, with a rise that is quicker by this factor.
  [[nodiscard]] Search with_quicker_rise(double factor) const {
    Search other = *this;
    other.log_fall_ = std::log(factor);
    other.at_[1] -= other.log_fall_;
    other.take_pattern();
    other.learn(kShortStep);
    return other;
  }

  /// Lets the lag's rise and fall part ways.
  void free_the_fall() {
    problem_.parameters = {};  // the even fit has put the difference down to the load
    for (int round = 0; round < 2; ++round) {
      const Surface cost = [this](Point point) {
        log_fall_ = point[0];
        return cost_at({at_[0], point[1]});
      };
      const Point best = nelder_mead(cost, {log_fall_, at_[1]}, {0.1, 0.1}, 0.1);
      std::tie(log_fall_, at_[1]) = std::pair(best[0], best[1]);
      descend(0.1);
    }
  }

  [[nodiscard]] double neg_log_posterior() const { return neg_log_posterior_; }

  /// Whether the labels explain the readings much better than those of a plainer timeline do.
  [[nodiscard]] Evidence against(const Timeline& plainer) const {
    const std::size_t touched = std::min(problem_.timeline->changes_in(problem_.readings.span()), problem_.data.size());
    const double clear_gain =
        kEstimator.thresholds.informative + kEstimator.thresholds.informative_per_edge * static_cast<double>(touched);
    Problem marked = problem_;
    const Ends ends = weigh_ends(marked);
    if (ends == Ends::kAgree) return Evidence::kEndsAlone;
    const double labelled =
        ends == Ends::kSetAside ? fit_hyperparameters(marked, kShortStep) : neg_log_posterior_ - neg_log_prior(at_);
    Problem unlabelled(plainer, problem_.readings, problem_.model);
    unlabelled.conditions.timing_var = marked.conditions.timing_var;
    return fit_hyperparameters(unlabelled) > labelled + clear_gain ? Evidence::kEdges : Evidence::kNone;
  }

  /// Regions that are quicker than the sensor draw more than their gaps, and those no less than the device at rest.
  /// Marks that are half a cycle off, or a wrong filter, can fit well without that.
  [[nodiscard]] bool is_possible() const {
    const Interval span = whole_.readings.span();
    const Timeline& timeline = *whole_.timeline;
    if (!timeline.has_regions() ||
        static_cast<double>(timeline.changes_in(span)) * whole_.model.width_s() < span.length())
      return true;
    const Levels::Use& gaps = whole_.levels.of_label[kBetweenLabel];
    if (gaps.borrowed) return true;
    const std::vector<double> watts = whole_.fit().watts;
    return watts[gaps.level] >= whole_.least_level(watts) &&
           std::ranges::any_of(std::span(whole_.levels.of_label).subspan(kAfterLabel + 1), [&](const Levels::Use& use) {
             return !use.borrowed && watts[use.level] > watts[gaps.level];
           });
  }

  [[nodiscard]] SensorModelEstimate as_is() const {
    SensorModelEstimate sensor = prior_;
    sensor.model = model_at(at_);
    sensor.neg_log_posterior = neg_log_posterior_;
    sensor.residual_rms_w = standard_deviation(problem_.residuals(problem_.fit().watts));
    return sensor;
  }

  SensorModelEstimate with_uncertainty() {
    SensorModelEstimate sensor = as_is();
    const Surface surface = [this](Point point) { return cost_at(point); };
    const double delay_sd = curvature_sd(surface, at_, 0, prior_.delay_sd_s);
    // Errors of the ticks' times blur short regions into each other, just as a wrong delay does.
    const double tick_sd = problem_.readings.time_sd();
    sensor.delay_sd_s = std::min(std::hypot(delay_sd, tick_sd / 2), prior_.delay_sd_s);
    if (!fit_width_) return sensor;

    sensor.width_sd =
        std::min(std::hypot(curvature_sd(surface, at_, 1, prior_.width_sd), kEstimator.thresholds.least_log_width_sd),
                 prior_.width_sd);
    return sensor;
  }

 private:
  [[nodiscard]] SensorModel model_at(Point point) const {
    constexpr double kFurthest = 5;
    SensorModel model = prior_.model.stretched(fit_width_ ? std::exp(std::clamp(point[1], -kFurthest, kFurthest)) : 1);
    model.delay_s += point[0];
    if (log_fall_ != 0) model.fall_s = model.lag_s * std::exp(std::clamp(log_fall_, -2.0, 2.0));
    return model;
  }

  /// Student's t in both terms.
  [[nodiscard]] double neg_log_prior(Point point) const {
    constexpr double kFreedom = kEstimator.priors.student_freedom;
    const auto cost = [](double deviations) { return (kFreedom + 1) / 2 * std::log1p(square(deviations) / kFreedom); };
    return cost(point[0] / prior_.delay_sd_s) + cost(point[1] / (fit_width_ ? prior_.width_sd : 1e-2));
  }

  double cost_at(Point point) {
    const SensorModel model = model_at(point);
    if (model.window_s > kEstimator.costs.open_windows_searched * problem_.readings.spacing_s) return kForever;
    problem_.set_model(model);
    return problem_.fit().neg_log_likelihood + neg_log_prior(point);
  }

  void take_pattern() {
    whole_.set_model(model_at(at_));
    whole_.parameters = problem_.parameters;
    const std::vector<double> watts = whole_.fit().watts;
    whole_.weigh_timing(watts, Problem::Slope::kSteeper);
    problem_ = whole_.sample(kAllTime, watts);
  }

  SensorModelEstimate prior_;
  bool fit_width_;
  Problem whole_;
  Problem problem_;
  Point at_{};
  double log_fall_ = 0;  // over the lag
  double neg_log_posterior_ = 0;
};

std::vector<Search> start_searches(const Timeline& timeline, const Readings& readings,
                                   const std::vector<SensorModelEstimate>& priors, bool fit_width) {
  std::vector<Search> searches;
  searches.reserve(priors.size());
  for (const SensorModelEstimate& prior : priors) searches.emplace_back(timeline, readings, prior, fit_width);
  return searches;
}

/// No further search, and no irregular load, makes up for a fit that is worse by this much.
double hopeless_by(const Readings& readings) { return 40 + 0.3 * static_cast<double>(readings.all.size()); }

bool is_unknown(const SensorModelEstimate& prior) { return prior.width_sd >= kEstimator.priors.unknown_log_width_sd; }

/// A load's own ramp looks like a slower rise of the sensor, and hides a quicker one. So an uneven lag rules out no
/// even one, and only an exact fit of an unknown filter rules out the uneven ones.
void try_uneven_lags(std::vector<Search>& searches, const Readings& readings) {
  constexpr double kUneven = 1.5;
  constexpr double kExactFit = 0.01;  // of peak power; recorded ramps leave over twice that
  const auto is_exact = [&](const SensorModelEstimate& fit) {
    return fit.residual_rms_w < kExactFit * std::ranges::max(readings.all, {}, &Reading::value).value;
  };
  const SensorModelEstimate even = searches.front().as_is();
  std::array ends{searches.front().with_quicker_rise(kUneven), searches.front().with_quicker_rise(1 / kUneven)};
  for (Search uneven : ends) {
    uneven.free_the_fall();
    const SensorModelEstimate found = uneven.as_is();
    const bool may_be_ramp = found.model.lag_s > found.model.fall_s && !is_exact(found) &&
                             even.neg_log_posterior < found.neg_log_posterior + hopeless_by(readings);
    if (may_be_ramp || !overrules(found, even, readings)) continue;
    searches.insert(searches.begin(), std::move(uneven));
    return;
  }
  if (!is_unknown(even) || is_exact(even)) return;
  for (Search& end : ends) end.tie_with(searches.front());
  searches.insert(searches.begin() + 1, ends.begin(), ends.end());
}

/// A window's sharp edges give its search narrow valleys, which are easy to miss. So where the filter is unknown and
/// a lag or a long delay fits best, windows that centre on the same moment get another try.
std::vector<SensorModelEstimate> twins_of(const SensorModelEstimate& best) {
  std::vector<SensorModelEstimate> twins;
  if (!is_unknown(best)) return twins;
  if (best.model.lag_s == 0) {
    if (best.model.delay_s < best.model.window_s / 2) return twins;
    SensorModel& model = twins.emplace_back(best).model;
    model.window_s += 2 * std::exchange(model.delay_s, 0);
    return twins;
  }
  for (const double ratio : {1.4, 2.2, 3.2}) {
    SensorModel& model = twins.emplace_back(best).model;
    model.window_s = ratio * std::exchange(model.lag_s, 0);
    model.delay_s += std::min(best.model.lag_s - model.window_s / 2, 0.0);
  }
  return twins;
}

void sort_by_posterior(std::vector<Search>& searches) {
  std::ranges::stable_sort(searches, {}, &Search::neg_log_posterior);
}

bool are_alike(const SensorModel& a, const SensorModel& b) {
  const auto close = [](double x, double y) {
    return std::abs(x - y) <= kEstimator.thresholds.alike_width * std::max(x, y);
  };
  return close(a.window_s, b.window_s) && close(a.lag_s, b.lag_s) && close(a.fall_s, b.fall_s) &&
         std::abs(a.delay_s - b.delay_s) < kEstimator.thresholds.alike_delay_s;
}

}  // namespace

std::vector<SensorModelEstimate> plausible_models(const Refinement& refinement) {
  std::vector<SensorModelEstimate> kept;
  for (const SensorModelEstimate& sensor : refinement.candidates) {
    if (sensor.neg_log_posterior > refinement.ruled_out) continue;
    if (std::ranges::none_of(kept, [&](auto& other) { return are_alike(other.model, sensor.model); })) {
      kept.push_back(sensor);
    }
  }
  return kept;
}

bool overrules(const SensorModelEstimate& other, const SensorModelEstimate& held, const Readings& readings) {
  return other.neg_log_posterior < held.neg_log_posterior - log_bayes_factor_threshold(readings) &&
         other.residual_rms_w < kEstimator.thresholds.overruling_residual * held.residual_rms_w;
}

Refinement refine_models(const Timeline& timeline, const Readings& readings,
                         const std::vector<SensorModelEstimate>& priors, bool fit_width) {
  std::vector<Search> searches = start_searches(timeline, readings, priors, fit_width);
  for (Search& search : searches) {
    search.scan_delay();
    search.descend(0.5);
  }
  sort_by_posterior(searches);
  for (const SensorModelEstimate& twin : twins_of(searches.front().as_is())) {
    if (twin.model.window_s <= kEstimator.costs.open_windows_searched * readings.spacing_s)
      searches.emplace_back(timeline, readings, twin, fit_width).descend(0.3);
  }
  sort_by_posterior(searches);
  const double hopeless = searches.front().neg_log_posterior() + hopeless_by(readings);
  for (Search& search : searches) {
    for (int round = 0; round < 3 && search.neg_log_posterior() < hopeless; ++round) {
      const double before = search.neg_log_posterior();
      search.descend(0.1);
      if (search.neg_log_posterior() > before - 2) break;
    }
  }
  sort_by_posterior(searches);
  // If only the start and end of all the work show, the fit would take the load's own ramp for the sensor's.
  const Interval work{timeline.segments.at(1).start, timeline.segments.back().start};
  Refinement result;
  if (searches.front().is_possible()) result.evidence = searches.front().against(build_timeline({}, 0, work, work));
  result.ruled_out = searches.front().neg_log_posterior() + log_bayes_factor_threshold(readings);
  if (result.informative() && searches.front().can_be_uneven()) try_uneven_lags(searches, readings);
  for (Search& search : searches) {
    result.candidates.push_back(search.neg_log_posterior() <= result.ruled_out ? search.with_uncertainty()
                                                                               : search.as_is());
  }
  return result;
}

double find_gross_shift(const Timeline& timeline, const Readings& readings, const SensorModel& model) {
  constexpr double kReachS = kEstimator.priors.longest_queue_s;
  constexpr int kSteps = 80;
  Problem problem(timeline, readings, model, readings.span().widened(kReachS));
  if (problem.levels.count() > 4 * kEstimator.costs.levels_searched) return 0;
  problem.cover = {kForever, -kForever};
  problem.parameters.log_of[NoiseParameters::kWhiteBusy] = problem.parameters.log_of[NoiseParameters::kWhiteRest] =
      std::log(0.1);
  const auto cost_at = [&](double shift) {
    SensorModel shifted = model;
    shifted.delay_s += shift;
    problem.set_model(shifted);
    return problem.fit().neg_log_likelihood;
  };
  double best = 0;
  double least = cost_at(0) - log_bayes_factor_threshold(readings);
  // Only a file of regions can be on another clock. Otherwise, work cannot come before its marks.
  for (int i = timeline.has(Timing::kGiven) ? -kSteps : 0; i <= kSteps; ++i) {
    const double neg_log_posterior = cost_at(kReachS * i / kSteps);
    if (neg_log_posterior < least) std::tie(best, least) = std::pair(kReachS * i / kSteps, neg_log_posterior);
  }
  return best;
}

Refinement rank_models(const Timeline& timeline, const Readings& readings,
                       const std::vector<SensorModelEstimate>& priors) {
  std::vector<Search> searches = start_searches(timeline, readings, priors, false);
  for (Search& search : searches) search.learn(kLongStep);
  sort_by_posterior(searches);
  Refinement result;
  if (searches.front().is_possible()) result.evidence = searches.front().against(Timeline{});
  for (const Search& search : searches) result.candidates.push_back(search.as_is());
  return result;
}

}  // namespace truewatt

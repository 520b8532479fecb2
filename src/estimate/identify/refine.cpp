#include "estimate/identify/refine.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"
#include "estimate/identify/minimize.hpp"
#include "estimate/inference/learn.hpp"
#include "estimate/inference/problem.hpp"

namespace truewatt {
namespace {

/// A fit's own curvature understates its error, because the wander is only roughly as described.
constexpr double kFitDoubt = 2;
constexpr double kLeastDelaySd = 1e-4;
constexpr double kLeastWidthSd = 0.004;
/// A fit's cost grows with the square of this.
constexpr double kMostOpenWindows = 40;

/// One candidate on its way to the best fit. A point is the delay's change and the logarithm of the width's.
class Search {
 public:
  Search(const Timeline& timeline, const Readings& readings, const ModelBelief& prior, bool fit_width)
      : prior_(prior),
        fit_width_(fit_width && prior.model.width_s() > 0),
        whole_(timeline, readings, prior.model),
        problem_(whole_) {
    take_pattern();
  }

  void learn(double first_step) { surprise_ = learn_wander(problem_, first_step) + prior_surprise(at_); }

  /// A rhythmic load gives the delay several valleys, so the whole range is tried first.
  void scan_delay() {
    constexpr int kSteps = 9;
    Point best = at_;
    double least = kForever;
    for (int i = -kSteps; i <= kSteps; ++i) {
      const Point point{3 * prior_.delay_sd_s * i / kSteps, 0};
      const double surprise = surprise_at(point);
      if (surprise < least) std::tie(best, least) = std::pair(point, surprise);
    }
    at_ = best;
  }

  void descend(double reach) {
    const Point step{reach * prior_.delay_sd_s, fit_width_ ? reach * prior_.width_sd : 1e-3};
    at_ = minimize([this](Point point) { return surprise_at(point); }, at_, step, 0.1);
    take_pattern();
    learn(0.75);
  }

  [[nodiscard]] double surprise() const { return surprise_; }

  /// Whether the labels explain the readings much better than those of a plainer timeline do.
  [[nodiscard]] bool beats(const Timeline& plainer) const {
    // A label that matters shows in most of the readings that its edges touch, not just in a few.
    const std::size_t touched = std::min(problem_.timeline->changes_in(problem_.readings.span()), problem_.data.size());
    const double clear_gain = 10 + 0.6 * static_cast<double>(touched);
    Problem unlabelled(plainer, problem_.readings, problem_.model);
    unlabelled.conditions.timing_var = problem_.conditions.timing_var;
    double labelled = surprise_ - prior_surprise(at_);
    if (whole_.levels.count() > kFewLevels) labelled += 3 * whole_.levels.count();  // what fitting the pattern cost
    return learn_wander(unlabelled) > labelled + clear_gain;
  }

  [[nodiscard]] ModelBelief as_is() const {
    ModelBelief belief = prior_;
    belief.model = model_at(at_);
    belief.surprise = surprise_;
    belief.misfit_w = standard_deviation(problem_.residuals(problem_.fit().watts));
    return belief;
  }

  ModelBelief with_doubt() {
    ModelBelief belief = as_is();
    const Surface surface = [this](Point point) { return surprise_at(point); };
    const double delay_sd = half_rise_distance(surface, at_, 0, prior_.delay_sd_s);
    // Errors of the ticks' times blur short regions into each other, just as a wrong delay does.
    const double tick_sd = problem_.readings.time_sd();
    belief.delay_sd_s = std::min(std::hypot(kFitDoubt * delay_sd, kLeastDelaySd, tick_sd), prior_.delay_sd_s);
    if (!fit_width_) return belief;

    // A wider filter looks much like a longer delay, so the width's doubt is taken along the valley between them.
    const double step = 2 * half_rise_distance(surface, at_, 1, prior_.width_sd);
    const auto rise = [&](double delay, double width) { return surface({at_[0] + delay, at_[1] + width}); };
    const double reach = 2 * delay_sd;
    const double twist = rise(reach, step) - rise(reach, -step) - rise(-reach, step) + rise(-reach, -step);
    const double bend = rise(reach, 0) + rise(-reach, 0) - 2 * rise(0, 0);
    const double width = belief.model.width_s();
    const double tie = bend > 0 ? std::clamp(-twist / (4 * bend) * reach / step, -width, width) : 0;
    const Surface valley = [&](Point point) { return rise(tie * point[1], point[1]); };
    const double width_sd = half_rise_distance(valley, {0, 0}, 1, prior_.width_sd);
    belief.width_sd = std::min(std::hypot(kFitDoubt * width_sd, kLeastWidthSd), prior_.width_sd);
    belief.delay_per_width = tie;
    return belief;
  }

 private:
  [[nodiscard]] SensorModel model_at(Point point) const {
    SensorModel model = prior_.model.stretched(fit_width_ ? std::exp(std::clamp(point[1], -3.0, 3.0)) : 1);
    model.delay_s += point[0];
    return model;
  }

  /// With heavy tails, so that clear evidence can overrule a preset.
  [[nodiscard]] double prior_surprise(Point point) const {
    const auto cost = [](double deviations) { return 2.5 * std::log1p(square(deviations) / 4); };
    return cost(point[0] / prior_.delay_sd_s) + cost(point[1] / (fit_width_ ? prior_.width_sd : 1e-2));
  }

  double surprise_at(Point point) {
    const SensorModel model = model_at(point);
    if (model.window_s > kMostOpenWindows * problem_.readings.spacing_s) return kForever;
    problem_.set_model(model);
    return problem_.fit().surprise + prior_surprise(point);
  }

  void take_pattern() {
    whole_.set_model(model_at(at_));
    whole_.wander = problem_.wander;
    const std::vector<double> watts = whole_.fit().watts;
    whole_.weigh_timing(watts, Problem::Slope::kSteeper);
    problem_ = whole_.sample(kAllTime, watts);
  }

  ModelBelief prior_;
  bool fit_width_;
  Problem whole_;
  Problem problem_;
  Point at_{};
  double surprise_ = 0;
};

std::vector<Search> start_searches(const Timeline& timeline, const Readings& readings,
                                   const std::vector<ModelBelief>& priors, bool fit_width) {
  std::vector<Search> searches;
  searches.reserve(priors.size());
  for (const ModelBelief& prior : priors) searches.emplace_back(timeline, readings, prior, fit_width);
  return searches;
}

/// A window's sharp edges give its search narrow valleys, which are easy to miss. So where the filter is unknown and
/// a lag fits best, windows that centre on the same moment get another try.
std::vector<ModelBelief> twins_of(const ModelBelief& best) {
  constexpr double kUnknownFilterSd = 0.5;
  std::vector<ModelBelief> twins;
  if (best.width_sd < kUnknownFilterSd || best.model.lag_s == 0) return twins;
  for (const double ratio : {1.4, 2.2, 3.2}) {
    SensorModel& model = twins.emplace_back(best).model;
    model.window_s = ratio * std::exchange(model.lag_s, 0);
    model.delay_s += std::min(best.model.lag_s - model.window_s / 2, 0.0);
  }
  return twins;
}

void sort_by_surprise(std::vector<Search>& searches) { std::ranges::stable_sort(searches, {}, &Search::surprise); }

bool are_alike(const SensorModel& a, const SensorModel& b) {
  const auto close = [](double x, double y) { return std::abs(x - y) <= 0.05 * std::max(x, y); };
  return close(a.window_s, b.window_s) && close(a.lag_s, b.lag_s) && std::abs(a.delay_s - b.delay_s) < 2e-3;
}

}  // namespace

std::vector<ModelBelief> survivors(const Refinement& refinement, const Readings& sample) {
  std::vector<ModelBelief> kept;
  for (const ModelBelief& belief : refinement.beliefs) {
    if (belief.surprise > refinement.beliefs.front().surprise + decisive_surprise(sample)) break;
    if (std::ranges::none_of(kept, [&](auto& other) { return are_alike(other.model, belief.model); })) {
      kept.push_back(belief);
    }
  }
  return kept;
}

Refinement refine_models(const Timeline& timeline, const Readings& readings, const std::vector<ModelBelief>& priors,
                         bool fit_width) {
  std::vector<Search> searches = start_searches(timeline, readings, priors, fit_width);
  for (Search& search : searches) {
    search.scan_delay();
    search.descend(0.5);
  }
  sort_by_surprise(searches);
  for (const ModelBelief& twin : twins_of(searches.front().as_is())) {
    if (twin.model.window_s <= kMostOpenWindows * readings.spacing_s)
      searches.emplace_back(timeline, readings, twin, fit_width).descend(0.3);
  }
  sort_by_surprise(searches);
  const double hopeless = searches.front().surprise() + 40 + 0.3 * static_cast<double>(readings.all.size());
  for (Search& search : searches) {
    for (int round = 0; round < 3 && search.surprise() < hopeless; ++round) {
      const double before = search.surprise();
      search.descend(0.1);
      if (search.surprise() > before - 2) break;
    }
  }
  sort_by_surprise(searches);
  // If only the start and end of all the work show, the fit would take the load's own ramp for the sensor's.
  const Interval work{timeline.segments.at(1).start, timeline.segments.back().start};
  Refinement result{.informative = searches.front().beats(build_timeline({}, 0, work, work))};
  const double ruled_out = searches.front().surprise() + decisive_surprise(readings);
  for (Search& search : searches) {
    result.beliefs.push_back(search.surprise() <= ruled_out ? search.with_doubt() : search.as_is());
  }
  return result;
}

double find_gross_shift(const Timeline& timeline, const Readings& readings, const SensorModel& model) {
  constexpr double kReachS = 2;
  constexpr int kSteps = 80;
  Problem problem(timeline, readings, model, readings.span().widened(kReachS));
  if (problem.levels.count() > 4 * kFewLevels) return 0;
  problem.cover = {kForever, -kForever};
  problem.wander.log_of[Wander::kWhiteBusy] = problem.wander.log_of[Wander::kWhiteRest] = std::log(0.1);
  const auto surprise_at = [&](double shift) {
    SensorModel shifted = model;
    shifted.delay_s += shift;
    problem.set_model(shifted);
    return problem.fit().surprise;
  };
  double best = 0;
  double least = surprise_at(0) - decisive_surprise(readings);
  for (int i = -kSteps; i <= kSteps; ++i) {
    const double surprise = surprise_at(kReachS * i / kSteps);
    if (surprise < least) std::tie(best, least) = std::pair(kReachS * i / kSteps, surprise);
  }
  return best;
}

double narrowed_width_sd(const Timeline& timeline, const Readings& readings, const ModelBelief& belief) {
  const auto surprise_at = [&](double log_width) {
    ModelBelief other = belief;
    other.model = belief.model.stretched(std::exp(log_width));
    Search search(timeline, readings, other, false);
    search.learn(1.5);
    return search.surprise();
  };
  const double ruled_out = surprise_at(0) + decisive_surprise(readings);
  double sd = belief.width_sd;
  for (int round = 0; round < 3 && std::min(surprise_at(sd), surprise_at(-sd)) > ruled_out; ++round) sd /= 2;
  return sd;
}

Refinement rank_models(const Timeline& timeline, const Readings& readings, const std::vector<ModelBelief>& priors) {
  std::vector<Search> searches = start_searches(timeline, readings, priors, false);
  for (Search& search : searches) search.learn(1.5);
  sort_by_surprise(searches);
  Refinement result{.informative = searches.front().beats(Timeline{})};
  for (const Search& search : searches) result.beliefs.push_back(search.as_is());
  return result;
}

}  // namespace truewatt

#include "estimate/channel_estimate.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"
#include "estimate/direct/long_sum.hpp"
#include "estimate/direct/running_sum.hpp"
#include "estimate/identify/aliasing.hpp"
#include "estimate/inference/hyperparameters.hpp"
#include "estimate/inference/integrate.hpp"
#include "estimate/model/decimate.hpp"

namespace truewatt {
namespace {

/// Levels are shared within a block, so a timeline with many changes gets long ones.
constexpr double kReadingsPerBlock = 1200;
constexpr double kReadingsPerLabelledBlock = 6000;
constexpr double kMostPollsPerBlock = 60000;

/// No real sensor is exactly linear: a gain and an offset leave tenths of a percent unexplained against a meter.
constexpr double kPowerNonlinearity = 0.005;
constexpr double kCounterNonlinearity = 0.001;

/// Deals the edges of all queries out to successive blocks, and closes and reopens those that span a block's end.
class BlockSplitter {
 public:
  BlockSplitter(const std::vector<Edge>& regions, const std::vector<Edge>& windows, int queries)
      : lists_{regions, windows}, local_(queries, kUnused), open_(queries, 0) {}

  Queries deal(Interval block, bool is_last) {
    std::vector<Edge> carried;
    for (const Edge& edge : involved_) {
      local_[edge.query] = kUnused;
      for (int i = 0; i < open_[edge.query]; ++i) carried.push_back({block.start, edge.query, -1, edge.shared});
    }
    involved_.clear();
    Queries queries;
    for (const Edge& edge : carried) add(edge, queries);
    const std::size_t first_own = queries.edges.size();
    while (true) {
      auto& list =
          lists_[0].empty() || (!lists_[1].empty() && lists_[1][0].time < lists_[0][0].time) ? lists_[1] : lists_[0];
      if (list.empty() || (!is_last && list.front().time >= block.end)) break;
      open_[list.front().query] -= list.front().sign;
      Edge edge = list.front();
      edge.time = std::clamp(edge.time, block.start, block.end);
      add(edge, queries);
      list = list.subspan(1);
    }
    has_own_edges_ = queries.edges.size() > first_own;
    for (const Edge& edge : involved_) {
      for (int i = 0; i < open_[edge.query]; ++i)
        queries.edges.push_back({block.end, local_[edge.query], +1, edge.shared});
    }
    queries.count = static_cast<int>(involved_.size());
    return queries;
  }

  /// Whether any query starts or ends within the block last dealt.
  [[nodiscard]] bool has_own_edges() const { return has_own_edges_; }
  [[nodiscard]] int query_of(int local) const { return involved_[local].query; }

 private:
  static constexpr int kUnused = -1;

  void add(const Edge& edge, Queries& queries) {
    if (local_[edge.query] == kUnused) {
      local_[edge.query] = static_cast<int>(involved_.size());
      involved_.push_back(edge);
    }
    queries.edges.push_back({edge.time, local_[edge.query], edge.sign, edge.shared});
  }

  std::array<std::span<const Edge>, 2> lists_;
  std::vector<int> local_;
  std::vector<int> open_;
  std::vector<Edge> involved_;
  bool has_own_edges_ = false;
};

/// One pass through a channel under one belief.
class Pass {
 public:
  Pass(const Series& series, const Timeline& timeline, const ChannelRequest& request, const SensorModelEstimate& sensor,
       double spacing_s)
      : series_(series), timeline_(timeline), request_(request), sensor_(sensor), spacing_s_(spacing_s) {}

  std::vector<Estimate> run(const std::vector<Edge>& window_edges) {
    std::vector<Estimate> answers(timeline_.queries + request_.windows.size());
    Interval asked{kForever, -kForever};
    for (const auto* edges : {&timeline_.edges, &window_edges}) {
      if (!edges->empty())
        asked = {std::min(asked.start, edges->front().time), std::max(asked.end, edges->back().time)};
    }
    if (asked.length() > 0) asked = asked.within(request_.seen);
    if (asked.length() <= 0) return answers;

    BlockSplitter splitter(timeline_.edges, window_edges, static_cast<int>(answers.size()));
    const long blocks = std::max(1L, std::lround(asked.length() / block_length(asked)));
    const auto boundary = [&](long i) {
      return i == blocks ? asked.end
                         : asked.start + asked.length() * static_cast<double>(i) / static_cast<double>(blocks);
    };
    for (long i = 0; i < blocks; ++i) {
      const Interval block{boundary(i), boundary(i + 1)};
      Queries queries = splitter.deal(block, i + 1 == blocks);
      if (queries.count == 0) continue;
      queries.peak_range = request_.peak_range.within(block);
      const std::vector<Estimate> found = estimate_block(block, queries, splitter.has_own_edges());
      for (int local = 0; local < queries.count; ++local) answers[splitter.query_of(local)] += found[local];
    }
    return answers;
  }

  double peak_w = 0;
  double alias_period_s = 0;

 private:
  [[nodiscard]] std::size_t group_size() const {
    constexpr double kLongestGroupS = 0.11;
    constexpr double kFewestGroups = 1000;
    const double longest_s = std::min(kLongestGroupS, series_.span().length() / kFewestGroups);
    return request_.thrifty && spacing_s_ > 0 ? static_cast<std::size_t>(std::max(longest_s / spacing_s_, 1.0)) : 1;
  }

  [[nodiscard]] double used_spacing() const {
    return std::max(static_cast<double>(group_) * spacing_s_, closest_readings_s(sensor_.model));
  }

  [[nodiscard]] double poll_s() const { return series_.span().length() / static_cast<double>(series_.size()); }

  [[nodiscard]] double block_length(Interval asked) const {
    const bool labelled = timeline_.changes_in(asked) > 4;

    const double length = (labelled ? kReadingsPerLabelledBlock : kReadingsPerBlock) * used_spacing();
    // Nothing is gained by cutting a long silence into many blocks.
    return std::max(std::min(length, kMostPollsPerBlock * poll_s()), 100 * poll_s());
  }

  /// The block with enough readings around it for its edges to be as sure as its middle.
  [[nodiscard]] Interval with_context(Interval block) const {
    const SensorModel& model = sensor_.model;
    const double spacing = used_spacing();
    double margin = std::max(40 * spacing, std::min(3 * model.width_s(), 300 * spacing)) + std::abs(model.delay_s);
    // A short question about a short recording may as well learn from all of it.
    margin =
        std::max(margin, (std::min(kReadingsPerBlock * spacing, kMostPollsPerBlock * poll_s()) - block.length()) / 2);
    return block.widened(margin);
  }

  std::vector<Estimate> estimate_block(Interval block, const Queries& queries, bool has_own_edges) {
    Interval range = with_context(block);
    CleanPolls polls;
    Readings readings;
    for (bool everything = false; readings.all.size() < 2 && !everything; range = range.widened(range.length())) {
      everything = range.start <= series_.span().start && range.end >= series_.span().end;
      polls = clean_polls(series_.read(range), request_.rules);
      readings = recover_readings(polls, sensor_.model.period_s, request_.rules.counter);
    }
    watch_peak(readings, queries.peak_range);
    const Samples written = request_.as_written != nullptr ? request_.as_written->read(range) : Samples{};
    NaiveIntegral raw(written.empty() ? polls.samples : written, written.empty() && request_.rules.counter,
                      written.empty() ? kAllTime : series_.span());
    const bool is_plain = !has_own_edges && std::ranges::none_of(queries.edges, &Edge::shared);
    if (is_plain && can_sum(readings, sensor_.model, block)) {
      Estimate answer = running_sum(readings, sensor_, block);
      answer.other_account_j = request_.missed.energy(block.start, block.end);
      answer.raw_j = -raw.until(block.start);
      answer.raw_j += raw.until(block.end);
      std::vector<Estimate> same_for_all(queries.count, answer);
      return same_for_all;
    }

    const Readings fitted = group_ > 1 ? decimate(readings, group_) : Readings{};
    const bool is_grouped = fitted.spacing_s > readings.spacing_s;
    const SensorModelEstimate sensor =
        is_grouped && !readings.counter ? decimate(sensor_, group_, readings.spacing_s) : sensor_;
    Problem problem(timeline_, (is_grouped ? fitted : readings).subset(kAllTime, closest_readings_s(sensor.model)),
                    sensor.model, block);
    const NoiseParameters upper = prepare_fit(problem, parameters_);
    parameters_ = problem.parameters;
    const Posterior posterior = find_posterior(problem, upper, sensor, request_.thrifty);
    std::vector<double> watts(posterior.levels.rows());
    for (std::size_t level = 0; level < watts.size(); ++level) watts[level] = posterior.levels[level][0];
    const bool part_time = !readings.counter && sensor_.model.unobserved_fraction(readings.spacing_s) > 0;
    const Aliasing aliasing =
        part_time ? find_aliasing(problem.readings, problem.residuals(watts), sensor_.model, problem.conditions.scale_w)
                  : Aliasing{};
    alias_period_s = std::max(alias_period_s, aliasing.period_s);
    Estimates answers = integrate(problem, posterior, queries,
                                  {raw, readings.counter ? request_.missed : aliasing.excess, sensor_.edge_lag_s});
    peak_w = std::max(peak_w, answers.peak_w);
    return std::move(answers.of_query);
  }

  /// True power was at least as high as any mean of it.
  void watch_peak(const Readings& readings, Interval range) {
    constexpr double kCounterSpanS = 0.095;
    const SensorModel& model = sensor_.model;
    const auto& all = readings.all;
    for (std::size_t k = 0, earlier = 0; k < all.size(); ++k) {
      if (all[k].after_break) earlier = k;
      while (earlier + 1 < k && all[k].time - all[earlier + 1].time >= kCounterSpanS) ++earlier;
      const double looks_back = readings.counter ? all[k].time - all[earlier].time : model.window_s;
      if (!range.contains(all[k].time - model.delay_s - looks_back / 2)) continue;
      if (readings.counter && looks_back < kCounterSpanS) continue;
      const double longest = looks_back + 2 * (all[k].time_sd + all[earlier].time_sd);
      const double shown =
          readings.counter ? (all[k].value - all[earlier].value - readings.resolution) / longest : all[k].value;
      peak_w = std::max(peak_w, (shown - model.offset_w) / model.gain);
    }
  }

  const Series& series_;
  const Timeline& timeline_;
  const ChannelRequest& request_;
  const SensorModelEstimate& sensor_;
  double spacing_s_;
  std::size_t group_ = group_size();
  std::optional<NoiseParameters> parameters_;  // of the block before
};

Energy to_energy(const Estimate& answer, bool counter) {
  constexpr double kZ95OfFewDraws = 2.03;  // Student's t, since the variance comes from 32 draws or more
  const auto& errors = answer.model_errors;
  const auto worse = [](double a, double b) { return std::max(std::abs(a), std::abs(b)); };
  const double nonlinear = answer.joules * (counter ? kCounterNonlinearity : kPowerNonlinearity);
  return {.joules = answer.joules,
          .independent_j = kZ95OfFewDraws * std::sqrt(answer.variance),
          .correlated_j = std::hypot(worse(errors[0], errors[1]), worse(errors[2], errors[3]), nonlinear),
          .below_j = std::max(-answer.edge_lag_j, 0.0) + std::max(-answer.other_account_j, 0.0),
          .above_j = std::max(answer.edge_lag_j, 0.0) + std::max(answer.other_account_j, 0.0),
          .raw_j = answer.raw_j};
}

void widen_to_span(Energy& energy, const Energy& alternative) {
  const double spread = energy.half_width_j();
  energy.below_j = std::max(
      energy.below_j, energy.joules - spread - (alternative.joules - alternative.half_width_j() - alternative.below_j));
  energy.above_j = std::max(
      energy.above_j, alternative.joules + alternative.half_width_j() + alternative.above_j - energy.joules - spread);
}

/// A beat that the probe shows is taken to go on throughout.
void estimate_long_log(const Series& series, const Timeline& timeline, const ChannelRequest& request,
                       const Readings& probed, ChannelEstimate& estimate) {
  std::vector<double> values;
  for (const Reading& reading : probed.all) values.push_back(reading.value);
  const LongSum sum(series, request.rules, request.windows);
  for (const SensorModelEstimate& sensor : estimate.model.candidates) {
    const Aliasing aliasing = find_aliasing(probed, values, sensor.model, quantile(values, 0.95));
    const double aliasing_w = aliasing.excess.energy(probed.span().start, probed.span().end) / probed.span().length();
    estimate.alias_period_s = std::max(estimate.alias_period_s, aliasing.period_s);
    std::vector<Estimate> answers = sum.answers(sensor, probed.spacing_s, probed.resolution);
    for (std::size_t i = 0; i < answers.size(); ++i) {
      answers[i].other_account_j = aliasing_w * request.windows[i].length();
      const Energy energy = to_energy(answers[i], false);
      i < estimate.of_window.size() ? widen_to_span(estimate.of_window[i], energy)
                                    : estimate.of_window.push_back(energy);
    }
  }
  const SensorModel& model = estimate.model.candidates.front().model;
  estimate.peak_w = (sum.highest() - model.offset_w) / model.gain;
  estimate.of_query.assign(timeline.queries, estimate.of_window.front());
}

}  // namespace

ChannelEstimate estimate_channel(const Series& series, const Timeline& timeline, const ChannelRequest& request) {
  const auto& candidates = request.prior.candidates;
  ChannelEstimate estimate{.queued = request.queued};
  {
    // How far queued work lies behind its marks is each device's own affair.
    const bool takes_prior = request.thrifty && !request.queued;
    const bool is_glanced_at =
        takes_prior || (request.is_plain_log && static_cast<double>(series.size()) > 3 * kProbedPolls);
    const Probe probe = probe_channel(series, request.rules, candidates.empty() ? 0 : candidates.front().period_s,
                                      timeline, is_glanced_at ? kProbedPolls / 6 : kProbedPolls);
    estimate.model = takes_prior ? choose_model(probe, request.prior, Timeline{}, false)
                                 : choose_model(probe, request.prior, timeline, request.queued);
    estimate.period_contradicted = probe.period_contradicted;
    estimate.spacing_s = probe.readings.spacing_s;
    constexpr double kReadingsOfLongLog = 10000;
    const Interval span = series.span();
    if (request.is_plain_log && !request.rules.counter && request.as_written == nullptr &&
        probe.readings.all.size() > 100 && span.length() > kReadingsOfLongLog * estimate.spacing_s &&
        request.peak_range.length() > 0.99 * span.length()) {
      estimate_long_log(series, timeline, request, probe.readings, estimate);
      return estimate;
    }
  }
  const std::vector<Edge> window_edges = edges_of(request.windows, timeline.queries);
  std::vector<Energy>& energies = estimate.of_query;
  for (const SensorModelEstimate& sensor : estimate.model.candidates) {
    Pass pass(series, timeline, request, sensor, estimate.spacing_s);
    const std::vector<Estimate> answers = pass.run(window_edges);
    if (energies.empty()) {
      for (const Estimate& answer : answers) energies.push_back(to_energy(answer, request.rules.counter));
      estimate.peak_w = pass.peak_w;
    } else {
      for (std::size_t q = 0; q < answers.size(); ++q)
        widen_to_span(energies[q], to_energy(answers[q], request.rules.counter));
    }
    estimate.alias_period_s = std::max(estimate.alias_period_s, pass.alias_period_s);
  }
  estimate.of_window.assign(energies.begin() + timeline.queries, energies.end());
  energies.resize(timeline.queries);
  return estimate;
}

}  // namespace truewatt

#include "estimate/channel_pass.hpp"

#include <algorithm>
#include <cmath>

#include "estimate/direct/running_sum.hpp"
#include "estimate/direct/stated_sum.hpp"
#include "estimate/identify/aliasing.hpp"
#include "estimate/inference/block_splitter.hpp"
#include "estimate/inference/hyperparameters.hpp"
#include "estimate/method.hpp"
#include "estimate/model/decimate.hpp"

namespace truewatt {
namespace {

class Pass {
 public:
  Pass(const Series& series, const Timeline& timeline, const Edges& edges, const ChannelRequest& request,
       const SensorModelEstimate& sensor, double spacing_s)
      : series_(series),
        timeline_(timeline),
        edges_(edges),
        request_(request),
        sensor_(sensor),
        spacing_s_(spacing_s) {}

  PassResult run() && {
    const Edges window_edges = edges_of(request_.queries.windows(), timeline_.queries);
    std::vector<Estimate>& estimates = out_.estimates;
    estimates.resize(timeline_.queries + request_.queries.windows().size());
    Interval asked{kForever, -kForever};
    for (const auto* edges : {&edges_, &window_edges}) {
      if (!edges->empty())
        asked = {std::min(asked.start, edges->front().time), std::max(asked.end, edges->back().time)};
    }
    if (asked.length() > 0) asked = asked.within(request_.seen);
    if (asked.length() <= 0) return std::move(out_);

    BlockSplitter splitter(edges_, window_edges, static_cast<int>(estimates.size()));
    session_.start = -kForever;
    for (const Interval& silence : request_.silences) {
      session_.end = silence.start;
      pass_session(asked, splitter);
      const Interval skipped = silence.within(asked);
      if (skipped.length() > 0) splitter.deal(skipped, skipped.end == asked.end);
      session_.start = silence.end;
    }
    session_.end = kForever;
    pass_session(asked, splitter);
    return std::move(out_);
  }

 private:
  void pass_session(Interval asked, BlockSplitter& splitter) {
    const Interval own = asked.within(session_);
    if (own.length() <= 0) return;
    // A stated sum needs no memory to speak of, and must not be cut within a step.
    const long blocks = is_stated() ? 1 : std::max(1L, std::lround(own.length() / block_length(own)));
    const auto boundary = [&](long i) {
      return i == blocks ? own.end : own.start + own.length() * static_cast<double>(i) / static_cast<double>(blocks);
    };
    for (long i = 0; i < blocks; ++i) {
      const Interval block{boundary(i), boundary(i + 1)};
      BlockQueries queries = splitter.deal(block, block.end == asked.end);
      if (queries.count == 0) continue;
      queries.peak_range = request_.peak_range.within(block);
      const std::vector<Estimate> found = estimate_block(block, queries, splitter.has_own_edges());
      for (int local = 0; local < queries.count; ++local) out_.estimates[splitter.query_of(local)] += found[local];
    }
  }

  [[nodiscard]] bool is_stated() const { return request_.rules.steps != Steps::kPolled; }

  [[nodiscard]] Samples read_session(const Series& series, Interval range) const {
    Samples samples = series.read(range.within(session_));
    if (!request_.silences.empty())
      std::erase_if(samples, [&](const Sample& one) { return !session_.widened(1e-5).contains(one.time); });
    return samples;
  }

  [[nodiscard]] std::size_t group_size() const {
    const double longest_s = std::min(kEstimator.costs.decimated_spacing_s,
                                      series_.span().length() / kEstimator.costs.least_decimated_readings);
    return request_.effort == Effort::kFast && spacing_s_ > 0 && sensor_.model.fall_s == 0
               ? static_cast<std::size_t>(std::max(longest_s / spacing_s_, 1.0))
               : 1;
  }

  [[nodiscard]] double used_spacing() const {
    return std::max(static_cast<double>(group_) * spacing_s_, closest_readings_s(sensor_.model));
  }

  [[nodiscard]] double poll_s() const { return series_.span().length() / static_cast<double>(series_.size()); }

  [[nodiscard]] double block_length(Interval asked) const {
    const bool labelled = timeline_.changes_in(asked) > 4;

    const double length =
        (labelled ? kEstimator.costs.readings_per_labelled_block : kEstimator.costs.readings_per_block) *
        used_spacing();
    // Nothing is gained by cutting a long silence into many blocks.
    const double affordable_s = asked.length() * kEstimator.costs.edges_per_block / static_cast<double>(edges_.size());
    return std::max(std::min({length, kEstimator.costs.polls_per_block * poll_s(), affordable_s}), 100 * poll_s());
  }

  /// The block with enough readings around it for its edges to be as sure as its middle.
  [[nodiscard]] Interval with_context(Interval block) const {
    const SensorModel& model = sensor_.model;
    const double spacing = used_spacing();
    double margin = std::max(kEstimator.costs.context_readings * spacing,
                             std::min(3 * model.width_s(), kEstimator.costs.most_context_readings * spacing)) +
                    std::abs(model.delay_s);
    // A short query about a short recording may as well learn from all of it.
    margin = std::max(
        margin, (std::min(kEstimator.costs.readings_per_block * spacing, kEstimator.costs.polls_per_block * poll_s()) -
                 block.length()) /
                    2);
    return block.widened(margin);
  }

  std::vector<Estimate> estimate_block(Interval block, const BlockQueries& queries, bool has_own_edges) {
    Interval range = with_context(block);
    CleanPolls polls;
    Readings readings;
    for (bool everything = false; readings.all.size() < 2 && !everything; range = range.widened(range.length())) {
      everything = range.start <= series_.span().start && range.end >= series_.span().end;
      polls = clean_polls(read_session(series_, range), request_.rules);
      readings = recover_readings(polls, sensor_.model.period_s, request_.rules.counter);
    }
    if (!is_stated()) watch_peak(readings, queries.peak_range);
    out_.summary.readings +=
        std::ranges::count_if(readings.all, [&](const Reading& r) { return block.contains(r.time); });
    const Samples written = request_.as_written != nullptr ? read_session(*request_.as_written, range) : Samples{};
    NaiveIntegral raw(written.empty() ? polls.samples : written, written.empty() && request_.rules.counter,
                      written.empty() ? kAllTime : series_.span());
    if (is_stated()) {
      Estimates stated = stated_sum(polls.samples, request_.rules.steps, timeline_, queries, raw);
      out_.summary.method = Method::kStated;
      out_.peak_w = std::max(out_.peak_w, stated.peak_w);
      return std::move(stated.of_query);
    }
    const bool has_edges = has_own_edges || std::ranges::any_of(queries.edges, &Edge::shared);
    if (choose_method(block, has_edges, readings, sensor_.model) == Method::kRunningSum) {
      Estimate estimate = running_sum(readings, sensor_, block);
      estimate.missed_j = request_.missed.energy(block.start, block.end);
      estimate.raw_j = -raw.until(block.start);
      estimate.raw_j += raw.until(block.end);
      std::vector<Estimate> same_for_all(queries.count, estimate);
      return same_for_all;
    }
    return fit_block(block, queries, readings, raw);
  }

  std::vector<Estimate> fit_block(Interval block, const BlockQueries& queries, const Readings& readings,
                                  NaiveIntegral& raw) {
    const Readings fitted = group_ > 1 ? decimate(readings, group_) : Readings{};
    const bool is_grouped = fitted.spacing_s > readings.spacing_s;
    const SensorModelEstimate sensor =
        is_grouped && !readings.counter ? decimate(sensor_, group_, readings.spacing_s) : sensor_;
    Problem problem(timeline_, (is_grouped ? fitted : readings).subset(kAllTime, closest_readings_s(sensor.model)),
                    sensor.model, block);
    const NoiseParameters for_draws = prepare_fit(problem, parameters_, request_.prior.is_trusted());
    parameters_ = problem.parameters;
    out_.summary.method = Method::kFit;
    out_.summary.noise = summary_of(problem.parameters, problem.conditions);
    const Posterior posterior = find_posterior(problem, for_draws, sensor, request_.effort);
    std::vector<double> watts(posterior.levels.rows());
    for (std::size_t level = 0; level < watts.size(); ++level) watts[level] = posterior.levels[level][0];
    const bool part_time = !readings.counter && sensor_.model.unobserved_fraction(readings.spacing_s) > 0;
    const Aliasing aliasing =
        part_time ? find_aliasing(problem.readings, problem.residuals(watts), sensor_.model, problem.conditions.scale_w)
                  : Aliasing{};
    out_.alias_period_s = std::max(out_.alias_period_s, aliasing.period_s);
    const double ramp_s = unseen_ramp_s(readings, block);
    Estimates estimates =
        integrate(problem, posterior, queries,
                  {raw, readings.counter ? request_.missed : aliasing.excess, std::max(sensor_.edge_lag_s, ramp_s)});
    out_.peak_w = std::max(out_.peak_w, estimates.peak_w);
    return std::move(estimates.of_query);
  }

  /// A load's own ramp can hide between slow polls, or where a part-time sensor does not look. It is given as the time
  /// by which power would come late. Each further region lets a part-time sensor see another part of it.
  [[nodiscard]] double unseen_ramp_s(const Readings& readings, Interval block) const {
    if (readings.counter) return 0;
    const auto& priors = kEstimator.priors;
    const double spacing_s = readings.spacing_s;
    const double rises = static_cast<double>(timeline_.changes_in(block) + 1) / 2;
    return std::max(std::min({readings.age_range_s(), spacing_s - sensor_.model.period_s,
                              priors.ramp_share * timeline_.mean_segment_s(block)}),
                    priors.ramp_depth * spacing_s * sensor_.model.unobserved_fraction(spacing_s) / rises);
  }

  /// True power was at least as high as any mean of it.
  void watch_peak(const Readings& readings, Interval range) {
    constexpr double kCounterSpanS = kEstimator.thresholds.peak_span_s;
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
      out_.peak_w = std::max(out_.peak_w, (shown - model.offset_w) / model.gain);
    }
  }

  const Series& series_;
  const Timeline& timeline_;
  const Edges& edges_;
  const ChannelRequest& request_;
  const SensorModelEstimate& sensor_;
  double spacing_s_;
  std::size_t group_ = group_size();
  Interval session_;                           // from one silence to the next
  std::optional<NoiseParameters> parameters_;  // of the block before
  PassResult out_;
};

}  // namespace

PassResult pass_in_blocks(const Series& series, const Timeline& timeline, const ChannelRequest& request,
                          const SensorModelEstimate& sensor, double spacing_s) {
  if (!sensor.has_levels)
    return Pass(series, without_labels(timeline), timeline.edges, request, sensor, spacing_s).run();
  return Pass(series, timeline, timeline.edges, request, sensor, spacing_s).run();
}

}  // namespace truewatt

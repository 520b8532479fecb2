#include "estimate/identify/queue.hpp"

#include <algorithm>

#include "estimate/identify/refine.hpp"
#include "estimate/inference/hyperparameters.hpp"

namespace truewatt {

WorkQueue::WorkQueue(const Timeline& marks, double stretch) : marks_(marks), stretch_(stretch), starts_{-kForever} {
  for (std::size_t s = 1; s < marks.segments.size(); ++s)
    starts_.push_back(device_time(marks.segments[s].start, s - 1));
}

double WorkQueue::device_time(double host_time, std::size_t segment) const {
  const Segment& marked = marks_.segments[segment];
  return marked.side_by_side == 0 ? std::max(starts_[segment], host_time)
                                  : starts_[segment] + (1 + stretch_) * (host_time - marked.start);
}

double WorkQueue::device_time(double host_time) const { return device_time(host_time, marks_.segment_at(host_time)); }

Timeline WorkQueue::on_device() const {
  Timeline timeline = marks_;
  for (std::size_t s = 0; s < starts_.size(); ++s) timeline.segments[s].start = starts_[s];
  for (Edge& edge : timeline.edges) edge.time = device_time(edge.time);
  return timeline;
}

double find_stretch(const Probe& probe, const Timeline& marks, const SensorModelEstimate& held, double own_delay_s) {
  constexpr double kLeast = 0.03;
  constexpr double kStep = 1.2;
  constexpr int kSteps = 24;                      // to twice the marks' length again
  constexpr std::size_t kMostSegments = 100'000;  // each trial copies them all
  const Readings sample = refinement_sample(probe.readings, marks, {held}, kEstimator.costs.sampled_readings / 2.0);
  if (marks.changes_in(sample.span()) < kEstimator.thresholds.edges_to_refine || marks.segments.size() > kMostSegments)
    return 0;
  const auto cost_of = [&](const Timeline& timeline, const SensorModelEstimate& sensor) {
    Problem problem(timeline, sample, sensor.model);
    const std::vector<double> watts = problem.fit().watts;
    Problem searched = problem.sample(kAllTime, watts);
    return fit_hyperparameters(searched);
  };
  SensorModelEstimate prompt = held;
  prompt.model.delay_s = own_delay_s;
  double best = 0;
  double least = cost_of(marks, held) - log_bayes_factor_threshold(sample);
  double stretch = kLeast;
  for (int step = 0; step < kSteps; ++step, stretch *= kStep) {
    const WorkQueue queue(marks, stretch);
    // A queue that never drains would be longer than the host can run ahead.
    if (queue.device_time(sample.span().end) > sample.span().end + kEstimator.priors.longest_queue_s) break;
    if (const double cost = cost_of(queue.on_device(), prompt); cost < least)
      std::tie(best, least) = std::pair(stretch, cost);
  }
  // Work that has no mark at all is partly explained by almost any stretch.
  if (best == 0) return 0;
  const Timeline queued = WorkQueue(marks, best).on_device();
  return fits_poorly(rank_models(queued, sample, {prompt}).candidates.front(), sample) ? 0 : best;
}

}  // namespace truewatt

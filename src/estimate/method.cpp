#include "estimate/method.hpp"

#include "estimate/direct/running_sum.hpp"

namespace truewatt {

Method choose_method(const Channel& channel, bool has_power_beside) {
  const bool is_sparse = channel.quantity == Quantity::kEnergy && channel.poll_s >= kEstimator.thresholds.sparse_poll_s;
  return is_sparse && has_power_beside ? Method::kSparseCounter : Method::kFit;
}

Method choose_method(const Series& series, const ChannelRequest& request, const Readings& probed) {
  constexpr double kNearlyAll = 0.99;
  const double length_s = series.span().length();
  const bool is_long = probed.all.size() > kEstimator.thresholds.readings_to_sum &&
                       length_s > kEstimator.thresholds.readings_of_long_log * probed.spacing_s;
  const bool is_plain_power = request.is_unbroken_log && !request.rules.counter && request.as_written == nullptr &&
                              request.prior.expected().fall_s == 0;
  return is_long && is_plain_power && request.peak_range.length() > kNearlyAll * length_s ? Method::kLongSum
                                                                                          : Method::kFit;
}

Method choose_method(Interval block, bool has_edges_within, const Readings& readings, const SensorModel& model) {
  const bool has_enough = readings.all.size() >= kEstimator.thresholds.readings_to_sum;
  return !has_edges_within && has_enough && can_sum(readings, model, block) ? Method::kRunningSum : Method::kFit;
}

}  // namespace truewatt

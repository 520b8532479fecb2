#include "estimate/trials.hpp"

#include <boost/math/distributions/students_t.hpp>

#include "core/base/statistics.hpp"

namespace truewatt {

double student_t95(double degrees_of_freedom) {
  return boost::math::quantile(boost::math::students_t(std::clamp(degrees_of_freedom, 1.0, 1e6)), 0.975);
}

Energy energy_per_unit(const std::vector<Energy>& energies, const std::vector<double>& amounts) {
  const auto count = static_cast<double>(energies.size());
  Energy sum;
  for (const Energy& energy : energies) sum += energy;
  Energy each = sum.scaled(1 / (mean(amounts) * count));
  if (energies.size() < 2) return each;
  std::vector<double> residuals;
  for (std::size_t i = 0; i < energies.size(); ++i) residuals.push_back(energies[i].joules - each.joules * amounts[i]);
  const double standard_error = standard_deviation(residuals) / std::sqrt(count) / mean(amounts);
  const double spread_j = student_t95(count - 1) * standard_error;
  each.budget.raise_to(ErrorSource::kTrialSpread, {spread_j, spread_j});
  return each;
}

void welch_ratio_interval(const Arm& a, const Arm& b, bool same_devices, Comparison& comparison) {
  // Welch's test, on shares of each side's energy.
  const auto freedom = [](const Arm& c) { return c.trials < 2 ? 1e6 : static_cast<double>(c.trials - 1); };
  const ErrorSums x = a.energy.budget.sums().scaled(1 / a.energy.joules);
  const ErrorSums y = b.energy.budget.sums().scaled(1 / b.energy.joules);
  const double variance_a = square(x.independent_j / student_t95(freedom(a)));
  const double variance_b = square(y.independent_j / student_t95(freedom(b)));
  const double variance = variance_a + variance_b;
  const double welch = square(variance) / (square(variance_a) / freedom(a) + square(variance_b) / freedom(b));
  // Of the errors that both sides share, only the difference is left. All others count on each side.
  const ErrorSums shared_x = same_devices ? a.of_model.scaled(1 / a.energy.joules) : ErrorSums{};
  const ErrorSums shared_y = same_devices ? b.of_model.scaled(1 / b.energy.joules) : ErrorSums{};
  const double cancelled = std::min(shared_x.below_j, shared_y.below_j) + std::min(shared_x.above_j, shared_y.above_j);
  const Reach reach =
      combine({variance > 0 ? student_t95(welch) * std::sqrt(variance) : 0,
               std::hypot(shared_x.correlated_j - shared_y.correlated_j,
                          std::hypot(x.correlated_j - shared_x.correlated_j, y.correlated_j - shared_y.correlated_j),
                          same_devices ? 0 : std::hypot(a.tolerance, b.tolerance)),
               y.below_j + x.above_j - cancelled, y.above_j + x.below_j - cancelled});
  comparison.of_a = a.energy;
  comparison.of_b = b.energy;
  comparison.ratio = b.energy.joules / a.energy.joules;
  comparison.low = comparison.ratio * std::exp(-reach.below_j);
  comparison.high = comparison.ratio * std::exp(reach.above_j);
  comparison.verdict = comparison.low > 1 ? Change::kMore : comparison.high < 1 ? Change::kLess : Change::kCannotTell;
}

bool has_levelled_off(const Samples& temperatures, Interval warm_up) {
  constexpr double kMostRiseC = 0.6;
  // The longer it has been rising, the slower the device, and the longer it must be watched.
  const double half_s = std::clamp(warm_up.length() / 4, 2.0, 15.0);
  std::vector<double> earlier;
  std::vector<double> later;
  for (const Sample& sample : temperatures) {
    const double age = warm_up.end - sample.time;
    if (warm_up.contains(sample.time) && age <= 2 * half_s) (age > half_s ? earlier : later).push_back(sample.value);
  }
  if (earlier.size() < 2 || later.size() < 2) return false;
  // Bursty work makes the temperature swing, which shows as falls and is no trend.
  double fall = 0;
  for (const std::vector<double>* half : {&earlier, &later}) {
    for (std::size_t i = 1; i < half->size(); ++i) fall = std::max(fall, (*half)[i - 1] - (*half)[i]);
  }
  return mean(later) - mean(earlier) <= kMostRiseC + fall / std::sqrt(static_cast<double>(later.size()));
}

}  // namespace truewatt

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/data/series.hpp"
#include "core/results/energy.hpp"

namespace truewatt {

/// A counter that is read only now and then. Its rise between two of its updates is exact; what lies between those
/// and the ends of the window, and what it missed while restarting, has to come from the device's power readings.
class SparseCounter {
 public:
  /// Nothing if the counter has no two updates around the window.
  static std::optional<SparseCounter> over(const Series& counter, Interval window, double expected_period_s,
                                           const std::vector<Interval>& breaks);

  /// The stretches whose energy `energy` needs.
  [[nodiscard]] const std::vector<Interval>& needed() const { return needed_; }
  [[nodiscard]] Energy energy(std::span<const Energy> of_needed) const;
  /// What the counter would have missed, if each read cost it this much time.
  [[nodiscard]] double lost_j(std::span<const Energy> of_needed, double lost_per_read_s) const;
  [[nodiscard]] double period_s() const { return period_s_; }

 private:
  void need(double from, double to);
  void need_power_near(Interval bracket);

  struct Term {
    double sign;          // of the stretch's energy in the sum, or 0
    double timing_share;  // the share of its energy that is an error of timing
  };
  std::vector<Interval> needed_;
  std::vector<Term> terms_;
  double rise_j_ = 0;
  double raw_j_ = 0;
  double unread_end_s_ = 0;
  double period_s_ = 0;
  Interval window_;
  int reads_inside_ = 0;
  int reads_outside_ = 0;
};

}  // namespace truewatt

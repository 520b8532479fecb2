#pragma once

#include <cmath>
#include <cstddef>
#include <utility>

namespace truewatt {

/// The pace of a log that is polled minutes apart, with a row or a quick burst of rows per poll.
class PollRhythm {
 public:
  static constexpr double kShortestStepS = 290;

  /// The time from one row to the next.
  void note(double step_s) {
    constexpr double kLongestPollS = 60;
    if (step_s < kShortestStepS) {
      ++rows_;
      poll_s_ += step_s;
      if (poll_s_ > kLongestPollS) last_step_s_ = period_s_ = 0;  // a quick log that had a pause
      return;
    }
    period_s_ = agrees(step_s, last_step_s_) ? step_s : 0;
    last_step_s_ = step_s;
    rows_before_ = std::exchange(rows_, 1);
    poll_s_ = 0;
  }

  /// Between the last two polls; 0 if the log is not slow.
  [[nodiscard]] double last_step_s() const { return last_step_s_; }
  /// The same, if the step before it was as long.
  [[nodiscard]] double period_s() const { return period_s_; }
  /// Whether the present poll has all its rows, so that the next row starts another.
  [[nodiscard]] bool poll_is_due() const { return last_step_s_ > 0 && rows_ == rows_before_; }
  [[nodiscard]] static bool agrees(double a_s, double b_s) { return std::abs(a_s - b_s) <= 5 + b_s / 20; }

 private:
  double last_step_s_ = 0;
  double period_s_ = 0;
  double poll_s_ = 0;
  std::size_t rows_ = 0;
  std::size_t rows_before_ = 0;
};

}  // namespace truewatt

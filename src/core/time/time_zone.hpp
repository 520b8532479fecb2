#pragma once

#include <string_view>
#include <vector>

namespace truewatt {

/// How far a clock is ahead of UTC, through its changes. By default it is UTC.
class TimeZone {
 public:
  TimeZone() = default;
  explicit TimeZone(double offset_s) : first_offset_s_(offset_s) {}
  /// "UTC", "+02:00", "local" or a name such as "Europe/Berlin". Throws a UsageError.
  static TimeZone named(std::string_view name);

  /// Changes must be added in time order.
  void change_at(double utc_s, double offset_s) { changes_.push_back({utc_s, offset_s}); }
  [[nodiscard]] double offset_at(double utc_s) const;
  /// Of the two moments that a repeated hour can mean, the one nearer to `near_utc_s`.
  [[nodiscard]] double to_utc(double local_s, double near_utc_s) const;

 private:
  struct Change {
    double utc_s;
    double offset_s;
  };
  double first_offset_s_ = 0;
  std::vector<Change> changes_;
};

}  // namespace truewatt

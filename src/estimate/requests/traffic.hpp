#pragma once

#include <array>
#include <vector>

#include "estimate/requests/schedule.hpp"

namespace truewatt {

/// What one request pays for, with a price for each: seconds of idle power, and then its model's `Cost`s.
struct Charge {
  const Request* request = nullptr;
  std::size_t schedule = 0;
  bool has_hidden_cache = false;
  double idle_s = 0;
  std::array<double, kCosts> amounts{};
};

/// All requests of a server. Its terms are idle power, and then the `Cost`s of each schedule.
class Traffic {
 public:
  /// Rarer models share one schedule, and so their prices.
  static constexpr std::size_t kMostSchedules = 8;
  static constexpr std::size_t kIdle = 0;
  static constexpr int kOtherModels = -1;

  explicit Traffic(const Requests& requests);

  [[nodiscard]] static std::size_t term_of(std::size_t schedule, Cost cost) {
    return 1 + kCosts * schedule + static_cast<std::size_t>(cost);
  }
  [[nodiscard]] std::size_t terms() const { return 1 + kCosts * schedules.size(); }
  /// A term's amount per second, at least over `range`.
  [[nodiscard]] PowerCurve rate(std::size_t term, Interval range) const;
  /// Over the time with a request in flight.
  [[nodiscard]] double total(std::size_t term) const;
  /// 1 while a request is in flight, and else 0.
  [[nodiscard]] PowerCurve in_flight(Interval range) const;

  /// Each request pays for its own work, and for an equal share of the passes that it is in and of their idle power.
  /// All amounts are weighted by `gain` at their time.
  [[nodiscard]] std::vector<Charge> charges(const PowerCurve& gain) const;

  std::vector<Schedule> schedules;
  std::vector<int> models;     ///< of each schedule
  std::vector<Interval> busy;  ///< with a request in flight, in order
};

}  // namespace truewatt

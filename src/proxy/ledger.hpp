#pragma once

#include <map>
#include <mutex>
#include <string>

#include "core/results/result.hpp"

namespace truewatt {

/// The proxy's counters for Prometheus. Any thread may call it.
class Ledger {
 public:
  /// Pairs of tenant and model beyond so many share one series.
  static constexpr std::size_t kMostSeries = 1000;
  enum class Mishap { kFailedRequest, kUnreadConnection, kUnmeasuredSecond };

  explicit Ledger(bool simulated) : simulated_(simulated) {}
  void count(const NamedRequest& finished);
  void count(Mishap mishap, double amount = 1);
  /// Of the time that follows the last one's.
  void add(const Result& result, const Bill& bill);
  [[nodiscard]] std::string page() const;

 private:
  struct Counters {
    double requests = 0;
    double estimated = 0;
    TokenCounts tokens;
    double joules = 0;
  };
  Counters& counters_of(const std::string& tenant, const std::string& model);

  bool simulated_;
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Counters> series_;
  std::map<std::string, double> joules_of_device_;
  double outside_j_ = 0;
  double billed_s_ = 0;
  std::array<double, 3> mishaps_{};
};

}  // namespace truewatt

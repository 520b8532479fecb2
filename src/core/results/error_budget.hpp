#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace truewatt {

/// docs/method.md says how each is worked out.
enum class ErrorSource {
  kPosterior,
  kReadingAge,
  kCounterTiming,
  kTrialSpread,
  kRequestLength,
  kDelay,
  kWidth,
  kNonlinearity,
  kPauses,
  kHostMarks,
  kStuck,
  kStated,
  kShortWindow,
  kRescaled,
  kPrices,
  kSharing,
  kTokenCount,
  kEdgeLag,
  kAlternativeModel,
  kCounterReadLoss,
  kChannelsDisagree,
  kAliasing,
  kCounterStall,
  kStrictRhythm,
  kBriefCommand,
  kUnseenStart,
  kTimeAxis,
  kUnreadTime,
  kOtherUsers,
};

/// How the terms of a source add up, over sources, devices and stretches of time.
enum class ErrorRule {
  kQuadrature,  ///< random
  kLinear,      ///< of unknown sign, and the same wherever it occurs
  kBound,       ///< another account of the readings, which the interval must reach
};

/// What an error is common to. Only those of a sensor's model cancel between two runs on one device.
enum class ErrorScope { kIndependent, kRun, kModel };

struct ErrorSourceInfo {
  std::string_view name;  ///< in JSON
  ErrorRule rule;
  ErrorScope scope;
  std::string_view meaning;
  std::string_view remedy;
};

const ErrorSourceInfo& info_of(ErrorSource source);
std::optional<ErrorSource> error_source_named(std::string_view name);

/// The terms of a budget, added up by their rules.
struct ErrorSums {
  double independent_j = 0;
  double correlated_j = 0;
  double below_j = 0;
  double above_j = 0;

  ErrorSums& operator+=(const ErrorSums& other);
  [[nodiscard]] ErrorSums scaled(double factor) const;
};

/// How far a 95% interval reaches from its estimate.
struct Reach {
  double below_j = 0;
  double above_j = 0;

  [[nodiscard]] double longer_j() const { return below_j > above_j ? below_j : above_j; }
};

/// Every interval is made here: sqrt(independent^2 + correlated^2) on each side, and beyond that the side's bounds.
Reach combine(const ErrorSums& sums);

/// The uncertainty of an energy by source, in joules at 95%.
class ErrorBudget {
 public:
  struct Term {
    ErrorSource source;
    Reach reach;
  };

  ErrorBudget() = default;
  /// With no account of the sources, which saves memory where there are millions.
  explicit ErrorBudget(const ErrorSums& sums) : sums_(sums) {}
  /// From what `sums` and `terms` gave, so that it is the same to the last bit.
  ErrorBudget(const ErrorSums& sums, std::vector<Term> terms) : sums_(sums), terms_(std::move(terms)) {}

  void add(ErrorSource source, Reach reach);
  void add(ErrorSource source, double half_width_j) { add(source, {half_width_j, half_width_j}); }
  /// For a source that would move the estimate by this much, in this direction only.
  void add_shift(ErrorSource source, double shift_j);
  /// Adds what it takes for the sum of the source's rule to reach this far.
  void raise_to(ErrorSource source, Reach reach);

  ErrorBudget& operator+=(const ErrorBudget& other);
  [[nodiscard]] ErrorBudget scaled(double factor) const;

  [[nodiscard]] bool has_sources() const { return !terms_.empty() || combine(sums_).longer_j() == 0; }
  /// In the order of their sources. None is zero.
  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] const ErrorSums& sums() const { return sums_; }
  [[nodiscard]] ErrorSums sums_of(ErrorScope scope) const;
  [[nodiscard]] ErrorSums sums_without(ErrorSource source) const;
  /// The source without which the interval would be narrowest.
  [[nodiscard]] std::optional<ErrorSource> largest() const;

 private:
  void merge(const Term& term);

  ErrorSums sums_;
  std::vector<Term> terms_;
};

}  // namespace truewatt

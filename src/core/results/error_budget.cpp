#include "core/results/error_budget.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace truewatt {
namespace {

// In the order of ErrorSource.
constexpr auto kErrorSources = std::to_array<ErrorSourceInfo>({
    {"posterior", ErrorRule::kQuadrature, ErrorScope::kIndependent, "noise, and power that the readings do not show",
     "measure for longer, repeat the work with random pauses, or log an energy counter"},
    {"reading_age", ErrorRule::kQuadrature, ErrorScope::kIndependent, "the unknown age of the first and last readings",
     "measure for longer, or read the device directly"},
    {"counter_timing", ErrorRule::kQuadrature, ErrorScope::kIndependent, "when the counter last updated",
     "measure for longer"},
    {"trial_spread", ErrorRule::kQuadrature, ErrorScope::kIndependent, "how much trials differ", "run more trials"},
    {"request_length", ErrorRule::kQuadrature, ErrorScope::kIndependent, "how much requests differ in length",
     "send more requests"},
    {"delay", ErrorRule::kLinear, ErrorScope::kModel, "the sensor's delay",
     "run truewatt characterize, or mark more edges of the work"},
    {"width", ErrorRule::kLinear, ErrorScope::kModel, "how long the sensor averages",
     "run truewatt characterize, or mark more edges of the work"},
    {"nonlinearity", ErrorRule::kLinear, ErrorScope::kModel, "no sensor is exactly linear",
     "measure with an external meter"},
    {"pauses", ErrorRule::kLinear, ErrorScope::kModel, "power during the pauses of a trial",
     "give a longer --trial-time"},
    {"host_marks", ErrorRule::kLinear, ErrorScope::kRun, "marks made on the host",
     "use the _synced marks, or time the kernels with --kernels"},
    {"stuck", ErrorRule::kLinear, ErrorScope::kRun, "a sensor that looks stuck",
     "reload the driver, or choose another column"},
    {"stated", ErrorRule::kLinear, ErrorScope::kRun, "what the source says of its own error",
     "analyze what the file was exported from"},
    {"short_window", ErrorRule::kLinear, ErrorScope::kRun, "a window shorter than two readings", "measure for longer"},
    {"rescaled", ErrorRule::kLinear, ErrorScope::kRun, "parts scaled to another channel's total",
     "run truewatt characterize with --trust"},
    {"prices", ErrorRule::kLinear, ErrorScope::kRun, "other prices that the readings allow",
     "record for longer, with requests of unlike lengths and a few seconds without any"},
    {"sharing", ErrorRule::kLinear, ErrorScope::kRun, "which requests were in which pass over the model",
     "give the time of each first token"},
    {"token_count", ErrorRule::kLinear, ErrorScope::kRun, "tokens that the server did not count, or counted late",
     "let clients ask for usage figures, or record for longer"},
    {"edge_lag", ErrorRule::kBound, ErrorScope::kModel, "power that follows its marks late", "make the regions longer"},
    {"alternative_model", ErrorRule::kBound, ErrorScope::kModel, "other sensor models that the readings allow",
     "name the device with --sensor-model, or run truewatt characterize"},
    {"counter_read_loss", ErrorRule::kBound, ErrorScope::kModel, "energy that the counter may lose when it is read",
     "run truewatt characterize, which tests for that"},
    {"channels_disagree", ErrorRule::kBound, ErrorScope::kModel, "channels of one device that disagree",
     "check their units, or choose one with --column"},
    {"aliasing", ErrorRule::kBound, ErrorScope::kRun, "a load that may beat against the sensor",
     "give the work's times with --regions, or add random pauses to it"},
    {"counter_stall", ErrorRule::kBound, ErrorScope::kRun, "a counter that stood still",
     "reload the driver, or choose a power column"},
    {"strict_rhythm", ErrorRule::kBound, ErrorScope::kRun, "a strict rhythm under a long average",
     "add random pauses to the work, or log a reading that averages less"},
    {"brief_command", ErrorRule::kBound, ErrorScope::kRun, "a command too brief to show",
     "repeat it in a loop, or use truewatt bench"},
    {"unseen_start", ErrorRule::kBound, ErrorScope::kRun, "a start that fell between readings", "measure for longer"},
    {"time_axis", ErrorRule::kBound, ErrorScope::kRun, "coarse times in the log",
     "log times with fractions of a second"},
    {"unread_time", ErrorRule::kBound, ErrorScope::kRun, "time in which a device was not read",
     "check whether the device or its logger failed"},
    {"other_users", ErrorRule::kBound, ErrorScope::kRun, "how a shared device's power was split among its users",
     "measure on a device of your own"},
});
static_assert(kErrorSources.size() == static_cast<std::size_t>(ErrorSource::kOtherUsers) + 1);

double in_quadrature(double a, double b) { return std::sqrt(a * a + b * b); }

ErrorSums sums_of_term(const ErrorBudget::Term& term) {
  switch (info_of(term.source).rule) {
    case ErrorRule::kQuadrature:
      return {.independent_j = term.reach.above_j};
    case ErrorRule::kLinear:
      return {.correlated_j = term.reach.above_j};
    case ErrorRule::kBound:
      break;
  }
  return {.below_j = term.reach.below_j, .above_j = term.reach.above_j};
}

Reach scaled_reach(Reach reach, double factor) {
  return factor < 0 ? Reach{-factor * reach.above_j, -factor * reach.below_j}
                    : Reach{factor * reach.below_j, factor * reach.above_j};
}

}  // namespace

const ErrorSourceInfo& info_of(ErrorSource source) { return kErrorSources.at(static_cast<std::size_t>(source)); }

std::optional<ErrorSource> error_source_named(std::string_view name) {
  const auto* found = std::ranges::find(kErrorSources, name, &ErrorSourceInfo::name);
  return found == kErrorSources.end() ? std::nullopt
                                      : std::optional(static_cast<ErrorSource>(found - kErrorSources.begin()));
}

ErrorSums& ErrorSums::operator+=(const ErrorSums& other) {
  return *this = {in_quadrature(independent_j, other.independent_j), correlated_j + other.correlated_j,
                  below_j + other.below_j, above_j + other.above_j};
}

ErrorSums ErrorSums::scaled(double factor) const {
  const Reach bounds = scaled_reach({below_j, above_j}, factor);
  return {independent_j * std::abs(factor), correlated_j * std::abs(factor), bounds.below_j, bounds.above_j};
}

Reach combine(const ErrorSums& sums) {
  const double half_width_j = in_quadrature(sums.independent_j, sums.correlated_j);
  return {half_width_j + sums.below_j, half_width_j + sums.above_j};
}

void ErrorBudget::merge(const Term& term) {
  const auto known = std::ranges::lower_bound(terms_, term.source, {}, &Term::source);
  if (known == terms_.end() || known->source != term.source) {
    terms_.insert(known, term);
  } else if (info_of(term.source).rule == ErrorRule::kQuadrature) {
    known->reach.below_j = known->reach.above_j = in_quadrature(known->reach.above_j, term.reach.above_j);
  } else {
    known->reach = {known->reach.below_j + term.reach.below_j, known->reach.above_j + term.reach.above_j};
  }
}

void ErrorBudget::add(ErrorSource source, Reach reach) {
  if (reach.below_j == 0 && reach.above_j == 0) return;
  if (has_sources()) merge({source, reach});
  sums_ += sums_of_term({source, reach});
}

void ErrorBudget::add_shift(ErrorSource source, double shift_j) {
  add(source, {std::max(-shift_j, 0.0), std::max(shift_j, 0.0)});
}

void ErrorBudget::raise_to(ErrorSource source, Reach reach) {
  switch (info_of(source).rule) {
    case ErrorRule::kQuadrature:
      return add(source,
                 std::sqrt(std::max(reach.above_j * reach.above_j - sums_.independent_j * sums_.independent_j, 0.0)));
    case ErrorRule::kLinear:
      return add(source, std::max(reach.above_j - sums_.correlated_j, 0.0));
    case ErrorRule::kBound:
      return add(source, {std::max(reach.below_j - sums_.below_j, 0.0), std::max(reach.above_j - sums_.above_j, 0.0)});
  }
}

ErrorBudget& ErrorBudget::operator+=(const ErrorBudget& other) {
  if (has_sources() && other.has_sources()) {
    for (const Term& term : other.terms_) merge(term);
  } else {
    terms_ = {};
  }
  sums_ += other.sums_;
  return *this;
}

ErrorBudget ErrorBudget::scaled(double factor) const {
  ErrorBudget budget(sums_.scaled(factor));
  if (factor != 0) budget.terms_ = terms_;
  for (Term& term : budget.terms_) term.reach = scaled_reach(term.reach, factor);
  return budget;
}

ErrorSums ErrorBudget::sums_of(ErrorScope scope) const {
  ErrorSums sums;
  for (const Term& term : terms_) {
    if (info_of(term.source).scope == scope) sums += sums_of_term(term);
  }
  return sums;
}

ErrorSums ErrorBudget::sums_without(ErrorSource source) const {
  ErrorSums sums;
  for (const Term& term : terms_) {
    if (term.source != source) sums += sums_of_term(term);
  }
  return sums;
}

std::optional<ErrorSource> ErrorBudget::largest() const {
  if (terms_.empty()) return std::nullopt;
  const auto width_without = [&](const Term& term) {
    const Reach rest = combine(sums_without(term.source));
    return rest.below_j + rest.above_j;
  };
  return std::ranges::min(terms_, {}, width_without).source;
}

}  // namespace truewatt

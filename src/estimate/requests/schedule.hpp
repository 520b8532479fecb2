#pragma once

#include <array>
#include <vector>

#include "core/data/power_curve.hpp"
#include "estimate/requests/prefill.hpp"

namespace truewatt {

/// What a model's energy is in proportion to. All but the first are a request's own.
enum class Cost { kPass, kPrefilled, kAttended, kCached, kDecoded, kContext };
constexpr std::size_t kCosts = 6;

/// All that a request does of one of its own kinds.
double amount_of(Cost cost, const TokenCounts& tokens);

/// What one model did when, worked out from the times and lengths of its requests.
///
/// Time is cut into segments wherever a prefill or a decoding starts or ends. Outside prefills, a pass takes
///
///   c0 + c1 requests + c2 context
///
/// which is fitted so that each request sees a pass per token. What is left over is spread over its segments.
class Schedule {
 public:
  explicit Schedule(std::vector<const Request*> requests);

  [[nodiscard]] const std::vector<Placement>& placements() const { return placements_; }
  [[nodiscard]] bool stalls() const { return stalls_; }
  [[nodiscard]] bool has_hidden_cache() const { return has_hidden_cache_; }
  /// The share of the passes during its decoding that a placement took part in.
  [[nodiscard]] double presence(std::size_t placement) const { return std::min(presence_[placement], 1.0); }
  /// The amount per second, at least over `range`. With `gain`, each segment's is multiplied by the mean of that.
  [[nodiscard]] PowerCurve rate(Cost cost, Interval range, const PowerCurve* gain = nullptr) const;
  [[nodiscard]] double total(Cost cost) const;

 private:
  using Values = std::vector<double>;
  struct Segments {
    int first = 0;
    int end = 0;
  };
  struct Pacing {
    Values in_prefill;  // passes, per segment
    Values decoding;    // those that the requests in their decoding take part in
    double loss = 0;
  };

  [[nodiscard]] double length(std::size_t segment) const { return edges_[segment + 1] - edges_[segment]; }
  /// For each segment, the sum of `value` over the placements whose `part` holds it.
  [[nodiscard]] Values pile(const std::vector<Segments>& part, const auto& value) const;
  /// For each placement, the sum over the segments of its decoding.
  [[nodiscard]] Values gather(const auto& value) const;
  [[nodiscard]] Values context(const Values& weights) const;
  [[nodiscard]] Values passes_of_prefills(double most_tokens) const;
  [[nodiscard]] Pacing pace(double most_tokens, const std::array<Values, 2>& load) const;
  void balance(Values& decoding);

  std::vector<Placement> placements_;
  bool stalls_;
  bool has_hidden_cache_;
  Values edges_;
  std::vector<Segments> prefills_;
  std::vector<Segments> decodes_;
  Values presence_;
  std::array<Values, kCosts> amounts_;
};

}  // namespace truewatt

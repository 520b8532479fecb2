#pragma once

#include <optional>
#include <vector>

#include "core/sensor/sensor_model.hpp"

namespace truewatt {

/// The ways from a channel's readings to its energy.
enum class Method { kFit, kRunningSum, kLongSum, kSparseCounter, kStated };
template <>
struct Names<Method> {
  static constexpr std::array<std::string_view, 5> kAll{"fit", "running_sum", "long_sum", "sparse_counter", "stated"};
};

/// Why the model that makes the estimate was chosen.
enum class ModelBasis {
  kPrior,      ///< the readings could not tell the candidates apart
  kRanked,     ///< it fits a step or two best, as it is
  kRefined,    ///< it fits many marked edges best
  kQueue,      ///< the same, with the time from a mark to its work in its delay
  kOverruled,  ///< it fits far better than the expected one
};
template <>
struct Names<ModelBasis> {
  static constexpr std::array<std::string_view, 5> kAll{"prior", "ranked", "refined", "queue", "overruled"};
};

enum class ModelFate { kChosen, kPlausible, kRuledOut, kTooSlow };
template <>
struct Names<ModelFate> {
  static constexpr std::array<std::string_view, 4> kAll{"chosen", "plausible", "ruled_out", "too_slow"};
};

struct TriedModel {
  SensorModel model;
  ModelFate fate = ModelFate::kRuledOut;
  std::optional<double> neg_log_posterior;  ///< lower is better; nothing if it was not scored
};

/// Standard deviations while the device is busy, in the symbols of docs/method.md.
struct NoiseSummary {
  double white_w = 0;  ///< w, as a mean over one reading
  double fast_w = 0;   ///< u
  double fast_time_s = 0;
  double slow_w = 0;       ///< d
  double measurement = 0;  ///< sigma, in watts or for a counter in joules
};

/// What the estimator did with one channel.
struct FitSummary {
  Method method = Method::kRunningSum;  ///< kFit if any block was fitted
  std::size_t readings = 0;
  std::optional<NoiseSummary> noise;  ///< of the last block that was fitted
  ModelBasis basis = ModelBasis::kPrior;
  std::vector<TriedModel> models;
};

}  // namespace truewatt

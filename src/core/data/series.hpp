#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/time/interval.hpp"

namespace truewatt {

/// One poll of a channel: watts, joules, or the unit of a status quantity.
struct Sample {
  double time = 0;
  double value = 0;
};
using Samples = std::vector<Sample>;

/// One poll of a live source, as it is stored.
struct RawSample {
  static constexpr std::int64_t kFailed = std::numeric_limits<std::int64_t>::min();
  int channel = 0;
  std::int64_t read_ns = 0;
  std::int64_t count = kFailed;  ///< in units of the channel's scale
  std::int64_t age_ns = 0;       ///< how long before the read it was measured, where the source says
};

/// The samples of one channel in time order, read a stretch at a time so that their number does not bound memory.
class Series {
 public:
  virtual ~Series() = default;
  [[nodiscard]] virtual std::size_t size() const = 0;
  /// From the first sample to the last.
  [[nodiscard]] virtual Interval span() const = 0;
  /// The samples in `range`, and the nearest one beyond each end. Safe to call from several threads.
  [[nodiscard]] virtual Samples read(Interval range) const = 0;

  /// Calls `visit` for every sample in `range`, in order.
  void scan(Interval range, const std::function<void(const Sample&)>& visit) const;
};

/// What `Series::read` returns, given all samples that could belong to it.
std::span<const Sample> samples_around(std::span<const Sample> samples, Interval range);

/// Views that copy nothing: the samples this much later, and those of two series that do not overlap.
std::shared_ptr<const Series> moved(std::shared_ptr<const Series> series, double by_s);
std::shared_ptr<const Series> chained(std::shared_ptr<const Series> a, std::shared_ptr<const Series> b);

class MemorySeries final : public Series {
 public:
  explicit MemorySeries(Samples samples) : samples_(std::move(samples)) {}
  [[nodiscard]] std::size_t size() const override { return samples_.size(); }
  [[nodiscard]] Interval span() const override;
  [[nodiscard]] Samples read(Interval range) const override;

 private:
  Samples samples_;
};

}  // namespace truewatt

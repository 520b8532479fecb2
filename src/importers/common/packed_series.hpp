#pragma once

#include <cstdint>
#include <vector>
#include "core/data/series.hpp"

namespace truewatt {

/// Samples in memory, in half the room where their digits allow it without loss.
class PackedSeries final : public Series {
 public:
  PackedSeries() = default;
  explicit PackedSeries(const Samples& samples) {
    for (const Sample& sample : samples) append(sample);
  }

  /// Times must not go back.
  [[gnu::always_inline]] void append(Sample sample) {
    if (filled_ == open_.size()) [[unlikely]]
      make_room();
    open_[filled_++] = sample;
  }
  [[nodiscard]] std::size_t size() const override { return kBlock * blocks_.size() + filled_; }
  [[nodiscard]] Interval span() const override;
  [[nodiscard]] Samples read(Interval range) const override;

 private:
  static constexpr std::size_t kBlock = 512;
  struct Narrow {
    std::int32_t microseconds;
    std::int32_t thousandths;
  };
  struct Block {
    Sample first;
    std::vector<Narrow> narrow;  ///< relative to `first`
    Samples wide;                ///< if that will not do
  };
  void make_room();
  void seal();

  std::vector<Block> blocks_;
  Samples open_;
  std::size_t filled_ = 0;  // of `open_`; 0 only if all is empty
};

}  // namespace truewatt

#include "importers/common/packed_series.hpp"
#include <algorithm>
#include <cmath>

namespace truewatt {

void PackedSeries::seal() {
  constexpr double kMost = 2e9;
  Block& block = blocks_.emplace_back(Block{open_.front(), std::vector<Narrow>(kBlock)});
  const double base = std::round(block.first.value * 1e3);
  bool fits = true;
  for (std::size_t i = 0; i < kBlock && fits; ++i) {
    const double time = (open_[i].time - block.first.time) * 1e6;
    const double value = open_[i].value * 1e3 - base;
    fits = time < kMost && std::abs(value) < kMost;
    if (!fits) break;
    const auto nearest = [](double x) {
      return static_cast<std::int32_t>(x + std::copysign(0.5, x));
    };  // quicker than lround
    const Narrow narrow{nearest(time), nearest(value)};
    // Times since 1970 are good to a quarter of a microsecond only.
    fits = std::abs(narrow.microseconds - time) < 0.3 && std::abs(narrow.thousandths - value) < 1e-6;
    block.narrow[i] = narrow;
  }
  if (!fits) block = {block.first, {}, open_};
  open_.clear();
}

Interval PackedSeries::span() const {
  if (open_.empty()) return {};
  return {blocks_.empty() ? open_.front().time : blocks_.front().first.time, open_.back().time};
}

Samples PackedSeries::read(Interval range) const {
  const auto starts_at = [](const Block& block) { return block.first.time; };
  auto block = std::ranges::lower_bound(blocks_, range.start, {}, starts_at);
  if (block != blocks_.begin()) --block;
  const auto beyond = std::max(block, std::ranges::upper_bound(blocks_, range.end, {}, starts_at));
  Samples all;
  all.reserve(kBlock * static_cast<std::size_t>(beyond - block + 1));
  for (const auto first = block; block != beyond; ++block) {
    all.insert(all.end(), block->wide.begin(), block->wide.end());
    const double base = std::round(block->first.value * 1e3);
    const double start = block->first.time;
    const std::size_t at = all.size();
    all.resize(at + block->narrow.size());
    std::ranges::transform(block->narrow, all.begin() + static_cast<std::ptrdiff_t>(at), [&](Narrow one) {
      return Sample{start + one.microseconds * 1e-6, (base + one.thousandths) / 1e3};
    });
    // Now there is little to move.
    if (block == first) all.erase(all.begin(), all.begin() + (samples_around(all, range).data() - all.data()));
  }
  if (beyond != blocks_.end()) {
    all.push_back(beyond->first);
  } else {
    all.insert(all.end(), open_.begin(), open_.end());
  }
  const auto wanted = samples_around(all, range);
  const std::ptrdiff_t skipped = wanted.data() - all.data();
  all.resize(static_cast<std::size_t>(skipped) + wanted.size());
  all.erase(all.begin(), all.begin() + skipped);
  return all;
}

}  // namespace truewatt

#include "importers/common/packed_series.hpp"
#include <algorithm>
#include <bit>
#include <cmath>

namespace truewatt {

void PackedSeries::make_room() { filled_ == kBlock ? seal() : open_.resize(std::max<std::size_t>(2 * filled_, 1)); }

void PackedSeries::seal() {
  constexpr double kMost = 2e9;
  // Adding this rounds a number and leaves it in the low bits, in a way that compilers vectorise.
  constexpr double kRounder = 0x1.8p52;
  Block& block = blocks_.emplace_back(Block{open_.front(), std::vector<Narrow>(kBlock)});
  const double start = block.first.time;
  const double base = std::round(block.first.value * 1e3);
  const Sample* const wide = open_.data();
  Narrow* const narrow = block.narrow.data();
  std::uint64_t misfits = 0;
  for (std::size_t i = 0; i < kBlock; ++i) {
    const double time = (wide[i].time - start) * 1e6;
    const double value = wide[i].value * 1e3 - base;
    const auto low_bits = [](double x) { return static_cast<std::int32_t>(std::bit_cast<std::int64_t>(x + kRounder)); };
    const auto error = [](double x) { return std::abs(x + kRounder - kRounder - x); };
    const auto sign_of = [](double x) { return std::bit_cast<std::uint64_t>(x); };
    narrow[i] = {low_bits(time), low_bits(value)};
    // Times since 1970 are good to a quarter of a microsecond only.
    misfits |= sign_of(kMost - std::abs(time)) | sign_of(kMost - std::abs(value)) | sign_of(0.3 - error(time)) |
               sign_of(1e-6 - error(value));
  }
  if ((misfits >> 63U) != 0) block = {block.first, {}, open_};
  filled_ = 0;
}

Interval PackedSeries::span() const {
  if (filled_ == 0) return {};
  return {blocks_.empty() ? open_.front().time : blocks_.front().first.time, open_[filled_ - 1].time};
}

Samples PackedSeries::read(Interval range) const {
  constexpr std::size_t kPerCacheLine = 8;
  const auto starts_at = [](const Block& block) { return block.first.time; };
  auto block = std::ranges::lower_bound(blocks_, range.start, {}, starts_at);
  if (block != blocks_.begin()) --block;
  const auto beyond = std::max(block, std::ranges::upper_bound(blocks_, range.end, {}, starts_at));
  Samples all;
  all.reserve(kBlock * static_cast<std::size_t>(beyond - block + 1));
  for (const auto first = block; block != beyond; ++block) {
    all.insert(all.end(), block->wide.begin(), block->wide.end());
    all.resize(all.size() + block->narrow.size());
    Sample* const wide = all.data() + all.size() - block->narrow.size();
    const Narrow* const narrow = block->narrow.data();
    // Each block is an allocation of its own, which the processor cannot foresee.
    const Narrow* const next = block + 1 != beyond && block[1].wide.empty() ? block[1].narrow.data() : narrow;
    const double base = std::round(block->first.value * 1e3);
    const double start = block->first.time;
    for (std::size_t line = 0; line < block->narrow.size(); line += kPerCacheLine) {
      __builtin_prefetch(next + line);
      for (std::size_t i = line; i < line + kPerCacheLine; ++i)
        wide[i] = {start + narrow[i].microseconds * 1e-6, (base + narrow[i].thousandths) / 1e3};
    }
    // Now there is little to move.
    if (block == first) all.erase(all.begin(), all.begin() + (samples_around(all, range).data() - all.data()));
  }
  if (beyond != blocks_.end()) {
    all.push_back(beyond->first);
  } else {
    all.insert(all.end(), open_.data(), open_.data() + filled_);
  }
  const auto wanted = samples_around(all, range);
  const std::ptrdiff_t skipped = wanted.data() - all.data();
  all.resize(static_cast<std::size_t>(skipped) + wanted.size());
  all.erase(all.begin(), all.begin() + skipped);
  return all;
}

}  // namespace truewatt

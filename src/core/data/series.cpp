#include "core/data/series.hpp"

#include <algorithm>
#include <cmath>

namespace truewatt {

void Series::scan(Interval range, const std::function<void(const Sample&)>& visit) const {
  constexpr std::size_t kSamplesPerRead = 32768;
  if (size() == 0) return;
  const Interval all = span();
  if (range.end < all.start || range.start > all.end) return;
  range = range.within(all);
  const double step = all.length() * kSamplesPerRead / static_cast<double>(size());
  const auto parts = step > 0 ? std::max(1L, std::lround(std::ceil(range.length() / step))) : 1L;
  for (long part = 0; part < parts; ++part) {
    const bool last = part + 1 == parts;
    const double from = range.start + step * static_cast<double>(part);
    const double to = last ? range.end : range.start + step * static_cast<double>(part + 1);
    for (const Sample& sample : read({from, to})) {
      if (sample.time >= from && (sample.time < to || (last && sample.time == to))) visit(sample);
    }
  }
}

std::span<const Sample> samples_around(std::span<const Sample> samples, Interval range) {
  auto first = std::partition_point(samples.begin(), samples.end(), [&](auto& s) { return s.time < range.start; });
  auto last = std::partition_point(first, samples.end(), [&](auto& s) { return s.time <= range.end; });
  if (first != samples.begin()) --first;
  if (last != samples.end()) ++last;
  return {first, last};
}

Interval MemorySeries::span() const {
  return samples_.empty() ? Interval{} : Interval{samples_.front().time, samples_.back().time};
}

Samples MemorySeries::read(Interval range) const {
  const auto part = samples_around(samples_, range);
  return {part.begin(), part.end()};
}

}  // namespace truewatt

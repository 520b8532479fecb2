#include "core/data/series.hpp"

#include <algorithm>
#include <cmath>

namespace truewatt {
namespace {

class MovedSeries final : public Series {
 public:
  MovedSeries(std::shared_ptr<const Series> series, double by_s) : series_(std::move(series)), by_s_(by_s) {}
  [[nodiscard]] std::size_t size() const override { return series_->size(); }
  [[nodiscard]] Interval span() const override { return series_->span().moved(by_s_); }
  [[nodiscard]] Samples read(Interval range) const override {
    Samples samples = series_->read(range.moved(-by_s_));
    for (Sample& sample : samples) sample.time += by_s_;
    return samples;
  }

 private:
  std::shared_ptr<const Series> series_;
  double by_s_;
};

class ChainedSeries final : public Series {
 public:
  ChainedSeries(std::shared_ptr<const Series> first, std::shared_ptr<const Series> second)
      : first_(std::move(first)), second_(std::move(second)) {}
  [[nodiscard]] std::size_t size() const override { return first_->size() + second_->size(); }
  [[nodiscard]] Interval span() const override { return {first_->span().start, second_->span().end}; }
  [[nodiscard]] Samples read(Interval range) const override {
    Samples both = first_->read(range.within(first_->span()));
    std::ranges::copy(second_->read(range.within(second_->span())), std::back_inserter(both));
    const auto wanted = samples_around(both, range);
    return {wanted.begin(), wanted.end()};
  }

 private:
  std::shared_ptr<const Series> first_;
  std::shared_ptr<const Series> second_;
};

}  // namespace

std::shared_ptr<const Series> moved(std::shared_ptr<const Series> series, double by_s) {
  return !series || by_s == 0 ? series : std::make_shared<MovedSeries>(std::move(series), by_s);
}

std::shared_ptr<const Series> chained(std::shared_ptr<const Series> a, std::shared_ptr<const Series> b) {
  if (a->size() == 0 || b->size() == 0) return a->size() == 0 ? b : a;
  if (b->span().start < a->span().start) std::swap(a, b);
  return std::make_shared<ChainedSeries>(std::move(a), std::move(b));
}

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

#include "analysis/input/excerpt.hpp"

#include <set>

namespace truewatt {
namespace {

class ClippedSeries final : public Series {
 public:
  ClippedSeries(std::shared_ptr<const Series> whole, Interval range) : whole_(std::move(whole)) {
    whole_->scan(range, [&](const Sample& sample) { span_ = {size_++ == 0 ? sample.time : span_.start, sample.time}; });
  }
  [[nodiscard]] std::size_t size() const override { return size_; }
  [[nodiscard]] Interval span() const override { return span_; }
  [[nodiscard]] Samples read(Interval range) const override {
    Samples samples = whole_->read(range.within(span_));
    std::erase_if(samples, [&](const Sample& sample) { return size_ == 0 || !span_.contains(sample.time); });
    return samples;
  }

 private:
  std::shared_ptr<const Series> whole_;
  std::size_t size_ = 0;
  Interval span_;
};

/// Work is counted per name, so it is kept only for names that lie wholly within the part. What ran around the part
/// still shows in its readings, so that is kept as context, under other names.
Regions regions_within(const Regions& all, Interval part) {
  Regions kept{.hidden = all.hidden};
  std::set<int> also_outside;
  const auto keep = [&](Region region, Interval bounds, const std::string& prefix) {
    if (region.time.end < bounds.start || region.time.start > bounds.end) return;
    region.time = region.time.within(bounds);
    region.name = kept.names.intern(prefix + all.names[region.name]);
    kept.all.push_back(region);
  };
  for (const Region& region : all.all) {
    if (!part.contains(region.time.start) || !part.contains(region.time.end)) also_outside.insert(region.name);
    keep(region, part, "");
  }
  for (const auto& [name, work] : all.work) {
    if (!also_outside.contains(name)) kept.work[kept.names.find(all.names[name])] = work;
  }
  kept.first_context_name = kept.names.size();
  for (const Region& region : all.all) {
    keep(region, {part.start - kExcerptContextS, part.start},
         std::string("\0before", 7));  // no mark's name holds a NUL
    keep(region, {part.end, part.end + kExcerptContextS}, std::string("\0after", 6));
  }
  return kept;
}

}  // namespace

Measurement excerpt(Measurement recording, Interval part) {
  for (Track& track : recording.tracks)
    track.series = std::make_shared<ClippedSeries>(track.series, part.widened(kExcerptContextS));
  recording.regions = regions_within(recording.regions, part);
  recording.requests.reset();
  recording.command = {recording.command.value_or(CommandRun{}).arguments, part, 0, false};
  for (Device& device : recording.devices) device.labels.erase("true_energy_j");
  return recording;
}

}  // namespace truewatt

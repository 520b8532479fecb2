#include "estimate/model/timeline.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <set>
#include <unordered_map>
#include <utility>

namespace truewatt {
namespace {

constexpr int kNone = -1;

/// Spreads a name over 64 bits, so that a sum of these identifies a set of names.
std::uint64_t fingerprint(int name) {
  std::uint64_t bits = (static_cast<std::uint64_t>(name) + 1) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 29U)) * 0xBF58476D1CE4E5B9ULL;
  return bits ^ (bits >> 32U);
}

/// Walks once through the regions' starts and ends in time order.
class Flattener {
 public:
  Flattener(const std::vector<Region>& regions, std::span<const Owner> owners, int names, Interval total,
            Interval frame, bool is_command)
      : regions_(regions),
        owners_(owners),
        total_(total),
        frame_(frame),
        parent_(regions.size(), kNone),
        open_children_(regions.size(), 0),
        open_of_name_(names, 0),
        label_of_name_(names, kNone),
        flat_(names, true),
        has_kernels_(std::ranges::count(regions, Timing::kDevice, &Region::timing) > 0) {
    out_.labels = {{}, {kRootLabel, false}, {kRootLabel, is_command}, {kRootLabel, false}};
    out_.segments = {{-kForever, kBeforeLabel, 0}};
    for (const Owner& owner : owners) flat_[owner.name] = false;
  }

  Timeline run() && {
    std::vector<double> marks{frame_.start, frame_.end, total_.start, total_.end, kForever};
    std::ranges::sort(marks);
    std::size_t next_mark = 0;
    int next = 0;
    const int count = static_cast<int>(regions_.size());
    while (true) {
      now_ = std::min({marks[next_mark], next < count ? regions_[next].time.start : kForever,
                       ends_.empty() ? kForever : ends_.top().first});
      if (now_ == kForever) break;
      changed_ = now_ == frame_.start || now_ == frame_.end;
      while (marks[next_mark] == now_) ++next_mark;
      for (; !ends_.empty() && ends_.top().first == now_; ends_.pop()) close(-ends_.top().second);
      for (; next < count && regions_[next].time.start == now_; ++next) open(next);
      finish_moment();
    }
    number_self_queries();
    return std::move(out_);
  }

 private:
  /// Until now, self edges held their name in place of a query, and those of owners their query with a minus.
  void number_self_queries() {
    const int names = static_cast<int>(flat_.size());
    out_.queries = Timeline::inclusive_query(names);
    for (int name = 0; name < names; ++name)
      out_.self_queries.push_back(flat_[name] ? Timeline::inclusive_query(name) : out_.queries++);
    std::erase_if(out_.edges, [&](const Edge& edge) { return edge.shared && edge.query >= 0 && flat_[edge.query]; });
    for (Edge& edge : out_.edges)
      edge.query = edge.shared && edge.query >= 0 ? out_.self_queries[edge.query] : std::abs(edge.query);
  }

  /// A name's query runs while any region of it is open. An owner's has the share of each kernel that it launched.
  void count_as_open(const Region& region, int change) {
    const auto sign = static_cast<std::int8_t>(-change);
    if ((open_of_name_[region.name] += change) == (change > 0 ? 1 : 0))
      out_.edges.push_back({now_, Timeline::inclusive_query(region.name), sign});
    for (int at = region.owner; at != kNoOwner; at = owners_[at].outer)
      out_.edges.push_back({now_, -Timeline::inclusive_query(owners_[at].name), sign, true});
  }

  void open(int index) {
    const Region& region = regions_[index];
    const auto holds_it = [&](int other) { return regions_[other].time.end >= region.time.end; };
    const auto closest = std::find_if(containers_.rbegin(), containers_.rend(), holds_it);
    const int parent = closest == containers_.rend() ? kNone : *closest;
    ends_.emplace(region.time.end, -index);  // of equal ends, the child closes first
    if (label_of_name_[region.name] == kNone) {
      label_of_name_[region.name] = add_label(parent == kNone ? kRootLabel : label_of_name_[regions_[parent].name]);
    }
    count_as_open(region, +1);
    if (region.timing == Timing::kDevice) return set_kernel(index, true);

    // A region that ends sooner than this one can no longer be the closest container of anything.
    containers_.erase(closest.base(), containers_.end());
    containers_.push_back(index);
    parent_[index] = parent;
    if (parent != kNone) {
      flat_[regions_[parent].name] = false;
      if (open_children_[parent]++ == 0) set_childless(parent, false);
    }
    set_childless(index, true);
  }

  void close(int index) {
    const Region& region = regions_[index];
    region.timing == Timing::kDevice ? set_kernel(index, false) : set_childless(index, false);
    count_as_open(region, -1);
    const int parent = parent_[index];
    if (parent != kNone && --open_children_[parent] == 0) set_childless(parent, true);
  }

  /// While a kernel runs, the device's energy is its own, whatever the host is in meanwhile.
  void set_kernel(int index, bool runs) {
    if (runs && kernels_++ == 0) set_host_innermost(false);
    set_innermost(index, runs);
    if (!runs && --kernels_ == 0) set_host_innermost(true);
  }

  void set_host_innermost(bool is) {
    for (const int index : childless_) {
      flat_[regions_[index].name] = false;
      set_innermost(index, is);
    }
  }

  void set_childless(int index, bool is) {
    if (has_kernels_ && is) childless_.insert(index);
    if (has_kernels_ && !is) childless_.erase(index);
    if (kernels_ == 0) return set_innermost(index, is);
    flat_[regions_[index].name] = false;
  }

  void set_innermost(int index, bool is) {
    const int name = regions_[index].name;
    const std::int8_t sign = is ? -1 : +1;
    out_.edges.push_back({now_, name, sign, true});
    if (is && innermost_ == 1) flat_[name_sum_] = false;
    if (is && innermost_ >= 1) flat_[name] = false;
    innermost_ -= sign;
    name_sum_ -= static_cast<std::int64_t>(sign) * name;
    mix_ += is ? fingerprint(name) : -fingerprint(name);
    changed_ = true;
  }

  int add_label(int parent) {
    out_.labels.push_back({parent, true});
    return static_cast<int>(out_.labels.size()) - 1;
  }

  int current_label() {
    if (innermost_ == 0) return now_ < frame_.start ? kBeforeLabel : now_ < frame_.end ? kBetweenLabel : kAfterLabel;
    if (innermost_ == 1) return label_of_name_[name_sum_];
    const auto [entry, is_new] = label_of_mix_.try_emplace(mix_);
    if (is_new) entry->second = add_label(kRootLabel);
    return entry->second;
  }

  void finish_moment() {
    if (changed_) out_.segments.push_back({now_, current_label(), innermost_});
    const bool outside = innermost_ == 0 && now_ >= total_.start && now_ < total_.end;
    if (outside != was_outside_) {
      out_.edges.push_back({now_, Timeline::kOutsideQuery, static_cast<std::int8_t>(outside ? -1 : +1)});
    }
    was_outside_ = outside;
  }

  using End = std::pair<double, int>;
  const std::vector<Region>& regions_;
  std::span<const Owner> owners_;
  Interval total_;
  Interval frame_;
  std::vector<int> parent_;
  std::vector<int> open_children_;
  std::vector<int> open_of_name_;
  std::vector<int> label_of_name_;
  std::vector<bool> flat_;
  bool has_kernels_;
  int kernels_ = 0;
  std::set<int> childless_;  // open regions of the host
  std::unordered_map<std::uint64_t, int> label_of_mix_;
  std::vector<int> containers_;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;
  double now_ = 0;
  int innermost_ = 0;
  std::int64_t name_sum_ = 0;  // the name itself while there is one innermost region
  std::uint64_t mix_ = 0;
  bool changed_ = false;
  bool was_outside_ = false;
  Timeline out_;
};

}  // namespace

bool Timeline::has_regions() const { return labels.size() > kAfterLabel + 1; }

std::size_t Timeline::segment_at(double time) const {
  const auto after = std::partition_point(segments.begin(), segments.end(), [&](auto& s) { return s.start <= time; });
  return static_cast<std::size_t>(after - segments.begin()) - 1;
}

Timeline build_timeline(std::vector<Region> regions, int names, Interval total, std::optional<Interval> command,
                        std::span<const Owner> owners) {
  std::erase_if(regions, [](const Region& region) { return region.time.length() <= 0; });
  if (regions.empty() && !command) {
    Timeline plain{.edges = edges_of({&total, 1}, Timeline::kOutsideQuery),
                   .queries = Timeline::inclusive_query(names)};
    for (int name = 0; name < names; ++name) plain.self_queries.push_back(Timeline::inclusive_query(name));
    return plain;
  }
  std::ranges::stable_sort(regions, [](const Region& a, const Region& b) {
    return a.time.start != b.time.start ? a.time.start < b.time.start : a.time.end > b.time.end;
  });
  Interval frame = command.value_or(Interval{kForever, -kForever});
  if (!command) {
    for (const Region& r : regions) frame = {std::min(frame.start, r.time.start), std::max(frame.end, r.time.end)};
  }
  Timeline timeline = Flattener(regions, owners, names, total, frame, command.has_value()).run();
  for (const Region& region : regions) timeline.timings |= 1U << static_cast<unsigned>(region.timing);
  return timeline;
}

Timeline without_labels(const Timeline& labelled) {
  Timeline timeline{.segments = labelled.segments, .queries = labelled.queries};
  for (Segment& segment : timeline.segments) segment = {segment.start, kRootLabel, std::max(segment.side_by_side, 1)};
  const auto are_alike = [](const Segment& a, const Segment& b) { return a.side_by_side == b.side_by_side; };
  timeline.segments.erase(std::unique(timeline.segments.begin(), timeline.segments.end(), are_alike),
                          timeline.segments.end());
  return timeline;
}

Edges edges_of(std::span<const Interval> windows, int first_query) {
  Edges edges;
  int query = first_query;
  for (const Interval& window : windows) {
    if (window.length() > 0) {
      edges.push_back({window.start, query, -1});
      edges.push_back({window.end, query, +1});
    }
    ++query;
  }
  std::ranges::stable_sort(edges, {}, &Edge::time);
  return edges;
}

Interval busiest_stretch(const Timeline& timeline, Interval bounds, double length) {
  if (bounds.length() <= length) return bounds;
  const auto& segments = timeline.segments;
  const std::size_t end = timeline.segment_at(bounds.end) + 1;
  std::size_t most = 0;
  double middle = bounds.start;
  for (std::size_t first = timeline.segment_at(bounds.start) + 1, last = first; first < end; ++first) {
    // The rest of the length is kept for the readings that lead up to the changes and follow them.
    while (last < end && segments[last].start <= segments[first].start + 0.9 * length) ++last;
    if (last - first > most) {
      most = last - first;
      middle = (segments[first].start + segments[last - 1].start) / 2;
    }
  }
  const double start = std::clamp(middle - length / 2, bounds.start, std::max(bounds.start, bounds.end - length));
  return {start, start + length};
}

}  // namespace truewatt

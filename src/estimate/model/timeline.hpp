#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "core/data/region.hpp"
#include "core/time/interval.hpp"

namespace truewatt {

/// One end of a stretch whose energy is asked for. A query is the sum of all its stretches.
struct Edge {
  double time = 0;
  int query = 0;
  std::int8_t sign = 0;  ///< -1 where the stretch starts, +1 where it ends
  bool shared = false;   ///< count only one region's share of the time in which several run side by side
};

/// There may be many millions, which a vector would hold twice while it grows.
using Edges = std::deque<Edge>;

/// What true power is expected to depend on: each label has a level of its own, which starts from its parent's.
struct Label {
  int parent = 0;
  bool busy = true;  ///< work is going on, so power may vary more than at rest
};
constexpr int kRootLabel = 0;
constexpr int kBeforeLabel = 1;
constexpr int kBetweenLabel = 2;
constexpr int kAfterLabel = 3;

/// A stretch with one label. It lasts until the next segment starts.
struct Segment {
  double start = 0;
  int label = kRootLabel;
  int side_by_side = 0;  ///< how many innermost regions are open
};

/// Regions of one device, flattened: what runs when, and the queries that give each name's energy.
struct Timeline {
  std::vector<Label> labels{Label{}};
  std::vector<Segment> segments{{-kForever}};
  Edges edges;  ///< in time order
  int queries = 0;
  std::vector<int> self_queries;  ///< per name; its inclusive query if it has neither children nor neighbours

  unsigned timings = 0;  ///< a bit for each that a region has

  [[nodiscard]] bool has(Timing timing) const { return (timings >> static_cast<unsigned>(timing) & 1U) != 0; }
  [[nodiscard]] static int inclusive_query(int name) { return name + 1; }
  [[nodiscard]] int self_query(int name) const { return self_queries[name]; }
  /// The part of the total's window in which no region is open.
  static constexpr int kOutsideQuery = 0;

  [[nodiscard]] bool has_regions() const;
  [[nodiscard]] std::size_t segment_at(double time) const;
  [[nodiscard]] double segment_end(std::size_t segment) const {
    return segment + 1 < segments.size() ? segments[segment + 1].start : kForever;
  }
  [[nodiscard]] std::size_t changes_in(Interval range) const { return segment_at(range.end) - segment_at(range.start); }
  [[nodiscard]] double mean_segment_s(Interval range) const {
    return range.length() / static_cast<double>(changes_in(range) + 1);
  }
};

/// A region is a child of the latest-started region that contains it, and a kernel of all that it overlaps.
/// `command` is when a measured command ran.
Timeline build_timeline(std::vector<Region> regions, int names, Interval total, std::optional<Interval> command,
                        std::span<const Owner> owners = {});

/// With one label for all time, and without the edges.
Timeline without_labels(const Timeline& labelled);

/// Numbers the windows as queries from `first_query` on.
Edges edges_of(std::span<const Interval> windows, int first_query);

/// The stretch of this length within `bounds` that holds the most changes of label, centred on them.
Interval busiest_stretch(const Timeline& timeline, Interval bounds, double length);

}  // namespace truewatt

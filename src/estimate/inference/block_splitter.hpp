#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "estimate/inference/integrate.hpp"

namespace truewatt {

/// Deals the edges of all queries out to successive blocks, and closes and reopens those that span a block's end.
class BlockSplitter {
 public:
  BlockSplitter(const Edges& regions, const Edges& windows, int queries)
      : lists_{{{regions.begin(), regions.end()}, {windows.begin(), windows.end()}}},
        local_(queries, kUnused),
        open_(queries, 0) {}

  BlockQueries deal(Interval block, bool is_last) {
    std::vector<Edge> carried;
    for (const Edge& edge : involved_) {
      local_[edge.query] = kUnused;
      for (int i = 0; i < open_[edge.query]; ++i) carried.push_back({block.start, edge.query, -1, edge.shared});
    }
    involved_.clear();
    BlockQueries queries;
    for (const Edge& edge : carried) add(edge, queries);
    const std::size_t first_own = queries.edges.size();
    while (true) {
      auto& list = lists_[0].empty() || (!lists_[1].empty() && lists_[1].next->time < lists_[0].next->time) ? lists_[1]
                                                                                                            : lists_[0];
      if (list.empty() || (!is_last && list.next->time >= block.end)) break;
      open_[list.next->query] -= list.next->sign;
      Edge edge = *list.next++;
      edge.time = std::clamp(edge.time, block.start, block.end);
      add(edge, queries);
    }
    has_own_edges_ = queries.edges.size() > first_own;
    for (const Edge& edge : involved_) {
      for (int i = 0; i < open_[edge.query]; ++i)
        queries.edges.push_back({block.end, local_[edge.query], +1, edge.shared});
    }
    queries.count = static_cast<int>(involved_.size());
    return queries;
  }

  /// Whether any query starts or ends within the block last dealt.
  [[nodiscard]] bool has_own_edges() const { return has_own_edges_; }
  [[nodiscard]] int query_of(int local) const { return involved_[local].query; }

 private:
  struct Rest {
    Edges::const_iterator next;
    Edges::const_iterator end;
    [[nodiscard]] bool empty() const { return next == end; }
  };
  static constexpr int kUnused = -1;

  void add(const Edge& edge, BlockQueries& queries) {
    if (local_[edge.query] == kUnused) {
      local_[edge.query] = static_cast<int>(involved_.size());
      involved_.push_back(edge);
    }
    queries.edges.push_back({edge.time, local_[edge.query], edge.sign, edge.shared});
  }

  std::array<Rest, 2> lists_;
  std::vector<int> local_;
  std::vector<int> open_;
  std::vector<Edge> involved_;
  bool has_own_edges_ = false;
};

}  // namespace truewatt

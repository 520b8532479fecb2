#pragma once

#include <cstddef>
#include <cstdint>

#include "marks/marks.hpp"

namespace truewatt::hooks {

/// A thread's ranges that are pushed and popped with no name at the pop. Each domain nests on its own.
class OpenRanges {
 public:
  /// Returns the range's depth.
  int push(std::uint32_t domain, std::uint32_t name, marks::Sync sync) {
    const int depth = depth_of(domain);
    if (size_ == kDeepest) {
      ++too_deep_;
      marks::report_lost(2);
      return depth;
    }
    ranges_[size_++] = {domain, name};
    marks::mark(marks::Kind::kBegin, name, sync);
    return depth;
  }

  /// Returns the depth of the range that ended, or -1 if none was open.
  int pop(std::uint32_t domain, marks::Sync sync) {
    if (too_deep_ > 0) {
      --too_deep_;
      return depth_of(domain);
    }
    std::size_t after = size_;
    while (after > 0 && ranges_[after - 1].domain != domain) --after;
    if (after == 0) return -1;
    marks::mark(marks::Kind::kEnd, ranges_[after - 1].name, sync);
    for (; after < size_; ++after) ranges_[after - 1] = ranges_[after];
    --size_;
    return depth_of(domain);
  }

 private:
  [[nodiscard]] int depth_of(std::uint32_t domain) const {
    int depth = too_deep_;
    for (std::size_t i = 0; i < size_; ++i) depth += ranges_[i].domain == domain ? 1 : 0;
    return depth;
  }

  static constexpr std::size_t kDeepest = 256;
  struct Range {
    std::uint32_t domain;
    std::uint32_t name;
  };
  Range ranges_[kDeepest] = {};
  std::size_t size_ = 0;
  int too_deep_ = 0;
};

}  // namespace truewatt::hooks

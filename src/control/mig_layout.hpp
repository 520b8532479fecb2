#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>
#include "core/base/option.hpp"

namespace truewatt {

/// A MIG layout as the user writes it, such as "3g.40gb/1c/2c,2x1g.10gb". With no instance, MIG is off.
struct MigRequest {
  struct Instance {
    std::string profile;  ///< a name or an id
    std::optional<unsigned> start;
    std::vector<unsigned> compute_slices;  ///< of each compute instance; empty for one that fills it

    bool operator==(const Instance&) const = default;
  };
  std::vector<Instance> instances;

  [[nodiscard]] std::string text() const;
};

/// Throws a UsageError.
MigRequest parse_mig(const std::string& text);
void bind_mig(Options& options, std::function<void(MigRequest)> take);

struct SliceRange {
  unsigned start = 0;
  unsigned size = 0;

  [[nodiscard]] bool overlaps(SliceRange other) const {
    return start < other.start + other.size && other.start < start + size;
  }
  bool operator==(const SliceRange&) const = default;
};

/// A kind of GPU instance that a GPU offers.
struct MigProfile {
  unsigned id = 0;
  std::string name;
  unsigned slices = 0;  ///< for compute
  unsigned most_instances = 0;
  std::vector<SliceRange> places;  ///< among the memory slices
};

/// A MIG layout in full, from which it can be made again.
struct MigLayout {
  struct Compute {
    unsigned slices = 0;
    std::optional<unsigned> profile;  ///< these two are left to the GPU unless they were read from it
    std::optional<SliceRange> place;
    unsigned id = 0;
    std::string uuid;
  };
  struct Instance {
    std::string name;
    unsigned profile = 0;
    unsigned slices = 0;
    SliceRange place;
    std::vector<Compute> computes;
    unsigned id = 0;

    [[nodiscard]] bool is_at(const Instance& other) const { return profile == other.profile && place == other.place; }
    [[nodiscard]] bool is_split_like(const Instance& other) const;
  };

  bool is_on = false;
  bool is_on_after_reset = false;
  std::vector<Instance> instances;

  /// Whatever their order, ids and UUIDs.
  [[nodiscard]] bool is_like(const MigLayout& other) const;
  [[nodiscard]] std::vector<std::string> uuids() const;
  /// As --mig would take it, with each instance's place.
  [[nodiscard]] std::string text() const;
};

/// Finds each instance a place, where it can that of a like one in `present`. Throws a UsageError that lists what
/// `device` offers.
MigLayout fit_layout(const MigRequest& request, const std::vector<MigProfile>& profiles, const MigLayout& present,
                     const std::string& device);

}  // namespace truewatt

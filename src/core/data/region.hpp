#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/base/names.hpp"
#include "core/time/interval.hpp"

namespace truewatt {

/// Where a region's times come from, from the most trustworthy to the least.
enum class Timing : std::uint8_t { kGiven, kDevice, kSynced, kHost };
template <>
struct Names<Timing> {
  static constexpr std::array<std::string_view, 4> kAll{"given", "device", "synced", "host"};
};

enum class RegionKind : std::uint8_t { kMark, kOperator, kKernel, kCopy };
template <>
struct Names<RegionKind> {
  static constexpr std::array<std::string_view, 4> kAll{"mark", "operator", "kernel", "copy"};
};

/// Gives each distinct text a small number.
class NameTable {
 public:
  int intern(std::string_view name) {
    const auto found = numbers_.find(name);
    if (found != numbers_.end()) return found->second;
    names_.emplace_back(name);
    return numbers_.emplace(name, size() - 1).first->second;
  }
  /// -1 if it is not there.
  [[nodiscard]] int find(std::string_view name) const {
    const auto found = numbers_.find(name);
    return found == numbers_.end() ? -1 : found->second;
  }
  [[nodiscard]] int size() const { return static_cast<int>(names_.size()); }
  [[nodiscard]] const std::string& operator[](int number) const { return names_[number]; }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::vector<std::string> names_;
  std::unordered_map<std::string, int, Hash, std::equal_to<>> numbers_;
};

/// How long a GPU is taken to leave work in its queue, as a standard deviation, until readings say more.
constexpr double kQueueSdS = 0.03;

constexpr int kEveryDevice = -1;
/// In a recording, starts a list of the devices that a region's process could not see.
constexpr char kAllBut = '-';

constexpr int kNoOwner = -1;
/// An operator or annotation, as far as it was called within `outer`. It covers the work that it launched.
struct Owner {
  int name = 0;
  int outer = kNoOwner;
};

/// What a profiler's trace says of a name.
struct TracedName {
  RegionKind kind = RegionKind::kMark;
  std::size_t calls = 0;  ///< that gave a GPU work
  double device_s = 0;    ///< the sum of that work's durations
};

/// One occurrence of a named stretch of work.
struct Region {
  Interval time;
  int name = 0;
  int device = kEveryDevice;  ///< an index into the measurement's devices, or from `Regions::all_but`
  Timing timing = Timing::kGiven;
  int rank = -1;         ///< the process that ran it, where there are several
  int owner = kNoOwner;  ///< of a kernel or a copy: an index into `Regions::owners`
};

struct Regions {
  NameTable names;
  std::vector<Region> all;
  std::vector<Owner> owners;
  std::map<int, TracedName> traced;
  std::map<int, std::map<std::string, double>> work;         ///< per name, the amount done in each unit
  std::vector<std::vector<bool>> hidden;                     ///< for each result of `all_but`, a flag per device
  int first_context_name = std::numeric_limits<int>::max();  ///< from here on they inform the fit, and are not shown

  /// The `device` of regions that cover the total less these devices.
  int all_but(std::vector<bool> devices) {
    auto found = std::ranges::find(hidden, devices);
    if (found == hidden.end()) found = hidden.insert(found, std::move(devices));
    return kEveryDevice - 1 - static_cast<int>(found - hidden.begin());
  }

  /// The `device` here of regions that have `place` in `other`. `position_of` tells where each of its devices is here,
  /// or is negative. They do not cover the `unseen` ones.
  int carry_over(const Regions& other, int place, const std::vector<int>& position_of, std::vector<bool> unseen) {
    if (place >= 0) return position_of[place] >= 0 ? position_of[place] : all_but(std::vector(unseen.size(), true));
    for (std::size_t i = 0; i < position_of.size(); ++i) {
      if (position_of[i] >= 0 && !other.covers(place, i, true)) unseen[position_of[i]] = true;
    }
    return std::ranges::count(unseen, true) == 0 ? kEveryDevice : all_but(std::move(unseen));
  }

  void add_work_of(const Regions& other) {
    for (const auto& [name, amounts] : other.work) {
      for (const auto& [unit, amount] : amounts) work[names.intern(other.names[name])][unit] += amount;
    }
  }

  /// Whether a region's energy includes this device: its own device if it has one, else those in the total that its
  /// process could see.
  [[nodiscard]] bool covers(int region_device, std::size_t device, bool in_total) const {
    if (region_device >= 0) return region_device == static_cast<int>(device);
    return in_total && (region_device == kEveryDevice || !hidden[kEveryDevice - 1 - region_device][device]);
  }
};

}  // namespace truewatt

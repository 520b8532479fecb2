#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/data/device.hpp"

// How a device's energy above idle is shared among those who used it, in recordings and live.
//
//   work(k) = sum over processes i of price(i) x busy(i, k)
//
// A GPU runs one process at a time, so this holds for it, and a changing mix tells the prices apart. A CPU's first
// busy core costs more than its last, whoever runs there, so all its users get one price.
namespace truewatt {

/// So many cores of work are the system's own chores.
constexpr double kBackgroundCores = 0.25;

struct Claim {
  int process = 0;
  std::optional<double>
      busy;  ///< a share of a GPU's time, or a number of CPU cores; absent if the driver does not tell
  double memory_mib = 0;
};

/// Who used a device over one stretch of time.
struct UseTally {
  double seconds = 0;
  double work_w = 0;  ///< mean power above idle
  std::vector<Claim> claims;

  /// Whether the stretch can stand for idle power.
  [[nodiscard]] bool is_at_rest(DeviceKind kind) const;
};

/// A claim's part of a stretch's work, with the least and the most that it can have been.
struct Portion {
  double share = 0;
  double least = 0;
  double most = 0;
};

class SharingRule {
 public:
  /// So many stretches inform the prices. Jobs change, so older ones would mislead.
  static constexpr std::size_t kStretchesPerFit = 60;

  SharingRule(const Device& device, double idle_w, std::span<const UseTally> nearby);

  /// One for each claim. The shares add up to 1.
  [[nodiscard]] std::vector<Portion> split(const UseTally& tally) const;

 private:
  void fit_prices(std::span<const UseTally> nearby);
  [[nodiscard]] double most_share(double busy, double all_busy, double work_w) const;

  bool is_gpu_;
  std::optional<double> most_work_w_;
  std::map<int, double> prices_;
};

}  // namespace truewatt

#include "analysis/attribution/sharing_rule.hpp"

#include <algorithm>

namespace truewatt {

bool UseTally::is_at_rest(DeviceKind kind) const {
  double busy = 0;
  for (const Claim& claim : claims) busy += claim.busy.value_or(1);
  return busy <= (kind == DeviceKind::kGpu ? 0 : kBackgroundCores);
}

SharingRule::SharingRule(const Device& device, double idle_w, std::span<const UseTally> nearby)
    : is_gpu_(device.kind == DeviceKind::kGpu) {
  if (device.limits.max_w) most_work_w_ = *device.limits.max_w - idle_w;
  if (is_gpu_) fit_prices(nearby);
}

/// By Richardson and Lucy's iteration, which keeps prices positive, and equal while the mix stays the same. Its early
/// end keeps small wobbles of the mix from driving them apart.
void SharingRule::fit_prices(std::span<const UseTally> nearby) {
  constexpr int kRounds = 100;
  for (int round = 0; round < kRounds; ++round) {
    std::map<int, std::pair<double, double>> sums;  // of energy and of busy time
    for (const UseTally& tally : nearby) {
      const auto weight = [&](const Claim& claim) {
        return claim.busy.value_or(0) * prices_.try_emplace(claim.process, 1).first->second;
      };
      double all = 0;
      for (const Claim& claim : tally.claims) all += weight(claim);
      for (const Claim& claim : tally.claims) {
        if (weight(claim) <= 0) continue;
        sums[claim.process].first += tally.work_w * tally.seconds * weight(claim) / all;
        sums[claim.process].second += claim.busy.value_or(0) * tally.seconds;
      }
    }
    for (const auto& [process, sum] : sums) {
      if (sum.first > 0) prices_[process] = sum.first / sum.second;
    }
  }
}

double SharingRule::most_share(double busy, double all_busy, double work_w) const {
  constexpr double kRounding = 0.01;  // drivers give whole percents
  constexpr double kCoreSpread = 3;   // between what one busy core and another draw
  if (all_busy <= 0) return 1;
  if (!is_gpu_) return kCoreSpread * busy / (kCoreSpread * busy + all_busy - busy);
  // Work that the claims cannot explain, even at full power, may be anyone's.
  const double most_w = most_work_w_.value_or(0);
  return work_w <= 0 || work_w > (all_busy + kRounding) * most_w ? 1
                                                                 : std::min((busy + kRounding) * most_w / work_w, 1.0);
}

std::vector<Portion> SharingRule::split(const UseTally& tally) const {
  double all_busy = 0;
  for (const Claim& claim : tally.claims) all_busy += claim.busy.value_or(0);
  const auto weight = [&](const Claim& claim) {
    if (all_busy <= 0) return claim.busy ? 1 : std::max(claim.memory_mib, 1.0);
    return claim.busy.value_or(0) * (prices_.contains(claim.process) ? prices_.at(claim.process) : 1);
  };
  double all = 0;
  for (const Claim& claim : tally.claims) all += weight(claim);
  std::vector<Portion> portions;
  for (const Claim& claim : tally.claims) {
    const double share = weight(claim) / all;
    const double busy = claim.busy.value_or(0);
    const double least = tally.claims.size() == 1 ? 1 : 1 - most_share(all_busy - busy, all_busy, tally.work_w);
    portions.push_back({share, std::min(least, share), std::max(most_share(busy, all_busy, tally.work_w), share)});
  }
  return portions;
}

}  // namespace truewatt

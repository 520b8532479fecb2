#include "report/guide/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"

namespace truewatt {
namespace {

constexpr double kWorthALook = 0.1;  // of the total

class Finder {
 public:
  Finder(const Result& result, const Energy& total) : result_(result), total_j_(total.best_j()) {
    for (const DeviceResult& device : result.devices) {
      if (!device.in_total || !device.usage.energy) continue;
      measured_j_ += device.usage.energy->best_j();
      if (device.device.kind == DeviceKind::kGpu) gpus_.push_back(&device);
    }
  }

  std::vector<Finding> all() && {
    waiting();
    costly_region();
    power_cap();
    std::ranges::stable_sort(found_, std::greater{}, &Finding::at_stake_j);
    return std::move(found_);
  }

 private:
  void waiting() {
    std::vector<std::string> unused;
    double unused_j = 0;
    TimeAndEnergy waits;
    double watched_s = 0;
    for (const DeviceResult* gpu : gpus_) {
      const bool has_worked = gpu->activity.contains(Activity::kWork);
      if (!has_worked && !gpu->activity.empty()) unused.push_back(printable(gpu->device.id));
      for (const auto& [activity, part] : gpu->activity) {
        watched_s += has_worked ? part.duration_s : 0;
        unused_j += has_worked ? 0 : part.energy.best_j();
        if (!has_worked || activity == Activity::kWork) continue;
        waits.duration_s += part.duration_s;
        waits.energy += part.energy;
      }
    }
    if (unused_j > kWorthALook * measured_j_)
      add(unused_j / measured_j_,
          fmt::format("{} showed no work, yet drew {:.0f}% of the energy", describe_some(unused),
                      100 * unused_j / measured_j_),
          "Ask for fewer GPUs, or give them work.");
    if (const double share = waits.energy.best_j() / measured_j_; share > kWorthALook && waits.energy.resolved())
      add(share,
          fmt::format("GPU time was {:.0f}% waiting, which took {:.0f}% of the energy",
                      100 * waits.duration_s / watched_s, 100 * share),
          "Look at start-up, data loading and communication.");
  }

  /// By self energy, since a region around all the work says nothing of where to look.
  void costly_region() {
    constexpr double kLeadingShare = 0.25;
    const RegionResult* top = nullptr;
    std::size_t candidates = 0;
    for (const RegionResult& region : result_.regions) {
      if (region.self.best_j() <= 0) continue;
      ++candidates;
      if (top == nullptr || region.self.joules > top->self.joules) top = &region;
    }
    if (top == nullptr || candidates < 2 || !top->self.resolved()) return;
    if (top->self.best_j() < kLeadingShare * total_j_ || !result_.regions_split_total()) return;
    const bool has_children = top->self.joules < top->energy.joules;
    const Interval range = share_range(top->self, result_.total.energy.value_or(Energy{}));
    add(top->self.best_j() / total_j_,
        fmt::format("{} used {:.0f}% of the energy ({:.0f} to {:.0f}%){}", quote(top->name),
                    100 * std::min(top->self.best_j() / total_j_, 1.0), std::floor(100 * range.start),
                    std::ceil(100 * range.end),
                    has_children ? ", without the regions within it"
                                 : ", at " + format_watts(top->energy.best_j() / top->duration_s)),
        "Start there. If it mostly waits, speed up what it waits for.");
  }

  /// The last tenth of a card's power buys the least speed. How little, only a trial can tell.
  void power_cap() {
    constexpr double kNearLimit = 0.8;
    constexpr double kShortestS = 5;
    std::vector<std::string> ids;
    double joules = 0;
    double mean_w = 0;
    double limit_w = 0;
    bool has_changed = false;
    for (const DeviceResult* gpu : gpus_) {
      const auto limit = gpu->status.find(Quantity::kPowerLimit);
      const double watts = gpu->usage.mean_w.value_or(0);
      if (limit == gpu->status.end() || watts < kNearLimit * limit->second.mean) continue;
      if (limit->second.mean <= gpu->device.limits.min_w.value_or(0)) continue;
      ids.push_back(printable(gpu->device.id));
      joules += gpu->usage.energy.value_or(Energy{}).best_j();
      mean_w += watts;
      limit_w += limit->second.mean;
      has_changed = has_changed || limit->second.least < limit->second.most;
    }
    if (ids.empty() || result_.window.length() < kShortestS) return;
    add(kWorthALook * joules / measured_j_,
        fmt::format("{} ran at {:.0f}% of {} power limit", describe_some(ids), 100 * mean_w / limit_w,
                    ids.size() > 1 ? "their"
                    : has_changed  ? "its changing"
                                   : "its " + format_watts(limit_w)),
        "A lower cap may save energy at little cost in time; truewatt tune --max-slowdown 5% measures how much.");
  }

  void add(double share, const std::string& ground, std::string advice) {
    found_.push_back({ground + ".", std::move(advice), share * total_j_});
  }

  const Result& result_;
  double total_j_;
  double measured_j_ = 0;
  std::vector<const DeviceResult*> gpus_;
  std::vector<Finding> found_;
};

}  // namespace

std::vector<Finding> findings_of(const Result& result) {
  const auto& total = result.total.energy;
  // On a shared device, the readings say little about this command's habits.
  if (!total || !total->resolved() || total->best_j() <= 0 || result.sharing || result.bill) return {};
  return Finder(result, *total).all();
}

}  // namespace truewatt

#include "tune/rhythm.hpp"

#include <numeric>
#include <vector>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kFewestWaits = 8;
constexpr std::size_t kMostWaits = 256;

/// From the differences between steps a cycle apart. It leaves out one odd step, which gives two of them.
double sd_of_steps(const std::vector<double>& steps, std::size_t cycle) {
  double squares = 0;
  std::array<double, 2> largest{};
  for (std::size_t i = cycle; i < steps.size(); ++i) {
    double own = square(steps[i] - steps[i - cycle]);
    for (double& large : largest) {
      if (own > large) std::swap(own, large);
    }
    squares += own;
  }
  return std::sqrt(squares / 2 / static_cast<double>(steps.size() - cycle - largest.size()));
}

/// Where like steps come in runs, blocks of them differ more than neighbours let on. The median looks past changes of
/// phase.
double sd_of_blocks(const std::vector<double>& steps, std::size_t block) {
  constexpr double kMedianOfDifference = 0.954;  // of two standard normal values
  constexpr double kOfSettings = 0.08;           // by which blocks differ because they were tuned
  std::vector<double> sums(steps.size() + 1);
  std::partial_sum(steps.begin(), steps.end(), sums.begin() + 1);
  std::vector<double> differences;
  for (std::size_t i = 0; i + 2 * block < sums.size(); ++i)
    differences.push_back(std::abs(sums[i + 2 * block] - 2 * sums[i + block] + sums[i]));
  const auto size = static_cast<double>(block);
  return std::sqrt(size *
                   std::max(square(median(differences) / size / kMedianOfDifference) - square(kOfSettings), 0.0));
}

}  // namespace

std::size_t Rhythm::Pattern::steps_needed() const {
  if (sd == kForever) return kFewestWaits;
  return cycle *
         static_cast<std::size_t>(std::max(std::ceil(square(sd / kWantedSd) / static_cast<double>(cycle)), 1.0));
}

void Rhythm::add(double wait_s, double count) {
  constexpr double kHiccupS = 0.1;
  constexpr double kUsualShare = 0.98;
  waits_.push_back({wait_s, count});
  if (waits_.size() > kMostWaits) waits_.pop_front();
  // Each wait could be a step of microseconds, and one that is well within the limit hardly moves it.
  if (wait_s < longest_wait_s_ / 4 && longest_wait_s_ < 2 * kHiccupS) return;
  std::vector<double> seconds;
  for (const Wait& wait : waits_) seconds.push_back(wait.seconds);
  longest_wait_s_ = kHiccupS + 2 * quantile(std::move(seconds), kUsualShare);
}

Rhythm::Pattern Rhythm::pattern() const {
  std::vector<Wait> usual;
  std::ranges::copy_if(waits_, std::back_inserter(usual), [&](auto& one) { return one.seconds <= longest_wait_s_; });
  if (usual.size() < kFewestWaits) return {};
  Wait all{0, 0};
  for (const Wait& wait : usual) all = {all.seconds + wait.seconds, all.count + wait.count};
  Pattern best{.step_s = all.seconds / static_cast<double>(usual.size())};
  std::vector<double> steps;  // how much longer each took than its count explains
  for (const Wait& wait : usual) steps.push_back((wait.seconds - wait.count * all.seconds / all.count) / best.step_s);
  const double plain_sd = sd_of_steps(steps, 1);
  for (std::size_t cycle = 1; cycle == 1 || (cycle < best.steps_needed() && 3 * cycle <= steps.size()); ++cycle) {
    Pattern own{cycle, sd_of_steps(steps, cycle), best.step_s};
    // Among so many, some lag fits a little better by chance.
    if (cycle > 1 && own.sd > plain_sd / 2) continue;
    for (std::size_t block = 2 * cycle; 8 * block <= steps.size(); block *= 2)
      own.sd = std::max(own.sd, sd_of_blocks(steps, block));
    if (cycle == 1 || own.steps_needed() < best.steps_needed()) best = own;
  }
  return best;
}

}  // namespace truewatt

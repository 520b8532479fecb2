#include "tune/live/budget.hpp"
#include <algorithm>

namespace truewatt {

/// A GPU that draws less than its cap needs only what it draws, with some room to show when it wants more. The others
/// share the rest. Energy above the budget, as when work starts, is paid back within about a second.
double Budget::share(std::vector<BudgetGpu>& gpus, double used_j, double elapsed_s) {
  constexpr double kAtCap = 0.92;
  constexpr double kRoom = 1.15;
  constexpr double kPayBackS = 1;
  owed_j_ = std::clamp(owed_j_ + used_j - watts_ * elapsed_s, 0.0, 0.5 * watts_ * kPayBackS);
  double left_w = watts_ - owed_j_ / kPayBackS;
  std::vector<BudgetGpu*> hungry;
  for (BudgetGpu& gpu : gpus) {
    if (gpu.drawn_w >= kAtCap * gpu.shown_cap_w) {
      hungry.push_back(&gpu);
    } else {
      left_w -= gpu.drawn_w;
      gpu.cap_w = std::clamp(kRoom * gpu.drawn_w, gpu.least_w, gpu.most_w);
    }
  }
  // Steady loads below their caps can be too much together.
  if (left_w < 0 && hungry.empty()) {
    for (BudgetGpu& gpu : gpus)
      gpu.cap_w = std::clamp(gpu.drawn_w * (watts_ / (watts_ - left_w)), gpu.least_w, gpu.most_w);
  }
  std::ranges::sort(hungry, {}, &BudgetGpu::most_w);
  for (std::size_t i = 0; i < hungry.size(); ++i) {
    hungry[i]->cap_w =
        std::clamp(left_w / static_cast<double>(hungry.size() - i), hungry[i]->least_w, hungry[i]->most_w);
    left_w -= hungry[i]->cap_w;
  }
  return left_w;
}

}  // namespace truewatt

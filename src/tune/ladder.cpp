#include "tune/ladder.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace truewatt {

std::vector<double> cap_ladder(double found_w, double top_w, double least_w) {
  constexpr std::array kRoundSteps{1.0, 2.0, 5.0, 10.0, 25.0, 50.0, 100.0};
  top_w = std::min(top_w, found_w);
  const double step_w =
      std::ranges::min(kRoundSteps, {}, [&](double one) { return std::abs(std::log(11 * one / top_w)); });
  std::vector<double> caps{found_w};
  for (auto rung = std::lround(top_w / step_w) - 1; static_cast<double>(rung) * step_w >= std::max(least_w, top_w / 4);
       --rung)
    caps.push_back(static_cast<double>(rung) * step_w);
  return caps;
}

}  // namespace truewatt

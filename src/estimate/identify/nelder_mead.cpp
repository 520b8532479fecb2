#include "estimate/identify/nelder_mead.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace truewatt {

Point nelder_mead(const Surface& surface, Point start, Point step, double enough) {
  using Corner = std::pair<double, Point>;
  const auto corner = [&](Point at) { return Corner{surface(at), at}; };
  const auto between = [&](Point from, Point to, double share) {
    return corner({from[0] + share * (to[0] - from[0]), from[1] + share * (to[1] - from[1])});
  };
  std::array corners{corner(start), corner({start[0] + step[0], start[1]}), corner({start[0], start[1] + step[1]})};
  for (int round = 0; round < 60; ++round) {
    std::ranges::sort(corners);
    auto& [best, second, worst] = corners;
    if (worst.first - best.first < enough && round > 2) break;
    const Point middle{(best.second[0] + second.second[0]) / 2, (best.second[1] + second.second[1]) / 2};
    const Corner mirrored = between(middle, worst.second, -1);
    if (mirrored < best) {
      worst = std::min(mirrored, between(middle, worst.second, -2));
    } else if (mirrored < second) {
      worst = mirrored;
    } else if (const Corner nearer = between(middle, worst.second, mirrored < worst ? -0.5 : 0.5); nearer < worst) {
      worst = nearer;
    } else {
      second = between(best.second, second.second, 0.5);
      worst = between(best.second, worst.second, 0.5);
    }
  }
  return std::ranges::min(corners).second;
}

double curvature_sd(const Surface& surface, Point low, std::size_t axis, double at_most) {
  const double floor = surface(low);
  double distance = at_most;
  for (int round = 0; round < 6; ++round) {
    Point up = low;
    Point down = low;
    up[axis] += distance;
    down[axis] -= distance;
    const double rise = std::min(surface(up), surface(down)) - floor;
    if (rise < 4) return std::min(at_most, distance / std::sqrt(2 * std::max(rise, 0.05)));
    distance /= 3;
  }
  return distance;
}

}  // namespace truewatt

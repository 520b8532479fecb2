#pragma once

#include <array>
#include <functional>

namespace truewatt {

using Point = std::array<double, 2>;
using Surface = std::function<double(Point)>;

/// Nelder-Mead search for a low point near `start`. It stops once its corners differ by less than `enough`.
Point nelder_mead(const Surface& surface, Point start, Point step, double enough);

/// How far along `axis` the surface must be followed from its low point to rise by one half, taking the gentler side.
double curvature_sd(const Surface& surface, Point low, std::size_t axis, double at_most);

}  // namespace truewatt

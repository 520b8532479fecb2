#pragma once

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace standin {

/// A process that has GPU 0 for a share of the time between two moments.
struct Tenant {
  unsigned process = 0;
  double start = 0;
  double end = 0;
  double duty = 0;

  [[nodiscard]] double busy_s(double from, double to) const {
    return duty * std::max(std::min(to, end) - std::max(from, start), 0.0);
  }
};

/// From the file beside STANDIN_POWER, a line for each. Whoever writes it also sets the power that they draw.
inline std::vector<Tenant> tenants() {
  const char* power = std::getenv("STANDIN_POWER");
  std::ifstream file(std::string(power == nullptr ? "" : power) + ".tenants");
  std::vector<Tenant> all;
  for (Tenant one; file >> one.process >> one.start >> one.end >> one.duty;) all.push_back(one);
  return all;
}

}  // namespace standin

// Usage: standin-steps NAME STEPS CURVES [NAME STEPS CURVES]...
// Steps on the stand-in GPUs, whose time and power follow their caps. CURVES has one curve for each GPU, with blanks
// between them, and a curve is CAP,SECONDS,WATTS,... with rising caps. The GPUs work in step. A NAME of "-" makes no
// marks. A clock lock takes power down with the clock, and slows the step once it is a quarter below the highest. With
// RANK set, only that GPU draws power. NOISE is the share by which steps differ. It prints the true saving and
// slowdown.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <sstream>
#include <thread>
#include <vector>

#include "settings.hpp"
#include "true_power.hpp"
#include "truewatt/truewatt.h"

namespace {

struct Cost {
  double seconds;
  double watts;
};
using Curve = std::vector<double>;

std::vector<Curve> curves_in(const char* text) {
  std::vector<Curve> curves;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    std::istringstream numbers(word);
    curves.emplace_back();
    for (std::string number; std::getline(numbers, number, ',');) curves.back().push_back(std::atof(number.c_str()));
  }
  return curves;
}

Cost cost_at(const Curve& curve, double cap_w, double lock_mhz) {
  std::size_t at = 0;
  while (at + 6 < curve.size() && curve[at + 3] < cap_w) at += 3;
  const double share = std::min((cap_w - curve[at]) / (curve[at + 3] - curve[at]), 1.0);
  const double clock = lock_mhz > 0 ? lock_mhz / 1980 : 1;
  return {std::lerp(curve[at + 1], curve[at + 4], share) * std::max(0.75 / clock, 1.0),
          std::lerp(curve[at + 2], curve[at + 5], std::max(share, 0.0)) * clock};
}

double number_in(const char* variable, double otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : std::atof(text);
}

}  // namespace

int main(int argc, char** argv) {
  standin::TruePower truth;
  const standin::Settings settings;
  const double rank = number_in("RANK", -1);
  const double found_w = settings.of(0).limit_mw / 1e3;
  std::mt19937 random(1);
  std::normal_distribution noise(0.0, number_in("NOISE", 0.01));
  const double start = standin::now();
  double due = start;
  double used_j = 0;
  double untuned_s = 0;
  double untuned_j = 0;
  for (int part = 1; part + 2 < argc; part += 3) {
    const std::vector<Curve> curves = curves_in(argv[part + 2]);
    const auto step_under = [&](bool is_tuned) {
      std::vector<Cost> costs;
      for (int gpu = 0; gpu < std::ssize(curves); ++gpu) {
        const standin::GpuSettings& own = settings.of(gpu);
        costs.push_back(is_tuned ? cost_at(curves[gpu], own.limit_mw / 1e3, own.core_lock)
                                 : cost_at(curves[gpu], found_w, 0));
      }
      const double seconds = std::ranges::max(costs, {}, &Cost::seconds).seconds;
      for (Cost& cost : costs) cost = {seconds, std::lerp(standin::kIdleWatts, cost.watts, cost.seconds / seconds)};
      return costs;
    };
    for (int step = 0; step < std::atoi(argv[part + 1]); ++step) {
      const bool is_marked = std::string(argv[part]) != "-";
      if (is_marked) truewatt_begin_synced(argv[part]);
      const double longer = std::exp(noise(random));
      const double higher = std::exp(noise(random));
      const std::vector<Cost> costs = step_under(true);
      const std::vector<Cost> untuned = step_under(false);
      for (std::size_t gpu = 0; gpu < costs.size(); ++gpu) {
        if (rank < 0 || rank == static_cast<double>(gpu))
          truth.add({standin::now(), static_cast<double>(gpu), higher * costs[gpu].watts});
        used_j += longer * costs[gpu].seconds * higher * costs[gpu].watts;
        untuned_j += longer * untuned[gpu].seconds * higher * untuned[gpu].watts;
      }
      untuned_s += longer * untuned.front().seconds;
      due += longer * costs.front().seconds;
      std::this_thread::sleep_for(std::chrono::duration<double>(due - standin::now()));
      if (is_marked) truewatt_end_synced(argv[part]);
    }
  }
  if (rank <= 0) std::printf("%f %f\n", 1 - used_j / untuned_j, (due - start) / untuned_s - 1);
}

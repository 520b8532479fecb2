#pragma once

#include <array>
#include <cstdio>
#include <random>

#include "../standin/true_power.hpp"

inline void wait_until(double time) {
  while (standin::now() < time) continue;
}

/// Kernels of 2-20 ms in random order on the stand-in GPU, each of which starts `queued_s` after its mark.
/// Prints the joules that each kind used.
template <typename Begin, typename End>
void kernels(double seconds, double queued_s, Begin begin, End end_region) {
  constexpr std::array kNames{"gemm", "copy", "reduce"};
  constexpr std::array kWatts{550.0, 320.0, 180.0};
  std::array<double, 3> joules{};
  standin::TruePower truth;
  std::mt19937 random(1);
  for (const double end = standin::now() + seconds; standin::now() < end;) {
    const std::size_t kind = random() % kNames.size();
    const double start = standin::now();
    truth.add({start + queued_s, 0, kWatts[kind]});
    begin(kNames[kind]);
    wait_until(start + std::uniform_real_distribution(0.002, 0.02)(random));
    end_region(kNames[kind]);
    const double stop = standin::now();
    truth.add({stop + queued_s, 0, standin::kIdleWatts});
    joules[kind] += kWatts[kind] * (stop - start);
    wait_until(stop + std::uniform_real_distribution(0.0, 0.005)(random));
  }
  wait_until(standin::now() + queued_s);
  std::printf("{\"gemm\": %f, \"copy\": %f, \"reduce\": %f}\n", joules[0], joules[1], joules[2]);
}

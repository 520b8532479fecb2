#include "estimate/inference/matrix.hpp"

#include <random>

namespace truewatt {

const double* RademacherDraws::row(std::uint64_t bits) {
  constexpr unsigned kBits = 13;
  constexpr std::size_t kHalf = (std::size_t{1} << (kBits - 1)) + kWidest;
  // The second half mirrors the first, so that every column has a mean of exactly zero.
  static const std::vector<double> kSigns = [] {
    std::mt19937_64 random(1);
    std::vector<double> signs(2 * kHalf);
    for (std::size_t i = 0; i < kHalf; ++i) {
      signs[i] = (random() & 1U) != 0 ? 1 : -1;
      signs[kHalf + i] = -signs[i];
    }
    return signs;
  }();
  const std::uint64_t pick = bits >> (64 - kBits);
  return kSigns.data() + (pick & 1U) * kHalf + (pick >> 1U);
}

}  // namespace truewatt

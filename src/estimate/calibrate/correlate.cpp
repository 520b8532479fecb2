#include "estimate/calibrate/correlate.hpp"
#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numeric>
#include <unsupported/Eigen/FFT>

namespace truewatt {
namespace {

struct Centred {
  Centred(std::vector<double> watts, std::size_t padded) : values(std::move(watts)), sums{0}, squares{0} {
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    for (double& value : values) {
      value -= mean;
      sums.push_back(sums.back() + value);
      squares.push_back(squares.back() + value * value);
    }
    values.resize(padded);
  }
  std::vector<double> values;
  std::vector<double> sums;
  std::vector<double> squares;
};

}  // namespace

std::optional<Match> best_match(const Trace& fixed, const Trace& moving) {
  const long n = std::ssize(fixed.watts);
  const long m = std::ssize(moving.watts);
  if (std::min(n, m) < 8) return std::nullopt;
  const std::size_t padded = std::bit_ceil(static_cast<std::size_t>(n + m));
  const Centred a(fixed.watts, padded);
  const Centred b(moving.watts, padded);
  Eigen::FFT<double> fft;
  std::vector<std::complex<double>> of_a;
  std::vector<std::complex<double>> of_b;
  fft.fwd(of_a, a.values);
  fft.fwd(of_b, b.values);
  for (std::size_t i = 0; i < padded; ++i) of_a[i] *= std::conj(of_b[i]);
  std::vector<double> products;
  fft.inv(products, of_a);

  // Pearson's correlation of the part that they share at each lag.
  const long least = std::min(n, m) / 2;
  const long first_lag = least - m;
  std::vector<double> scores;
  for (long lag = first_lag; lag <= n - least; ++lag) {
    const long from = std::max(lag, 0L);
    const long to = std::min(n, lag + m);
    const auto count = static_cast<double>(to - from);
    const double sum_a = a.sums[to] - a.sums[from];
    const double sum_b = b.sums[to - lag] - b.sums[from - lag];
    const double var_a = a.squares[to] - a.squares[from] - sum_a * sum_a / count;
    const double var_b = b.squares[to - lag] - b.squares[from - lag] - sum_b * sum_b / count;
    const bool is_flat = !(var_a > 1e-6 * a.squares.back()) || !(var_b > 1e-6 * b.squares.back());
    const double product = products[lag < 0 ? padded - static_cast<std::size_t>(-lag) : static_cast<std::size_t>(lag)];
    scores.push_back(is_flat ? 0 : (product - sum_a * sum_b / count) / std::sqrt(var_a * var_b));
  }
  constexpr double kAboutAsWell = 0.985;
  const double best = std::ranges::max(scores);
  std::vector<Match> peaks;
  for (std::size_t i = 0; i < scores.size() && best > 0; ++i) {
    if (scores[i] < kAboutAsWell * best) continue;
    std::size_t top = i;
    for (; i < scores.size() && scores[i] > 0.9 * best; ++i) top = scores[i] > scores[top] ? i : top;
    const double before = scores[top - (top > 0 ? 1 : 0)];
    const double after = scores[std::min(top + 1, scores.size() - 1)];
    const double bend = before - 2 * scores[top] + after;
    const double lag =
        static_cast<double>(first_lag + static_cast<long>(top)) + (bend < 0 ? (before - after) / (2 * bend) : 0);
    peaks.push_back({fixed.start_s - moving.start_s + lag * fixed.step_s, scores[top]});
  }
  if (peaks.empty()) return std::nullopt;
  Match match = std::ranges::min(peaks, {}, [](const Match& peak) { return std::abs(peak.shift_s); });
  match.is_ambiguous = peaks.size() > 1;
  return match;
}

}  // namespace truewatt

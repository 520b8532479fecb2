#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// For the few loops that take most of the time: a second copy for processors with wider vectors, chosen at start-up.
// It adds no fused multiply-add, so both copies give the same bits.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define TRUEWATT_HOT [[gnu::target_clones("avx2", "default"), gnu::flatten]]
#else
#define TRUEWATT_HOT
#endif

namespace truewatt {

/// A table with a row per reading, cell or level. Each column is a separate case that goes through the same
/// linear steps, so a row is the unit of work.
class Matrix {
 public:
  Matrix() = default;
  Matrix(std::size_t rows, std::size_t width) : rows_(rows), width_(width), values_(rows * width, 0.0) {}
  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  double* operator[](std::size_t row) { return values_.data() + row * width_; }
  const double* operator[](std::size_t row) const { return values_.data() + row * width_; }

 private:
  std::size_t rows_ = 0;
  std::size_t width_ = 0;
  std::vector<double> values_;
};

inline void add_scaled(double* __restrict to, const double* __restrict from, double factor, std::size_t width) {
  for (std::size_t column = 0; column < width; ++column) to[column] += factor * from[column];
}

/// Rows of random signs. They have the mean and variance of a normal draw, which is all that a variance needs, and
/// cost nothing per column. The seed is fixed, so that the same input always gives the same interval.
class RademacherDraws {
 public:
  static constexpr std::size_t kWidest = 256;
  explicit RademacherDraws(std::uint64_t seed = 1) : state_(seed) {}
  const double* next() {
    state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
    return row(state_);
  }
  /// The same row whenever it is asked for with the same key.
  [[nodiscard]] static const double* for_key(std::uint64_t key) { return row((key + 1) * 0x9E3779B97F4A7C15ULL); }

 private:
  static const double* row(std::uint64_t bits);
  std::uint64_t state_;
};

}  // namespace truewatt

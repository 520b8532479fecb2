#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/data/warning.hpp"
#include "core/results/energy.hpp"

namespace truewatt {

constexpr std::size_t kTextWidth = 100;

/// Broken into lines at blanks, for a place that is this far indented.
std::string wrapped(std::string_view text, std::size_t indent, std::size_t width = kTextWidth);

struct Style {
  bool colour = false;
  bool verbose = false;
  [[nodiscard]] std::string bold(std::string_view text) const { return paint("1", text); }
  [[nodiscard]] std::string dim(std::string_view text) const { return paint("2", text); }
  [[nodiscard]] std::string alert(std::string_view text) const { return paint("33", text); }
  [[nodiscard]] std::string paint(std::string_view code, std::string_view text) const;
};

/// Writes energies in one unit, each with no more digits than its interval supports.
class EnergyFormat {
 public:
  /// Chooses the unit that suits a figure of this size.
  explicit EnergyFormat(double largest_j);
  /// "412.3 ± 6.1 J", or "412 +3/-19 J" where the two sides differ much.
  [[nodiscard]] std::string with_interval(const Energy& energy, bool may_be_negative = false) const;
  /// `joules` to as many digits as `like` gets.
  [[nodiscard]] std::string plain(double joules, const Energy& like) const {
    return plain(joules, like.max_deviation_j());
  }
  [[nodiscard]] std::string plain(double joules, double uncertainty_j) const;

 private:
  [[nodiscard]] std::string rounded(double joules, double uncertainty_j, bool keep_a_digit = false) const;
  double size_ = 1;
  std::string_view unit_ = "J";
};

/// Columns padded to line up: the first and any `text_columns` at the end to the left, the others to the right.
class Table {
 public:
  explicit Table(std::vector<std::string> header, std::size_t text_columns = 0)
      : rows_{std::move(header)}, text_columns_(text_columns) {}
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  /// Columns with nothing under their heading are left out.
  [[nodiscard]] std::string render(const Style& style) const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::size_t text_columns_;
};

/// Warnings that differ only in their subject are told once, and of many of one kind only the first.
std::vector<Warning> condensed(const std::vector<Warning>& warnings);
/// Condensed, and wrapped to a readable width.
std::string render_warnings(const std::vector<Warning>& warnings, const Style& style);

}  // namespace truewatt

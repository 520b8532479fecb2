#include "report/text/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <map>
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"

namespace truewatt {
namespace {

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0U) != 0x80; }));
}

}  // namespace

std::string wrapped(std::string_view text, std::size_t indent, std::size_t width) {
  std::string out;
  std::size_t column = indent;
  for (const std::string& word : split(text, ' ')) {
    if (column > indent && column + 1 + width_of(word) > width) {
      out += "\n" + std::string(indent, ' ');
      column = indent;
    }
    out += column > indent ? " " + word : word;
    column += width_of(word) + (column > indent ? 1 : 0);
  }
  return out;
}

std::string Style::paint(std::string_view code, std::string_view text) const {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

EnergyFormat::EnergyFormat(double largest_j) {
  const double size = std::abs(largest_j);
  if (size >= 1e10) {
    std::tie(size_, unit_) = std::pair(1e9, "GJ");
  } else if (size >= 1e7) {
    std::tie(size_, unit_) = std::pair(1e6, "MJ");
  } else if (size >= 1e4) {
    std::tie(size_, unit_) = std::pair(1e3, "kJ");
  } else if (size > 0 && size < 1e-6) {
    std::tie(size_, unit_) = std::pair(1e-9, "nJ");
  } else if (size > 0 && size < 1e-3) {
    std::tie(size_, unit_) = std::pair(1e-6, "\u00b5J");
  } else if (size > 0 && size < 1) {
    std::tie(size_, unit_) = std::pair(1e-3, "mJ");
  }
}

// The interval keeps two digits, and the figure stops where the interval does, unless that would make it 0.
std::string EnergyFormat::rounded(double joules, double uncertainty_j, bool keep_a_digit) const {
  const auto place_of = [&](double amount) { return static_cast<int>(std::floor(std::log10(amount / size_ * 1.005))); };
  int place = uncertainty_j > 0 ? place_of(uncertainty_j) - 1 : 0;
  if (keep_a_digit && joules > 0) place = std::clamp(place_of(joules), place - 3, place);
  const double step = std::pow(10.0, place);
  return fmt::format("{:.{}f}", std::round(joules / size_ / step) * step + 0.0, std::clamp(-place, 0, 9));
}

std::string EnergyFormat::with_interval(const Energy& energy, bool may_be_negative) const {
  const double value = may_be_negative ? energy.joules : energy.best_j();
  const double below = may_be_negative ? energy.reach().below_j : value - energy.low_j();
  const double above = std::min(energy.reach().above_j, std::max(energy.ceiling_j - value, 0.0));
  const double reach = std::max(below, above);
  if (std::min(below, above) > 0.6 * reach || reach == 0) {
    return fmt::format("{} \u00b1 {} {}", rounded(value, reach, true), rounded(reach, reach), unit_);
  }
  return fmt::format("{} +{}/-{} {}", rounded(value, reach, true), rounded(above, reach), rounded(below, reach), unit_);
}

std::string EnergyFormat::plain(double joules, double uncertainty_j) const {
  return fmt::format("{} {}", rounded(joules, uncertainty_j, true), unit_);
}

std::string Table::render(const Style& style) const {
  const std::size_t columns = rows_.front().size();
  std::vector<std::size_t> widths(columns, 0);
  for (std::size_t row = rows_.size(); row-- > 0;) {
    for (std::size_t i = 0; i < rows_[row].size(); ++i) {
      if (row > 0 || widths[i] > 0) widths[i] = std::max(widths[i], width_of(rows_[row][i]));
    }
  }
  std::string out;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += "  " + (i == 0 || i + text_columns_ >= columns ? row[i] + padding : padding + row[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out += (out.empty() ? style.dim(line) : line) + "\n";
  }
  return out;
}

std::vector<Warning> condensed(const std::vector<Warning>& warnings) {
  constexpr std::size_t kMostOfOneCode = 4;
  std::vector<std::pair<Warning, std::vector<std::string>>> groups;
  std::map<WarningCode, std::vector<std::string>> untold;
  for (const Warning& warning : warnings) {
    const auto same = std::ranges::find(
        groups, warning.observation, [](auto& group) -> auto& { return group.first.observation; });
    if (same != groups.end()) {
      if (!warning.subject.empty()) same->second.push_back(warning.subject);
    } else if (std::ranges::count(groups, warning.code, [](auto& group) { return group.first.code; }) <
               std::ptrdiff_t{kMostOfOneCode}) {
      groups.push_back({warning, {warning.subject}});
    } else {
      untold[warning.code].push_back(warning.subject);
    }
  }
  std::vector<Warning> told;
  for (const auto& [first, subjects] : groups) told.emplace_back(first).subject = describe_some(subjects);
  for (const auto& [code, subjects] : untold)
    told.push_back({code, describe_some(subjects),
                    fmt::format("{} more warnings of the kind '{}'", subjects.size(), name_of(code)),
                    "--json has them all"});
  return told;
}

std::string render_warnings(const std::vector<Warning>& warnings, const Style& style) {
  std::string out;
  std::vector<std::string> codes;
  for (const Warning& warning : condensed(warnings)) {
    if (std::ranges::count(codes, name_of(warning.code)) == 0) codes.emplace_back(name_of(warning.code));
    const std::string text = fmt::format("{} [{}]", printable(warning.message()), name_of(warning.code));
    out += "  " + style.alert("!") + " " + wrapped(text, 4) + "\n";
  }
  if (codes.empty()) return "";
  return "\n" + out + style.dim("    For more, see: truewatt explain " + join(codes, " ")) + "\n";
}

}  // namespace truewatt

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

struct TurbostatDomain {
  std::string_view watts;
  std::string_view joules;
  const char* id;
  DeviceKind kind;
  bool is_inside_package;
};
constexpr auto kTurbostatDomains =
    std::to_array<TurbostatDomain>({{"PkgWatt", "Pkg_J", "cpu", DeviceKind::kCpu, false},
                                    {"RAMWatt", "RAM_J", "dram", DeviceKind::kMemory, false},
                                    {"SysWatt", "Sys_J", "psys", DeviceKind::kNode, false},
                                    {"CorWatt", "Cor_J", "cores", DeviceKind::kCpu, true},
                                    {"GFXWatt", "GFX_J", "graphics", DeviceKind::kGpu, true}});

/// Without columns of place, the rows of single CPUs show by their other lengths, or by a first row that is the sum of
/// those below it.
bool has_rows_per_cpu(std::string_view opening) {
  std::set<std::size_t> lengths;
  std::vector<double> lasts;
  for (const std::string& line : split(opening.substr(0, opening.rfind('\n')), '\n')) {
    const std::vector<std::string> words = words_of(line);
    if (words.empty() || !std::ranges::all_of(words, [](auto& word) { return parse_number(word).has_value(); }))
      continue;
    lengths.insert(words.size());
    lasts.push_back(parse_number(words.back()).value_or(0));
  }
  const auto is_sum = [&](std::size_t parts) {
    const auto holds = [&](std::size_t at) {
      return std::abs(std::accumulate(&lasts[at + 1], &lasts[at + parts] + 1, -lasts[at])) < 0.03;
    };
    const std::size_t headers = split(opening, 'W').size() - 1;
    return lasts.size() > parts && holds(0) && (lasts.size() == parts + 1 || headers * (parts + 1) >= lasts.size());
  };
  return lengths.size() > 1 || is_sum(1) || is_sum(2) || is_sum(4);
}

class Turbostat {
 public:
  explicit Turbostat(LogBuilder& builder) : builder_(builder) {}

  void read() {
    while (const auto line = builder_.next_line(false)) {
      std::vector<std::string> words = words_of(*line);
      const auto is_heading = [](const std::string& word) {
        return std::ranges::any_of(kTurbostatDomains,
                                   [&](auto& domain) { return word == domain.watts || word == domain.joules; });
      };
      if (words.size() == 2 && words[1] == "sec") {
        elapsed_s_ = parse_number(words[0]);
        if (!(elapsed_s_ > 0.0))
          throw Error(builder_.lines.place() + ": " + quote(words[0]) + " sec is no length of time",
                      "check that the file is as turbostat wrote it");
      } else if (std::ranges::any_of(words, is_heading)) {
        header_ = std::move(words);
        row_in_table_ = 0;
      } else if (!header_.empty() && (words.front() == "-" || parse_number(words.front())) && is_summary(words)) {
        take_summary(words);
      }
    }
  }

 private:
  [[nodiscard]] std::string cell(const std::vector<std::string>& row, std::string_view name) const {
    const auto column = static_cast<std::size_t>(std::ranges::find(header_, name) - header_.begin());
    return column < header_.size() && column < row.size() ? row[column] : "";
  }

  /// The summary row adds up the packages, whose own rows repeat it. With --Summary there are no others, and the
  /// header is not repeated.
  bool is_summary(const std::vector<std::string>& row) {
    const bool is_first = row_in_table_++ == 0;
    for (const char* place : {"CPU", "Core", "Package"}) {
      if (std::ranges::count(header_, place) > 0) return cell(row, place) == "-";
    }
    return is_first || !has_rows_per_cpu_;
  }

  void take_summary(const std::vector<std::string>& row) {
    if (row.size() < header_.size() ||
        (builder_.lines.unterminated() && row.back().size() - row.back().find('.') != 3 &&
         contains(header_.back(), "Watt")))
      return builder_.skip_cut_row();
    const std::string stamp = cell(row, "Time_Of_Day_Seconds");
    if (elapsed_s_ && stamp.empty()) {
      if (clock_s_ == 0 && !builder_.take_stamp(Stamp{})) return;
      builder_.take_stamp({.whole_s = clock_s_ += *elapsed_s_});
    } else if (!stamp.empty() && !builder_.take_stamp(stamp)) {
      return;
    }
    for (const TurbostatDomain& domain : kTurbostatDomains) {
      for (const std::string_view name : {domain.watts, domain.joules}) {
        const std::string text = cell(row, name);
        // A domain that the processor lacks shows as 0.
        if (text.empty() || (parse_number(text) == 0.0 && !seen_.contains(name))) continue;
        seen_.insert(name);
        const bool is_watts = name == domain.watts;
        const bool is_only_one = !contains(join(header_, " "), "Pkg");
        LogColumn* column = builder_.column({domain.id, domain.kind},
                                            {std::string(name), is_watts ? Quantity::kPower : Quantity::kEnergy,
                                             is_watts ? "W" : "J", true, domain.is_inside_package && !is_only_one});
        if (column != nullptr && elapsed_s_ && column->rows == 0)
          column->start_at(builder_.now().value_or(0) - *elapsed_s_);
        builder_.put(column, read_amount(text));
      }
    }
    elapsed_s_.reset();
  }

  LogBuilder& builder_;
  bool has_rows_per_cpu_ = has_rows_per_cpu(builder_.lines.opening());
  std::vector<std::string> header_;
  std::set<std::string_view> seen_;
  std::size_t row_in_table_ = 0;
  std::optional<double> elapsed_s_;  // printed before the table when a command was timed
  double clock_s_ = 0;
};

}  // namespace

void read_turbostat(LogBuilder& builder) { Turbostat(builder).read(); }

}  // namespace truewatt

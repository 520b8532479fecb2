#include "importers/csv/csv_evidence.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/time/clock_text.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;
using Numbers = std::vector<double>;

double share_where(std::size_t from, std::size_t to, const auto& holds) {
  double count = 0;
  for (std::size_t i = from; i < to; ++i) count += holds(i) ? 1 : 0;
  return to > from ? count / static_cast<double>(to - from) : 0;
}

class Evidence {
 public:
  Evidence(CsvLayout& layout, const CsvRows& rows, const LogOptions& options, const std::string& file)
      : layout_(layout),
        rows_(rows),
        options_(options),
        place_(fmt::format("{}, line {}", file, layout.header_line + 1)) {
    if (!layout_.time) return;
    std::optional<TimeAxis> axis;
    for (const auto& row : rows_) {
      const auto stamp = read_stamp(row[*layout_.time], layout_.decimal_mark);
      if (stamp && !axis) axis = TimeAxis::starting_at(*stamp, seconds_per(layout_.columns[*layout_.time].unit));
      const double last = times_.empty() ? 0 : times_.back();
      times_.push_back(stamp && axis ? axis->time_of(*stamp, last).value_or(last) : last);
    }
  }

  void settle() {
    if (layout_.dialect == Dialect::kZeusWindows) return;
    for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
      if (layout_.columns[i].role == Role::kReading) layout_.readings.push_back(i);
    }
    settle_identities();
    settle_time();
    if (layout_.identities.empty()) settle_turns();
    for (const std::size_t i : layout_.readings) {
      Column& column = layout_.columns[i];
      if (!column.carries_energy() || column.only_if_named) continue;
      if (column.unit.empty()) settle_unit(i);
      if (layout_.dialect != Dialect::kPlain) continue;
      column.per_interval = column.per_interval || options_.per_interval;
      if (column.quantity == Quantity::kEnergy && !column.per_interval) settle_counter(i);
    }
    if (layout_.dialect == Dialect::kPlain) settle_sums();
  }

 private:
  /// 0 where there is no number.
  [[nodiscard]] Numbers numbers(std::size_t column) const {
    Numbers all;
    for (const auto& row : rows_)
      all.push_back(leading_number(row[column], layout_.decimal_mark).value_or(NumberAndRest{}).number);
    return all;
  }

  [[nodiscard]] double share_of_steps(const auto& holds) const {
    return share_where(1, times_.size(), [&](std::size_t i) { return holds(times_[i] - times_[i - 1]); });
  }

  /// How many labels come round in a fixed order; 0 if none do.
  [[nodiscard]] std::size_t cycle_of(std::size_t column) const {
    std::set<std::string_view> labels;
    for (const auto& row : rows_) labels.insert(row[column]);
    const std::size_t count = labels.size();
    const auto comes_round = [&](std::size_t i) { return rows_[i][column] == rows_[i - count][column]; };
    const auto changes = [&](std::size_t i) { return rows_[i][column] != rows_[i - 1][column]; };
    return count > 1 && 2 * count <= rows_.size() && share_where(count, rows_.size(), comes_round) > 0.7 &&
                   share_where(1, rows_.size(), changes) > 0.7
               ? count
               : 0;
  }

  void settle_identities() {
    const bool always_later = times_.size() > 2 && share_of_steps([](double step) { return step > 0; }) == 1;
    for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
      const Column& column = layout_.columns[i];
      if (column.role != Role::kIdentity) continue;
      // Elsewhere than in nvidia-smi's files, "index" may number the rows, and "gpu" may be a load in percent.
      const bool may_be_other =
          layout_.dialect == Dialect::kPlain && !rows_.empty() && parse_number(rows_.front()[i]) && cycle_of(i) == 0;
      const bool varies = std::ranges::any_of(rows_, [&](auto& row) { return row[i] != rows_.front()[i]; });
      if (!may_be_other || (column.fact != "index" && !(always_later && varies))) layout_.identities.push_back(i);
    }
    for (std::size_t i = 0; i < layout_.columns.size() && layout_.identities.empty(); ++i) {
      Column& column = layout_.columns[i];
      const std::size_t cycle = column.role == Role::kIgnored || column.role == Role::kFact ? cycle_of(i) : 0;
      const std::string name = lower(column.name);
      const bool may_name = name.ends_with("id") || name.ends_with("name") || name == "socket" || name == "outlet" ||
                            name == "sensor" || name == "channel";
      if (cycle == 0 || (!may_name && (rows_per_poll() != cycle || !(name.empty() || !parse_number(rows_.front()[i])))))
        continue;
      if (column.role == Role::kIgnored)
        column.fact = name.empty() && parse_number(rows_.front()[i]) ? "index" : "device";
      if (column.fact == "index" && !contains(rows_[0][i] + rows_[1][i] + rows_[cycle - 1][i], "0")) continue;
      layout_.identities.push_back(i);
    }
  }

  void settle_time() {
    if (!layout_.time || rows_.size() < 3) return;
    layout_.newest_first = share_of_steps([](double step) { return step <= 0; }) == 1 && times_.back() < 0;
    const Column& column = layout_.columns[*layout_.time];
    const auto first = read_stamp(rows_.front()[*layout_.time], layout_.decimal_mark);
    if (!first || first->spelling != Stamp::Spelling::kNumber || first->unit_s || first->whole_s > kYear2001S ||
        !column.unit.empty() || options_.time_unit_s ||
        (layout_.dialect != Dialect::kPlain && !layout_.from_nvidia_smi()))
      return;
    const double length = std::abs(times_.back());
    const bool may_be_millis = share_of_steps([](double step) {
                                 return step == std::round(step) && (step == 0 || std::abs(step) >= 10);
                               }) == 1 &&
                               length > 0;
    const bool may_be_days =
        first->whole_s > 36000 && first->whole_s < 60000 && length < 0.005 * static_cast<double>(rows_.size());
    if (!may_be_millis && !may_be_days) return;
    throw Error(fmt::format("{}: column {} has no unit, and could be in seconds or in {}", place_, quote(column.header),
                            may_be_days ? "a spreadsheet's days" : "milliseconds"),
                fmt::format("give --time-unit s or --time-unit {}, or add the unit to the header",
                            may_be_days ? "days" : "ms"));
  }

  /// The rows of one poll of several devices come in a burst. Returns its size, or 1.
  std::size_t rows_per_poll() {
    constexpr std::size_t kMostGpus = 16;
    Numbers steps;
    for (std::size_t i = 1; i < times_.size(); ++i) steps.push_back(times_[i] - times_[i - 1]);
    for (std::size_t gpus = 2; gpus <= kMostGpus && 3 * gpus <= times_.size(); ++gpus) {
      const double gap = 0.6 * quantile(steps, 1 - 0.5 / static_cast<double>(gpus));
      std::vector<std::size_t> bursts;
      for (std::size_t i = 0, last = 0; i < steps.size(); ++i) {
        if (steps[i] > gap) bursts.push_back(i + 1 - std::exchange(last, i + 1));
      }
      const auto regular = static_cast<std::size_t>(std::ranges::count(bursts, gpus));
      if (regular < 2 || 10 * (regular + 1) < 9 * bursts.size()) continue;
      layout_.poll_gap_s = gap;
      layout_.first_turn = gpus - std::min(bursts.front(), gpus);
      return gpus;
    }
    return 1;
  }

  /// Whether each row is far more like the one `turns` before it than like its neighbour.
  [[nodiscard]] bool alternates(std::size_t turns) const {
    return rows_.size() >= 4 * turns && std::ranges::any_of(layout_.readings, [&](std::size_t column) {
             const Quantity quantity = layout_.columns[column].quantity;
             if (is_status(quantity) && quantity != Quantity::kTemperature) return false;
             const Numbers values = numbers(column);
             const auto usual_change = [&](std::size_t lag) {
               Numbers changes;
               for (std::size_t i = lag; i < values.size(); ++i)
                 changes.push_back(std::abs(values[i] - values[i - lag]));
               return median(changes);
             };
             return usual_change(1) > 0.02 * median(values) && usual_change(turns) < 0.25 * usual_change(1);
           });
  }

  void settle_turns() {
    constexpr std::size_t kMostByValues = 8;
    const std::size_t burst = rows_per_poll();
    if (options_.gpu_count > 0) {
      layout_.turns = options_.gpu_count;
      if (burst != layout_.turns) layout_.first_turn = 0, layout_.poll_gap_s = 0;
      return;
    }
    const bool is_gpu = layout_.from_nvidia_smi() || std::ranges::any_of(layout_.columns, [](auto& c) {
                          return c.carries_energy() && c.device == "gpu";
                        });
    const bool has_fine_times =
        share_of_steps([](double step) { return std::abs(step - std::round(step)) > 1e-4; }) > 0;
    if (burst > 1 && (alternates(burst) || (layout_.from_nvidia_smi() && has_fine_times))) {
      layout_.turns = burst;
      layout_.assumptions.push_back(
          fmt::format("its rows come in bursts of {0} with no column to tell them apart, and are taken for {0} devices "
                      "in turn; --gpu-count overrules that",
                      burst));
      return;
    }
    // nvidia-smi stamps the GPUs of one poll within milliseconds. Values alone would mistake aliasing for turns.
    if (layout_.from_nvidia_smi() && share_of_steps([](double step) { return step > 0.1; }) > 0.9) return;
    std::size_t suspected = is_gpu ? burst : 1;
    for (std::size_t turns = 2; turns <= kMostByValues && suspected == 1 && is_gpu; ++turns)
      suspected = alternates(turns) ? turns : 1;
    if (suspected == 1) return;
    throw Error(fmt::format("{}: the rows look as if they came from {} GPUs in turn, and no column tells them apart",
                            place_, suspected),
                fmt::format("give --gpu-count {}, or --gpu-count 1 if there is one; next time add index to "
                            "nvidia-smi's --query-gpu list",
                            suspected));
  }

  /// Volts times amperes bound the watts, and a GPU or CPU draws neither a few milliwatts nor many kilowatts.
  [[nodiscard]] std::string evident_power_unit(std::size_t at) const {
    const double usual = median(numbers(at));
    const auto usual_of = [&](std::initializer_list<std::string_view> names) {
      for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
        const auto starts = [&](std::string_view name) { return lower(layout_.columns[i].name).starts_with(name); };
        if (!layout_.columns[i].carries_energy() && std::ranges::any_of(names, starts)) return median(numbers(i));
      }
      return 0.0;
    };
    const double apparent = usual_of({"volt", "spannung"}) * usual_of({"current", "amp", "strom"});
    if (usual > 0.2 * apparent && usual < 1.1 * apparent && usual < 5000) return "W";
    const DeviceKind kind = kind_of_device(layout_.columns[at].device);
    if (kind != DeviceKind::kGpu && kind != DeviceKind::kCpu) return "";
    return usual >= 15 && usual < 900 ? "W" : usual > 15e3 && usual < 900e3 ? "mW" : "";
  }

  void settle_unit(std::size_t at) {
    Column& column = layout_.columns[at];
    const bool is_wanted = options_.column.empty() || lower(options_.column) == lower(column.name);
    if (column.size_of(options_.unit)) {
      column.unit = options_.unit;
    } else if (const std::string unit = is_power(column.quantity) ? evident_power_unit(at) : ""; !unit.empty()) {
      column.unit = unit;
      layout_.assumptions.push_back(fmt::format(
          "column {} has no unit, and its values suit only {}; --unit overrules that", quote(column.name), unit));
    } else if (!is_wanted || std::ranges::any_of(layout_.columns, [&](auto& other) {
                 return other.carries_energy() && other.device == column.device &&
                        (!other.unit.empty() || (is_power(other.quantity) && &other > &column));
               })) {
      column.only_if_named = true;
    } else if (!rows_.empty()) {
      throw Error(
          fmt::format("{}: column {} has no unit", place_, quote(column.header)),
          fmt::format("give it, such as --unit {}, or add it to the header", is_power(column.quantity) ? "W" : "kWh"));
    }
  }

  /// A counter seldom falls.
  void settle_counter(std::size_t at) {
    const Numbers values = numbers(at);
    std::size_t falls = 0;
    std::map<std::string, double> last;
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::string key = std::to_string(i % layout_.turns);
      for (const std::size_t identity : layout_.identities) key += rows_[i][identity];
      if (values[i] <= 0) continue;
      const double before = std::exchange(last[key], values[i]);
      falls += before > 0 && (layout_.newest_first ? values[i] > before : values[i] < before) ? 1 : 0;
    }
    if (falls < 3 || 4 * falls < values.size()) return;
    layout_.columns[at].per_interval = true;
    layout_.assumptions.push_back(
        fmt::format("column {} often falls, so each value is taken for the energy since the row before",
                    quote(layout_.columns[at].name)));
  }

  /// A total beside its parts would count each joule twice.
  void settle_sums() {
    std::vector<std::size_t> all;
    std::ranges::copy_if(layout_.readings, std::back_inserter(all),
                         [&](std::size_t i) { return layout_.columns[i].carries_energy(); });
    const auto is_total = [&](std::size_t i) {
      const Column& column = layout_.columns[i];
      const auto words = split(column.device, '-');
      return contains(lower(column.name), "total") || contains(lower(column.name), "combined") ||
             column.device.empty() || std::ranges::any_of(words, [](auto& word) {
               return word == "sum" || word == "all" || word == "gpus" || word == "gpu";
             });
    };
    for (const std::size_t whole : all) {
      if (!is_total(whole) || all.size() > 256) continue;
      Column& column = layout_.columns[whole];
      const DeviceKind kind = kind_of_device(column.device);
      std::map<int, Numbers> sums;  // by kind, and -1 for all
      for (const std::size_t part : all) {
        const Column& other = layout_.columns[part];
        if (part == whole || other.device == column.device || is_power(other.quantity) != is_power(column.quantity))
          continue;
        const Numbers values = numbers(part);
        const DeviceKind its_kind = kind_of_device(other.device);
        if (its_kind == kind && kind == DeviceKind::kGpu && !is_total(part))
          column.apart = Exclusion{Exclusion::Reason::kHoldsColumns};
        for (const int key : {-1, static_cast<int>(its_kind)}) {
          sums[key].resize(values.size());
          for (std::size_t i = 0; i < values.size(); ++i)
            sums[key][i] += values[i] * other.size_of(other.unit).value_or(1);
        }
      }
      const Numbers values = numbers(whole);
      for (const auto& entry : sums) {
        const auto agrees = [&](std::size_t i) {
          return std::abs(values[i] * column.size_of(column.unit).value_or(1) - entry.second[i]) <=
                 0.01 * entry.second[i];
        };
        if (share_where(0, values.size(), agrees) > 0.6) column.apart = Exclusion{Exclusion::Reason::kSumOfColumns};
      }
    }
    const auto is_apart = [&](std::size_t i) { return layout_.columns[i].apart.has_value(); };
    if (!all.empty() && std::ranges::all_of(all, is_apart)) layout_.columns[all.front()].apart.reset();
  }

  CsvLayout& layout_;
  const CsvRows& rows_;
  const LogOptions& options_;
  std::string place_;
  Numbers times_;
};

}  // namespace

void settle_from_rows(CsvLayout& layout, const CsvRows& rows, const LogOptions& options, const std::string& file) {
  Evidence(layout, rows, options, file).settle();
}

bool lost_its_start(const std::vector<std::string>& first, const std::vector<std::string>& second) {
  if (first.size() < second.size())
    return second.size() > 1 && (first.size() > 1 || !read_stamp(first.front()) || first.front().size() < 8);
  const auto stamp = read_stamp(second.front());
  const bool has_fixed_width = stamp && (stamp->spelling != Stamp::Spelling::kNumber || stamp->whole_s > kYear2001S);
  if (!has_fixed_width || first.front().size() >= second.front().size()) return false;
  const auto time = TimeAxis::starting_at(*stamp, std::nullopt).parse(first.front());
  return !time || std::abs(*time) > kDayS || read_stamp(first.front()).value_or(*stamp).spelling != stamp->spelling;
}

}  // namespace truewatt

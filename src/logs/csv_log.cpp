#include "logs/csv_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "logs/log_devices.hpp"

namespace truewatt {
namespace {

constexpr int kMostDevices = 4096;

/// How loggers say that they got no reading: "[N/A]", "[Not Supported]", "-", "NaN" or nothing.
bool says_absent(std::string_view cell) {
  const std::string word = lower(cell);
  return cell.empty() || cell.front() == '[' || word == "n/a" || word == "na" || word == "-" || word == "nan" ||
         word == "null" || word == "none" || word == "err!";
}

std::optional<double> read_status(std::string_view cell, Quantity quantity, char decimal_mark) {
  if (quantity == Quantity::kClockEvents) {
    std::uint64_t bits = 0;
    const bool good = cell.starts_with("0x") &&
                      std::from_chars(cell.data() + 2, cell.data() + cell.size(), bits, 16).ec == std::errc{};
    return good ? std::optional(static_cast<double>(bits & 0xFFFFFFFFU)) : std::nullopt;
  }
  if (quantity == Quantity::kPerformanceState && cell.starts_with('P')) cell.remove_prefix(1);
  const auto number = leading_number(cell, decimal_mark);
  return number ? std::optional(number->number) : std::nullopt;
}

class RowReader {
 public:
  RowReader(const std::string& path, const LogOptions& options)
      : reader_(path), options_(options), layout_(read_layout(reader_, options)) {}

  Measurement read() && {
    while (reader_.next()) take_row();
    const std::string& file = reader_.lines().name();
    if (rows_ == 0 || skipped_ > rows_) {
      throw Error(skipped_ > 0 ? first_skip_ : reader_.lines().place() + ": there is a header but no row of readings",
                  skipped_ > 0 ? remedy_ : "check that the logger ran, and that the file was not cut off");
    }
    Measurement log{
        .file = file, .format = layout_.from_nvidia_smi ? "nvidia-smi-csv" : "csv", .axis = axis_.value_or(TimeAxis{})};
    if (skipped_ > 0) {
      log.warnings.push_back({WarningCode::kSkippedRows, "",
                              fmt::format("{} of {} rows {} left out, the first at {}", skipped_, skipped_ + rows_,
                                          skipped_ == 1 ? "was" : "were", first_skip_),
                              remedy_});
    }
    add_devices(layout_, std::move(groups_), options_, log);
    return log;
  }

 private:
  void skip(const std::string& why, std::string_view remedy) {
    if (skipped_++ > 0) return;
    first_skip_ = reader_.lines().place() + ": " + why;
    remedy_ = remedy;
  }

  [[nodiscard]] bool is_header_or_comment() const {
    const std::string_view first = reader_.cell(0);
    return first.starts_with('#') || (!first.empty() && std::isalpha(static_cast<unsigned char>(first.front())) != 0 &&
                                      lower(first).starts_with(lower(layout_.columns.front().name)) &&
                                      layout_.columns.front().role != Column::Role::kIdentity);
  }

  /// A last line with no ending may have lost digits of its last cell, which then no longer looks like those above.
  bool is_cut_off() {
    const auto& cells = reader_.cells();
    const std::size_t last = layout_.columns.size() - 1;
    if (cells.size() <= last) return cells.size() < widest_ || cells.size() <= layout_.readings.back();
    const std::size_t mark = cells[last].find_first_of(".,");
    const std::size_t tail = mark == std::string_view::npos ? cells[last].size() : 100 + cells[last].size() - mark;
    const bool matters = layout_.columns[last].role != Column::Role::kIgnored;
    if (reader_.lines().unterminated()) return matters && rows_ > 0 && tail < shortest_tail_;
    if (!cells[last].starts_with('[')) shortest_tail_ = std::min(shortest_tail_, tail);
    return false;
  }

  void take_row() {
    if (is_header_or_comment()) return;
    if (is_cut_off()) {
      skip("the row is cut off", "stop the logger before copying its file, if the missing time matters");
      return;
    }
    const auto& cells = reader_.cells();
    if (!std::all_of(cells.begin() + static_cast<std::ptrdiff_t>(std::min(cells.size(), layout_.columns.size())),
                     cells.end(), [](std::string_view cell) { return cell.empty(); })) {
      skip(fmt::format("the row has {} cells for {} columns", cells.size(), layout_.columns.size()),
           "check the header or --columns, and put numbers with decimal commas in quotes");
      return;
    }
    const std::optional<double> stamp = layout_.time ? read_time() : 0;
    if (!stamp || !read_values()) return;
    RowGroup& group = group_of_row();
    const double time = layout_.time ? *stamp : static_cast<double>(group.rows) * options_.interval_s.value_or(0);
    if (group.rows > 0 && time < group.last_time - kSmallStepBack) {
      throw Error(
          fmt::format("{}: time goes back by {}", reader_.lines().place(), format_duration(group.last_time - time)),
          "sort the rows by time, or split the file where the clock changed or the logger restarted");
    }
    ++rows_;
    ++group.rows;
    widest_ = std::max(widest_, std::min(cells.size(), layout_.columns.size()));
    latest_ = time;
    group.last_time = std::max(time, group.last_time);
    for (std::size_t i = 0; i < values_.size(); ++i)
      group.add(i, layout_.columns[layout_.readings[i]], group.last_time, values_[i]);
  }

  std::optional<double> read_time() {
    std::string_view text = reader_.cell(*layout_.time);
    if (layout_.date && text.find(':') < 3) text = joined_ = fmt::format("{} {}", reader_.cell(*layout_.date), text);
    // A first line that lost its start can still look like a number; the rows after it then do not fit the axis.
    if (rows_ == 0) axis_ = TimeAxis::starting_at(text, layout_.columns[*layout_.time].unit, reader_.decimal_mark());
    const auto time = axis_ ? axis_->parse(text, latest_) : std::nullopt;
    constexpr double kCentury = 3e9;
    if (time && std::abs(*time) < kCentury) return time;
    skip(quote(text) + " is not a time",
         "write times as seconds, or with the year first, like 2024-03-15 13:57:59.791");
    return std::nullopt;
  }

  bool read_values() {
    values_.clear();
    for (const std::size_t index : layout_.readings) {
      const Column& column = layout_.columns[index];
      const std::string_view cell = reader_.cell(index);
      if (is_status(column.quantity)) {
        values_.push_back(read_status(cell, column.quantity, reader_.decimal_mark()));
        continue;
      }
      auto number = leading_number(cell, reader_.decimal_mark());
      if (number && number->rest.starts_with('.')) number = leading_number(cell);
      const auto size_of = is_power(column.quantity) ? watts_per : joules_per;
      const auto unit = !number ? std::nullopt : number->rest.empty() ? column.unit : size_of(number->rest);
      if (number && number->rest.empty() && !unit) {
        throw Error(fmt::format("{}: column {} has no unit", reader_.lines().place(), quote(column.header)),
                    "add it to the header, such as 'power [W]' or 'energy [uJ]', or rename the columns with --columns");
      }
      if (!unit && !says_absent(cell)) {
        skip(fmt::format("{} in column {} is not a reading", quote(cell), quote(column.name)),
             "write plain numbers, with no separators between thousands");
        return false;
      }
      values_.push_back(unit ? std::optional(number->number * *unit) : std::nullopt);
    }
    return true;
  }

  RowGroup& group_of_row() {
    key_.clear();
    for (const std::size_t index : layout_.identities) (key_ += reader_.cell(index)) += '\n';
    const int number = keys_.intern(key_);
    if (number < static_cast<int>(groups_.size())) return groups_[number];
    if (number >= kMostDevices) {
      throw Error(reader_.lines().place() + ": more than the limit of 4,096 devices",
                  "check that the index, uuid or device column names devices");
    }
    RowGroup& group = groups_.emplace_back(layout_.readings.size());
    for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
      const bool tells =
          layout_.columns[i].role == Column::Role::kFact || std::ranges::count(layout_.identities, i) > 0;
      if (tells && !says_absent(reader_.cell(i))) group.facts[layout_.columns[i].fact] = reader_.cell(i);
    }
    return group;
  }

  static constexpr double kSmallStepBack = 0.05;  // as when the clock is being corrected

  CsvReader reader_;
  const LogOptions& options_;
  CsvLayout layout_;
  std::optional<TimeAxis> axis_;
  NameTable keys_;
  std::vector<RowGroup> groups_;
  std::vector<std::optional<double>> values_;
  std::string key_;
  std::string joined_;
  std::string first_skip_;
  std::string remedy_;
  std::size_t rows_ = 0;
  std::size_t skipped_ = 0;
  std::size_t widest_ = 0;
  std::size_t shortest_tail_ = std::string_view::npos;
  double latest_ = 0;
};

}  // namespace

Measurement read_csv_log(const std::string& path, const LogOptions& options) { return RowReader(path, options).read(); }

}  // namespace truewatt

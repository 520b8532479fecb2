#include <fmt/format.h>
#include <algorithm>
#include <cctype>
#include <cmath>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/csv/csv_reader.hpp"
#include "importers/csv/quick_rows.hpp"
#include "importers/csv/row_devices.hpp"
#include "importers/csv/run_table.hpp"
#include "importers/layout/cells.hpp"
#include "importers/layout/csv_layout.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

/// PowerJoular may leave each field of its clock unpadded or start it with a blank, so "12:0:1.53" has 53 ms.
std::string with_padded_milliseconds(std::string_view stamp) {
  std::string padded;
  for (const char c : stamp) {
    if (c != ' ' || (!padded.empty() && std::isdigit(static_cast<unsigned char>(padded.back())) != 0)) padded += c;
  }
  const std::size_t point = padded.rfind('.');
  if (point != std::string::npos && padded.rfind(':') < point && padded.size() - point < 4)
    padded.insert(point + 1, 4 - (padded.size() - point), '0');
  return padded;
}

class RowReader {
 public:
  explicit RowReader(LogBuilder& builder)
      : builder_(builder),
        layout_(read_layout(builder.lines, builder.options)),
        reader_(builder.lines),
        turn_(layout_.first_turn) {
    for (std::size_t k = 0; k < layout_.readings.size(); ++k) {
      if (layout_.columns[layout_.readings[k]].carries_energy()) amounts_.push_back(k);
    }
  }

  void read() && {
    builder_.log.format = name_of(layout_.dialect);
    builder_.may_be_unsorted = layout_.newest_first;
    if (layout_.time) builder_.clock.state_unit(seconds_per(layout_.columns[*layout_.time].unit));
    for (const std::string& assumption : layout_.assumptions) builder_.warn(WarningCode::kAssumed, assumption, "");
    const bool is_usual =
        layout_.time && !layout_.date && reader_.separator() == ',' && layout_.decimal_mark == '.' &&
        layout_.turns == 1 && !layout_.values &&
        std::ranges::none_of(layout_.columns, [](auto& one) { return one.own_decimal_mark.has_value(); }) &&
        layout_.dialect != Dialect::kPowerJoular && !contains(builder_.lines.opening(), "\"");
    while (builder_.lines.number() < layout_.header_line) {
      const auto title = builder_.lines.next();
      if (!title) return;
      if (!layout_.time) builder_.take_stamp_line(*title);
    }
    if (layout_.has_row_per_run) return read_runs(builder_, layout_, reader_, devices_);
    if (is_usual) read_quick_rows(builder_.lines, layout_, [&](const QuickRows& block) { take_quick_rows(block); });
    while (reader_.next()) take_row();
  }

 private:
  struct Known {
    std::uint64_t identity = 0;
    const RowTargets* group = nullptr;
    double status_due = -kForever;
  };

  void take_quick_rows(const QuickRows& block) {
    const std::size_t width = layout_.readings.size();
    const double* next_values = block.values.data();
    const QuickRow* last_taken = nullptr;
    double whole_s = kForever;  // of the row before, if rows of that second need no look at the clock
    double second_s = 0;
    for (const QuickRow& row : block.rows) {
      const double* const values = std::exchange(next_values, next_values + width);
      builder_.lines.count_lines(1);
      Known& known = known_[row.identity >> (64 - kKnownBits)];
      if (!row.is_plain || known.identity != row.identity || known.group == nullptr) [[unlikely]] {
        const bool has_hole = LineReader::has_hole(row.line);
        if (has_hole) builder_.lines.count_hole();
        const RowTargets* group = !has_hole && reader_.take(row.line) ? take_row() : nullptr;
        if (row.is_plain) known = {row.identity, group};
        whole_s = kForever;
        continue;
      }
      if (row.is_dated && row.whole_s == whole_s) {
        builder_.set_now(second_s + row.fraction_s);
      } else {
        whole_s = kForever;
        if (!builder_.take_stamp(
                {row.is_dated ? Stamp::Spelling::kDateTime : Stamp::Spelling::kNumber, row.whole_s, row.fraction_s}))
          continue;
        second_s = builder_.now().value_or(0) - row.fraction_s;
        if (row.is_dated && !builder_.clock.counts_rows()) whole_s = row.whole_s;
      }
      LogColumn* const* const columns = known.group->columns.data();
      for (const std::size_t k : amounts_) builder_.put_amount(columns[k], values[k]);
      if (second_s + row.fraction_s >= known.status_due) [[unlikely]]
        take_statuses(row, known);
      last_taken = &row;
    }
    if (last_taken != nullptr && reader_.take(last_taken->line)) is_cut_off();
  }

  [[gnu::noinline]] void take_statuses(const QuickRow& row, Known& known) {
    known.status_due = kForever;
    for (std::size_t k = 0; k < layout_.readings.size(); ++k) {
      LogColumn* column = known.group->columns[k];
      if (column == nullptr || !is_status(column->spec.quantity)) continue;
      if (builder_.now() >= column->due()) builder_.put(column, row.status(layout_.readings[k], column->spec.quantity));
      known.status_due = std::min(known.status_due, column->due());
    }
  }

  /// Comments, repeated headers, and the footers and marks of the tools that are known to write them.
  bool is_no_data() {
    const auto& cells = reader_.cells();
    if (cells.front().starts_with('#') || (layout_.dialect == Dialect::kPmt && cells.front() == "M")) return true;
    if (layout_.time == 0 && cells.size() == 2 && cells.back().empty() && !layout_.keys.empty()) return true;
    if (!layout_.time && cells.size() == 1 && builder_.take_stamp_line(cells.front())) return true;
    if (layout_.dialect == Dialect::kPowerGadget && contains(cells.front(), "=")) return true;
    if (layout_.dialect == Dialect::kHwinfo && cells.front().empty()) return true;
    if (!is_header(cells, reader_.separator())) return false;
    for (const std::size_t i : layout_.readings) {
      if (!builder_.options.columns.empty() || cells.size() == 1 ||
          lower(describe_column(reader_.cell(i)).header) == lower(layout_.columns[i].header))
        continue;
      throw Error(reader_.lines().place() + ": a header with other columns starts here",
                  "split the file there, and give both parts");
    }
    return true;
  }

  /// A last line with no ending may have lost digits of its last cell, which then no longer looks like those above.
  bool is_cut_off() {
    const auto& cells = reader_.cells();
    const std::size_t last = layout_.columns.size() - 1;
    if (cells.size() <= last)
      return cells.size() < widest_ || cells.size() <= std::max(last_needed(), layout_.time.value_or(0));
    const std::size_t tail = tail_of(cells[last]);
    const bool matters = layout_.columns[last].role != Column::Role::kIgnored;
    if (reader_.lines().unterminated()) return matters && widest_ > 0 && tail < shortest_tail_;
    if (!cells[last].starts_with('[')) shortest_tail_ = std::min(shortest_tail_, tail);
    return false;
  }

  [[nodiscard]] std::size_t last_needed() const {
    std::size_t last = 0;
    for (const std::size_t i : layout_.readings) last = layout_.columns[i].carries_energy() ? i : last;
    return last;
  }

  /// Null if the row gave nothing.
  const RowTargets* take_row() {
    const auto& cells = reader_.cells();
    const auto starts_with_digit = [](std::string_view cell) {
      return !cell.empty() && cell.front() >= '0' && cell.front() <= '9';
    };
    const bool may_be_no_data = cells.size() == 1 || cells.back().empty() || !starts_with_digit(cells.front());
    if (may_be_no_data && is_no_data()) return nullptr;
    if (is_cut_off()) return builder_.skip_cut_row(), nullptr;
    if (!std::all_of(cells.begin() + static_cast<std::ptrdiff_t>(std::min(cells.size(), layout_.columns.size())),
                     cells.end(), [](std::string_view cell) { return cell.empty(); })) {
      builder_.skip(fmt::format("the row has {} cells for {} columns", cells.size(), layout_.columns.size()),
                    "check the header or --columns, and put numbers with decimal commas in quotes");
      return nullptr;
    }
    const double before = builder_.now().value_or(0);
    if (!read_values() || (layout_.time && !take_time())) return nullptr;
    widest_ = std::max(widest_, std::min(cells.size(), layout_.columns.size()));
    if (layout_.poll_gap_s > 0 && builder_.now().value_or(0) - before > layout_.poll_gap_s) turn_ = 0;
    const RowTargets& group = devices_.targets_of(cells, turn_++ % layout_.turns);
    for (std::size_t i = 0; i < values_.size(); ++i)
      builder_.put(group.columns[i], values_[i] ? std::optional(values_[i].value_or(0) * group.scale) : std::nullopt);
    return &group;
  }

  bool take_time() {
    std::string text(reader_.cell(layout_.time.value_or(0)));
    if (layout_.date && text.find(':') < 3) text = fmt::format("{} {}", reader_.cell(*layout_.date), text);
    if (layout_.dialect == Dialect::kPowerJoular) text = with_padded_milliseconds(text);
    if (layout_.columns[layout_.time.value_or(0)].has_decimal_commas && !contains(text, ":"))
      text = ungrouped(text, ',');
    const auto stamp = read_time(text, layout_.decimal_mark);
    return stamp ? builder_.take_stamp(*stamp) : builder_.take_stamp(text);
  }

  bool read_values() {
    values_.clear();
    for (const std::size_t index : layout_.readings) {
      const Column& column = layout_.columns[index];
      const std::string_view cell = reader_.cell(index);
      values_.push_back(is_status(column.quantity) ? read_status(cell, column.quantity, layout_.decimal_mark)
                                                   : read_reading(cell, column, layout_.decimal_mark));
      if (values_.back() || is_status(column.quantity) || says_absent(cell) || column.only_if_named ||
          index == layout_.values)
        continue;
      builder_.skip(fmt::format("{} in column {} is not a reading", quote(cell), quote(column.name)),
                    "write plain numbers");
      return false;
    }
    return true;
  }

  LogBuilder& builder_;
  CsvLayout layout_;
  CsvReader reader_;
  std::size_t turn_;
  RowDevices devices_{builder_, layout_};
  static constexpr unsigned kKnownBits = 13;
  std::vector<Known> known_ = std::vector<Known>(1U << kKnownBits);
  std::vector<std::optional<double>> values_;
  std::vector<std::size_t> amounts_;  // among the readings
  std::size_t widest_ = 0;
  std::size_t shortest_tail_ = std::string_view::npos;
};

}  // namespace

void read_csv(LogBuilder& builder) { RowReader(builder).read(); }

}  // namespace truewatt

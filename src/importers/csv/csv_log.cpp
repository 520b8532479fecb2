#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <deque>
#include <set>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/sensor/presets.hpp"
#include "importers/csv/csv_layout.hpp"
#include "importers/csv/csv_reader.hpp"
#include "importers/csv/quick_rows.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

/// How loggers say that they got no reading: "[N/A]", "[Not Supported]", "-", "NaN" or nothing.
bool says_absent(std::string_view cell) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"n/a", "na", "-", "--", "nan", "null", "none", "err!", "#n/a", "unavailable", "unknown", "undefined"});
  return cell.empty() || cell.front() == '[' || lower(cell).starts_with("n/a") ||
         std::ranges::count(kWords, lower(cell)) > 0;
}

/// Such as "P0", "0x0000000000000004" or "45 %".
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

/// "1,200.25", "1.200,25" or "1 200,25" without what stands between its thousands.
std::string ungrouped(std::string_view cell, char decimal_mark) {
  std::string plain;
  const auto is_digit = [&](std::size_t at) { return at < cell.size() && cell[at] >= '0' && cell[at] <= '9'; };
  for (std::size_t at = 0; at < cell.size(); ++at) {
    const std::size_t next =
        std::min(cell.find_first_not_of(decimal_mark == '.' ? ",' \u00a0\u202f" : ".' \u00a0\u202f", at), cell.size());
    if (next > at && at > 0 && is_digit(next) && is_digit(next + 1) && is_digit(next + 2) && !is_digit(next + 3))
      at = next;
    plain += cell[at];
  }
  return plain;
}

std::string id_of_group(const Facts& facts, std::size_t position, bool is_gpu) {
  const std::string host = facts.contains("host") ? facts.at("host") + ":" : "";
  for (const char* key : {"index", "gpu", "device"}) {
    const std::string value = fact(facts, key);
    if (value.starts_with("card") && parse_number(value.substr(4))) return host + "gpu" + value.substr(4);
    if (!value.empty())
      return host + (parse_number(value) ? (key == std::string("device") && !is_gpu ? "device" : "gpu") : "") + value;
  }
  return host + (is_gpu || facts.size() > facts.count("host") ? fmt::format("gpu{}", position) : "");
}

class RowReader {
 public:
  explicit RowReader(LogBuilder& builder)
      : builder_(builder),
        layout_(read_layout(builder.lines, builder.options)),
        reader_(builder.lines),
        turn_(layout_.first_turn) {}

  void read() && {
    builder_.log.format = name_of(layout_.dialect);
    if (layout_.dialect == Dialect::kZeusWindows) return read_zeus_windows(builder_);
    builder_.may_be_unsorted = layout_.newest_first;
    if (layout_.time) builder_.clock.state_unit(seconds_per(layout_.columns[*layout_.time].unit));
    for (const std::string& assumption : layout_.assumptions) builder_.warn(WarningCode::kAssumed, assumption, "");
    const bool is_usual = layout_.time && !layout_.date && reader_.separator() == ',' && layout_.decimal_mark == '.' &&
                          layout_.turns == 1 && !contains(builder_.lines.opening(), "\"");
    while (builder_.lines.number() < layout_.header_line) {
      const auto title = builder_.lines.next();
      if (!title) return;
      if (!layout_.time) builder_.take_stamp_line(*title);
    }
    if (is_usual)
      read_quick_rows(builder_.lines, layout_,
                      [&](const auto& rows, const auto& values) { take_quick_rows(rows, values); });
    while (reader_.next()) take_row();
  }

 private:
  using Group = std::vector<LogColumn*>;  // per reading column

  void take_quick_rows(const std::vector<QuickRow>& rows, const std::vector<double>& values) {
    const std::size_t width = layout_.readings.size();
    Stamp stamp;
    double second_s = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const QuickRow& row = rows[i];
      builder_.lines.count_lines(1);
      Known& known = known_[(row.identity * 0x9E3779B97F4A7C15) >> (64 - kKnownBits)];
      if (!row.is_plain || known.identity != row.identity || known.group == nullptr) {
        const Group* group = reader_.take(row.line) ? take_row() : nullptr;
        if (row.is_plain) known = {row.identity, group};
        stamp = {};
        continue;
      }
      if (row.is_dated && row.whole_s == stamp.whole_s && !builder_.clock.counts_rows()) {
        builder_.set_now(second_s + row.fraction_s);
      } else {
        stamp = {row.is_dated ? Stamp::Spelling::kDateTime : Stamp::Spelling::kNumber, row.whole_s, row.fraction_s};
        if (!builder_.take_stamp(stamp)) {
          stamp = {};
          continue;
        }
        second_s = builder_.now().value_or(0) - row.fraction_s;
      }
      for (std::size_t k = 0; k < width; ++k) {
        LogColumn* column = (*known.group)[k];
        if (column == nullptr || !column->wants(second_s + row.fraction_s)) continue;
        const double value = values[i * width + k];
        if (is_status(column->spec.quantity)) {
          const std::string_view rest = row.line.substr(static_cast<std::size_t>(value));
          builder_.put(column, read_status(trim(rest.substr(0, rest.find(','))), column->spec.quantity, '.'));
        } else {
          std::isnan(value) ? builder_.put(column, std::nullopt) : builder_.put(column, value);
        }
      }
      last_line_ = row.line;
    }
    if (!last_line_.empty() && reader_.take(std::exchange(last_line_, {}))) is_cut_off();
  }

  /// Comments, repeated headers, and the footers and marks of the tools that are known to write them.
  bool is_no_data() {
    const auto& cells = reader_.cells();
    if (cells.front().starts_with('#') || (layout_.dialect == Dialect::kPmt && cells.front() == "M")) return true;
    if (layout_.time == 0 && cells.size() == 2 && cells.back().empty() && !layout_.identities.empty()) return true;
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
    const std::size_t mark = cells[last].find_first_of(".,");
    const std::size_t tail = mark == std::string_view::npos ? cells[last].size() : 100 + cells[last].size() - mark;
    const bool matters = layout_.columns[last].role != Column::Role::kIgnored;
    if (reader_.lines().unterminated()) return matters && !groups_.empty() && tail < shortest_tail_;
    if (!cells[last].starts_with('[')) shortest_tail_ = std::min(shortest_tail_, tail);
    return false;
  }

  [[nodiscard]] std::size_t last_needed() const { return layout_.readings.empty() ? 0 : layout_.readings.back(); }

  /// Null if the row gave nothing.
  const Group* take_row() {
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
    if (!read_values() || (layout_.time && !read_time())) return nullptr;
    widest_ = std::max(widest_, std::min(cells.size(), layout_.columns.size()));
    if (layout_.poll_gap_s > 0 && builder_.now().value_or(0) - before > layout_.poll_gap_s) turn_ = 0;
    const Group& group = group_of_row(turn_++ % layout_.turns);
    for (std::size_t i = 0; i < values_.size(); ++i) builder_.put(group[i], values_[i]);
    return &group;
  }

  bool read_time() {
    const std::string_view text = reader_.cell(layout_.time.value_or(0));
    const bool needs_date = layout_.date && text.find(':') < 3;
    return builder_.take_stamp(needs_date ? fmt::format("{} {}", reader_.cell(*layout_.date), text) : text,
                               layout_.decimal_mark);
  }

  bool read_values() {
    values_.clear();
    for (const std::size_t index : layout_.readings) {
      const Column& column = layout_.columns[index];
      const std::string_view cell = reader_.cell(index);
      if (is_status(column.quantity)) {
        values_.push_back(read_status(cell, column.quantity, layout_.decimal_mark));
        continue;
      }
      auto number = leading_number(cell, layout_.decimal_mark);
      std::string plain;
      if (number && number->rest.starts_with('.') && !contains(cell, ",")) {
        number = leading_number(cell);
      } else if (number && !number->rest.empty() && !column.size_of(number->rest)) {
        number = leading_number(plain = ungrouped(cell, layout_.decimal_mark), layout_.decimal_mark);
      }
      const auto size = number ? column.size_of(number->rest.empty() ? column.unit : number->rest) : std::nullopt;
      if (!size && !says_absent(cell) && !column.only_if_named) {
        builder_.skip(fmt::format("{} in column {} is not a reading", quote(cell), quote(column.name)),
                      "write plain numbers");
        return false;
      }
      values_.push_back(size ? std::optional(number->number * *size) : std::nullopt);
    }
    return true;
  }

  const Group& group_of_row(std::size_t turn) {
    key_ = std::to_string(turn);
    for (const std::size_t index : layout_.identities) (key_ += '\n') += reader_.cell(index);
    const auto number = static_cast<std::size_t>(keys_.intern(key_));
    if (number < groups_.size()) return groups_[number];
    if (number == LogBuilder::kMostDevices)
      throw Error(reader_.lines().place() + ": more than the limit of 4,096 devices",
                  "check that the index, uuid or device column names devices");
    Facts facts;
    for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
      const bool tells =
          layout_.columns[i].role == Column::Role::kFact || std::ranges::count(layout_.identities, i) > 0;
      if (tells && !says_absent(reader_.cell(i))) facts[layout_.columns[i].fact] = reader_.cell(i);
    }
    if (layout_.turns > 1) facts[layout_.from_nvidia_smi() ? "index" : "device"] = std::to_string(turn);
    std::string group_id = id_of_group(facts, number, layout_.from_nvidia_smi());
    // Two hosts' logs put together have the same indices, and other UUIDs.
    if (group_ids_.find(group_id) >= 0) group_id += fmt::format("#{}", number);
    group_ids_.intern(group_id);
    Group& group = groups_.emplace_back();
    for (const std::size_t index : layout_.readings)
      group.push_back(open_column(layout_.columns[index], group_id, facts));
    return group;
  }

  LogColumn* open_column(const Column& column, const std::string& group_id, Facts facts) {
    const bool names_device = !group_id.empty() && !group_id.ends_with(':');
    const bool own_name = !column.device.empty() && !(column.device == "gpu" && names_device);
    const std::string id =
        group_id + (!own_name ? (names_device ? "" : "device0") : (names_device ? "-" : "") + column.device);
    const DeviceKind kind = column.from_nvidia_smi || column.device == "gpu"
                                ? DeviceKind::kGpu
                                : column.kind.value_or(kind_of_device(id.substr(id.rfind(':') + 1)));
    Device device{id, kind, fact(facts, "name")};
    facts.erase("name");
    from_facts(std::move(facts), device);
    if (builder_.options.column.empty()) device.apart = column.apart;
    ColumnSpec spec{column.name, column.quantity, column.unit, column.per_interval, column.only_if_named,
                    {},          column.header};
    if (layout_.dialect == Dialect::kPowerGadget) spec.model = exact_counter();
    if (const LogColumn* same = builder_.column(device, spec); same != nullptr && opened_.contains(same))
      spec.name += fmt::format(" #{}", opened_.size());
    return *opened_.insert(builder_.column(device, spec)).first;
  }

  struct Known {
    std::uint64_t identity = 0;
    const Group* group = nullptr;
  };

  LogBuilder& builder_;
  CsvLayout layout_;
  CsvReader reader_;
  std::size_t turn_;
  NameTable keys_;
  NameTable group_ids_;
  std::deque<Group> groups_;
  std::set<LogColumn*, std::less<>> opened_;
  static constexpr unsigned kKnownBits = 13;
  std::vector<Known> known_ = std::vector<Known>(1U << kKnownBits);
  std::vector<std::optional<double>> values_;
  std::string key_;
  std::string_view last_line_;
  std::size_t widest_ = 0;
  std::size_t shortest_tail_ = std::string_view::npos;
};

}  // namespace

void read_csv(LogBuilder& builder) { RowReader(builder).read(); }

}  // namespace truewatt

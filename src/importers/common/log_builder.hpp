#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include "core/formats/facts.hpp"
#include "importers/common/log_clock.hpp"
#include "importers/common/log_column.hpp"
#include "importers/common/placement.hpp"
#include "importers/io/line_reader.hpp"

namespace truewatt {

/// What every reader fills: devices, their columns, and an account of what was left out.
class LogBuilder {
 public:
  static constexpr std::size_t kMostDevices = 4096;
  static constexpr std::size_t kMostChannels = 32768;

  LogBuilder(LineReader& its_lines, const LogOptions& its_options)
      : lines(its_lines), options(its_options), clock(its_lines, its_options) {}

  /// The next line that is not blank. Shell loops print the time on a line before each poll or, if `prefixed`, in front
  /// of each line. Such a time is taken off, and is that of the values that follow.
  std::optional<std::string_view> next_line(bool prefixed = true);
  /// The time, if the line is nothing else.
  static std::optional<Stamp> stamp_of_line(std::string_view line);
  /// Whether the line is nothing but a time, which is then that of the values that follow.
  bool take_stamp_line(std::string_view line);
  /// Makes the log's own stamp the time of the values that follow. False, with the row counted as skipped, if it is
  /// none.
  bool take_stamp(std::string_view text, char decimal_mark = '.');
  bool take_stamp(const Stamp& stamp);

  /// Finds or adds it. Both references hold until `finish`.
  Device& device(const Device& wanted);
  /// Null if it is not the one that --column asks for.
  LogColumn* column(const Device& its_device, const ColumnSpec& spec);
  /// Adds a value at the present time, or else by --interval.
  [[gnu::noinline]] void put(LogColumn* to, std::optional<double> value) {
    const bool is_in_order = to != nullptr && now_ && *now_ >= to->last_time;
    is_in_order ? to->add(*now_, value) : put_otherwise(to, value);
  }
  /// The same for NaN as absent, and quicker.
  [[gnu::always_inline]] void put_amount(LogColumn* to, double value) {
    if (to == nullptr || !now_ || !to->add_usual(*now_, value)) [[unlikely]]
      put(to, std::isnan(value) ? std::nullopt : std::optional(value));
  }
  void put(const Device& its_device, const ColumnSpec& spec, std::optional<double> value) {
    put(column(its_device, spec), value);
  }

  /// For the account of a column that gives no energy. `device` is that of one that might.
  void note_column(const std::string& name, ColumnUse use, const std::string& device = {});
  void skip(const std::string& why, std::string_view remedy);
  void skip_cut_row() {
    skip("the row is cut off", "stop the logger before copying its file, if the missing time matters");
  }
  void warn(WarningCode code, std::string observation, std::string advice);
  [[nodiscard]] std::optional<double> now() const { return now_; }
  /// For a stamp that differs from the last only in its fraction of a second.
  void set_now(double time) { now_ = time; }
  Measurement finish() &&;

  LineReader& lines;
  const LogOptions& options;
  LogClock clock;
  Measurement log;  ///< for the format, regions and processes
  bool may_be_unsorted = false;
  FreeNames free_names;

 private:
  void put_otherwise(LogColumn* to, std::optional<double> value);
  void require_readings() const;
  void warn_of_skipped_rows();
  void take_tracks();
  void account_for_columns();

  std::deque<Device> devices_;
  std::map<std::string, Device*> device_by_id_;
  std::deque<LogColumn> columns_;
  std::map<std::pair<std::string, std::string>, LogColumn*> column_by_name_;
  struct Noted {
    ColumnUse use;
    std::string device;
    std::size_t position;
  };
  std::map<std::string, Noted> noted_;
  std::set<std::string> named_;
  std::optional<double> now_;
  std::size_t skipped_ = 0;
  std::string first_skip_;
  std::string remedy_;
};

/// "gpu0", with whatever is known of it.
Device logged_gpu(std::string_view number, std::string name = "", Facts facts = {});
/// Watts or joules from text such as "56.1 W", or from a bare number in `unit`. Nothing for "N/A" and the like.
std::optional<double> read_amount(std::string_view text, std::string_view unit = "W");

}  // namespace truewatt

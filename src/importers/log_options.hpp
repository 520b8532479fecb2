#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/data/log_account.hpp"
#include "core/time/stamp.hpp"
#include "core/time/time_zone.hpp"

namespace truewatt {

/// What settles the things that a log leaves open.
struct LogOptions {
  std::vector<std::string> named;    ///< the power or energy columns to use; empty for the best
  std::vector<std::string> columns;  ///< names for a file that has no header
  std::optional<double> interval_s;  ///< spacing for a file that has no times
  bool every_column = false;         ///< keep all of a device's power columns, not only the best
  std::string unit;                  ///< of readings that state none
  std::optional<double> time_unit_s;
  DateOrder date_order = DateOrder::kUnknown;
  std::optional<TimeZone> zone;
  std::size_t gpu_count = 0;      ///< that take turns in rows with nothing to tell them apart; 0 to go by the data
  bool per_interval = false;      ///< each value of a plain CSV covers the time since the row before
  std::vector<std::string> keys;  ///< the columns that tell rows apart; empty to go by the data
  std::optional<bool> rows_are_runs;
  std::optional<GapRule> gaps;

  /// Whether --column names it, in any letter case.
  [[nodiscard]] bool names(std::string_view column) const {
    return std::ranges::any_of(named, [&](const std::string& one) { return lower(one) == lower(column); });
  }
};

/// The file would be read with this option, or for kColumn without it. Among several files, that tells which of them
/// each option is meant for.
class OptionError : public Error {
 public:
  enum class Option { kInterval, kColumns, kColumn };
  OptionError(Option its_option, const std::string& cause, std::string remedy)
      : Error(cause, std::move(remedy)), option(its_option) {}
  Option option;
};

}  // namespace truewatt

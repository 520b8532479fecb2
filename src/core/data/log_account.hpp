#pragma once

#include <string>
#include <vector>
#include "core/base/names.hpp"
#include "core/time/interval.hpp"

namespace truewatt {

/// What one value of a log says.
enum class ValueKind {
  kSample,   ///< power, as the sensor showed it then
  kMean,     ///< power over the time since the row before
  kCounter,  ///< energy so far
  kStep,     ///< energy since the row before
};
template <>
struct Names<ValueKind> {
  static constexpr std::array<std::string_view, 4> kAll{"sample", "interval mean", "counter", "interval energy"};
};

/// What a time with no rows means.
enum class GapRule {
  kHold,    ///< the reading stood still
  kSkip,    ///< the logger was off
  kBridge,  ///< the work went on
};
template <>
struct Names<GapRule> {
  static constexpr std::array<std::string_view, 3> kAll{"hold", "skip", "bridge"};
};

/// What became of a column that gives no energy. From `kLimit` on, it has to do with power and is left out.
enum class ColumnUse {
  kTime,
  kKey,
  kStatus,
  kNoPower,
  kLimit,
  kRepeats,
  kZero,
  kEmpty,
  kEstimate,
  kNotNamed,
  kNoUnit,
  kUnclear
};
template <>
struct Names<ColumnUse> {
  static constexpr std::array<std::string_view, 12> kAll{"time",     "key",       "status",  "no_power",
                                                         "limit",    "repeats",   "zero",    "empty",
                                                         "estimate", "not_named", "no_unit", "unclear"};
};
/// What follows "it" in a sentence.
inline std::string_view describe(ColumnUse use) {
  constexpr std::array<std::string_view, Names<ColumnUse>::kAll.size()> kWords{"gives the time",
                                                                               "names the device or run",
                                                                               "describes the device",
                                                                               "is not power or energy",
                                                                               "is a limit or a statistic",
                                                                               "repeats or lies within other columns",
                                                                               "is always 0",
                                                                               "has no values",
                                                                               "is an estimate, not a reading",
                                                                               "is not named by --column",
                                                                               "has no unit",
                                                                               "may be power or energy"};
  return kWords.at(static_cast<std::size_t>(use));
}

/// How one file was understood.
struct LogAccount {
  struct OtherColumn {
    std::string name;
    ColumnUse use = ColumnUse::kNoPower;
  };
  struct UsedColumn {
    std::string name;
    std::string unit;
    ValueKind kind = ValueKind::kSample;
    bool operator==(const UsedColumn&) const = default;
  };
  std::string file;
  std::string format;
  std::string times;  ///< how they are spelled, in words
  std::vector<UsedColumn> columns;
  std::size_t skipped_rows = 0;
  double shift_s = 0;
  std::vector<OtherColumn> other_columns;
  std::vector<std::string> named;  ///< those that --column gave and that it has, in small letters
};

/// Whose a process is, as a measured command sees it.
enum class Whose { kUnknown, kOwn, kOther };
template <>
struct Names<Whose> {
  static constexpr std::array<std::string_view, 3> kAll{"unknown", "own", "other"};
};

/// How busy a process kept a device for a while.
struct ProcessActivity {
  std::string device;
  int process = 0;  ///< 0 for all of its owner's together
  std::string name;
  Interval time;
  std::optional<double> busy;  ///< from 0 to 1; absent if the driver does not tell
  double memory_mib = 0;
  Whose owner = Whose::kOther;
};

}  // namespace truewatt

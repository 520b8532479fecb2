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

/// How one file was understood.
struct LogAccount {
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
};

/// How busy a process kept a device for a while.
struct ProcessActivity {
  std::string device;
  int process = 0;
  std::string name;
  Interval time;
  double busy = 0;
};

}  // namespace truewatt

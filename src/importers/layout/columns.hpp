#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/log_account.hpp"
#include "core/sensor/device_parts.hpp"

namespace truewatt {

/// What the header of a column says about it.
struct Column {
  enum class Role {
    kIgnored,
    kTime,
    kDate,
    kReading,
    kIdentity,
    kFact,
    // In a table with a row per run:
    kLength,
    kEnd,  ///< in place of a length
    kRunName,
    kRunId,  ///< rows that share it hold sums so far
    kPue,    ///< by which the energies were multiplied
  };
  Role role = Role::kIgnored;
  std::string header;              ///< as written
  std::string name;                ///< without its unit
  std::vector<std::string> words;  ///< of the name, in small letters
  Quantity quantity = Quantity::kPower;
  std::string unit;    ///< empty if it is not stated
  std::string device;  ///< named by the header, as in "gpu0 power [W]"; else the row says which
  std::string host;    ///< or run, where the header starts with one
  std::string fact;    ///< the key under which a fact or an identity is kept
  bool from_nvidia_smi = false;
  std::optional<DeviceKind> kind;  ///< where the format tells; else the device's name does
  bool per_interval = false;
  bool only_if_named = false;
  bool zero_if_missing = false;
  bool is_statistic = false;  ///< such as the highest power
  bool is_shared = false;     ///< the rows of one poll all repeat it
  bool has_decimal_commas = false;
  std::optional<char> own_decimal_mark;    ///< where its only mark stands between thousands
  ColumnUse unused = ColumnUse::kNoPower;  ///< why, if it is not read

  [[nodiscard]] bool carries_energy() const { return role == Role::kReading && !is_status(quantity); }
  /// Watts or joules per number, in `unit` or the one given.
  [[nodiscard]] std::optional<double> size_of(std::string_view its_unit) const;
  /// Whether its name has one of these words, which stand between blanks.
  [[nodiscard]] bool has_word(std::string_view these) const;
  void set_aside(ColumnUse why) { only_if_named = true, unused = why; }
};

Column describe_column(std::string_view header);
/// Makes it a reading of the device that its name tells, if `unit` is one of power or energy. A word such as "max"
/// prevents that, unless the user `insists`.
bool describe_by_unit(Column& column, std::string_view unit, bool insists = false);
/// The words as an id, such as "gpu0-memory".
std::string id_from(const std::vector<std::string>& words);

}  // namespace truewatt

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/data/channel.hpp"
#include "core/data/device.hpp"

namespace truewatt {

/// What the header of a CSV column says about it.
struct Column {
  enum class Role { kIgnored, kTime, kDate, kReading, kIdentity, kFact };
  Role role = Role::kIgnored;
  std::string header;  ///< as written
  std::string name;    ///< without its unit
  Quantity quantity = Quantity::kPower;
  std::string unit;    ///< empty if it is not stated
  std::string device;  ///< named by the header, as in "gpu0 power [W]"; else the row says which
  std::string fact;    ///< the key under which a fact or an identity is kept
  bool from_nvidia_smi = false;
  std::optional<DeviceKind> kind;  ///< where the format tells; else the device's name does
  bool per_interval = false;
  bool only_if_named = false;
  std::optional<Exclusion> apart;  ///< why it is not to be added to the others

  [[nodiscard]] bool carries_energy() const { return role == Role::kReading && !is_status(quantity); }
  /// Watts or joules per number, in `unit` or the one given.
  [[nodiscard]] std::optional<double> size_of(std::string_view its_unit) const;
};

Column describe_column(std::string_view header);
/// Makes it a reading of the device that its name tells, if `unit` is one of power or energy.
bool describe_by_unit(Column& column, std::string_view unit);

/// Tells the kind of a device from a name such as "gpu0", "accel2", "dram" or "node".
DeviceKind kind_of_device(std::string_view name);

}  // namespace truewatt

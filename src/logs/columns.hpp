#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/channel.hpp"

namespace truewatt {

/// What the header of a CSV column says about it.
struct Column {
  enum class Role { kIgnored, kTime, kDate, kReading, kIdentity, kFact };
  Role role = Role::kIgnored;
  std::string header;  ///< as written
  std::string name;    ///< without its unit
  Quantity quantity = Quantity::kPower;
  std::optional<double> unit;  ///< in seconds, watts or joules; absent if not stated
  std::string device;          ///< named by the header, as in "gpu0 power [W]"; else the row says which
  std::string fact;            ///< the key under which a fact or an identity is kept
  bool from_nvidia_smi = false;
};

Column describe_column(std::string_view header);

/// Tells the kind of a device from a name such as "gpu0", "accel2", "dram" or "node".
DeviceKind kind_of_device(std::string_view name);

}  // namespace truewatt

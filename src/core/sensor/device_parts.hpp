#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/data/device.hpp"

namespace truewatt {

/// Where in a machine a reading is taken.
enum class Part {
  kUnknown,
  kNode,
  kTotal,  ///< of whatever stands beside it
  kModule,
  kPackage,
  kCpu,     ///< a package, or one of the CPUs in it
  kCores,   ///< within a package
  kUncore,  ///< the same, as its graphics are
  kDram,
  kMemory,  ///< DRAM, or that of a GPU
  kGpu,
  kRail,  ///< of a board that has one per part
  kComponent,
};

/// What a name such as "package-0", "PP1", "gpu3" or "PSU2 input" says.
struct PartName {
  Part part = Part::kUnknown;
  std::string family;    ///< the same for numbered peers
  bool is_plain = true;  ///< each of its words is known
};
PartName read_part_name(std::string_view name);

DeviceKind kind_of(Part part);
inline DeviceKind kind_of_device(std::string_view name) { return kind_of(read_part_name(name).part); }
inline bool lies_in_package(Part part) { return part == Part::kCores || part == Part::kUncore; }

/// Feeds of their own stand side by side. The other views of a node lie one within the other, the innermost first, and
/// all other devices that have no parent yet within that.
void nest_in_nodes(std::span<Device* const> devices);

}  // namespace truewatt

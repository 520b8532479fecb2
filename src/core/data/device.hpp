#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "core/base/names.hpp"
#include "core/data/exclusion.hpp"

namespace truewatt {

/// What is only shown to the user. No decision rests on it.
using Labels = std::map<std::string, std::string>;

/// A module holds a GPU and a CPU, and is less than a node.
enum class DeviceKind { kGpu, kCpu, kMemory, kNode, kOther, kModule };
template <>
struct Names<DeviceKind> {
  static constexpr std::array<std::string_view, 6> kAll{"gpu", "cpu", "memory", "node", "other", "module"};
};

/// Numbered as NVML numbers them.
enum class ComputeMode { kDefault, kExclusiveThread, kProhibited, kExclusiveProcess };
template <>
struct Names<ComputeMode> {
  static constexpr std::array<std::string_view, 4> kAll{"default", "exclusive-thread", "prohibited",
                                                        "exclusive-process"};
};

struct DeviceIdentity {
  std::string uuid;       ///< given by its maker, and so the same wherever it is seen
  std::string local_key;  ///< in place of that; other machines may have the same
  std::string boot_id;    ///< of the machine on which `local_key` was seen
  std::string pci_address;
  std::optional<int> nvml_index;
  std::string host;  ///< in a log of several

  /// Tells it from the other devices of its machine. Empty if nothing does.
  [[nodiscard]] const std::string& key() const { return uuid.empty() ? local_key : uuid; }
  /// Tells it from the devices of all machines. Empty if nothing does.
  [[nodiscard]] std::string global_key() const { return uuid.empty() && !boot_id.empty() ? boot_id + local_key : uuid; }
};

struct PowerLimits {
  std::optional<double> default_w;
  std::optional<double> min_w;
  std::optional<double> max_w;
  std::optional<double> critical_w;  ///< at which it throttles at once
  std::string file;                  ///< in sysfs, that sets the limit of a device that NVML does not
};

struct Topology {
  bool includes_cpu = false;  ///< a GPU's readings include CPU cores
  bool integrated = false;    ///< a GPU lies within the CPU's package
  bool is_own_feed = false;   ///< an external meter, which lies within no other view of the node
  bool may_be_off = false;    ///< so that 0 W is a true reading
  bool is_of_many = false;    ///< a log's column that may be the sum over a whole cluster
  bool has_mig = false;
  std::string rapl_zone;
  std::string partition_mode;
  std::string second_die;                ///< its PCI address
  std::map<int, std::string> mig_uuids;  ///< by GPU instance, with blanks between those of one
};

/// Something that draws power. Devices form a tree, and a total never holds both a device and its parent.
struct Device {
  std::string id;  ///< such as "gpu0"
  DeviceKind kind = DeviceKind::kOther;
  std::string name;    ///< the product, if known
  std::string parent;  ///< the device whose readings include this one
  DeviceIdentity identity;
  std::string driver;
  std::string architecture;
  std::optional<Exclusion> left_out;  ///< of the default total
  std::optional<Exclusion> apart;     ///< of every total
  PowerLimits limits;
  Topology topology;
  std::optional<bool> persistence;
  std::optional<ComputeMode> compute_mode;
  Labels labels;

  /// The same for all processes of a node, whose ids for it may differ.
  [[nodiscard]] const std::string& key() const { return identity.key().empty() ? id : identity.key(); }
};

/// Tells a device's readings of power from its faults, whether they are live or recorded.
struct ValidRange {
  enum class Zero {
    kFailedPoll,
    kValidIfItLasts,  ///< a logger that could not get a reading often writes a lone 0
    kValid,
  };
  Zero zero = Zero::kValidIfItLasts;
  double max_w = 1e9;  ///< more than the device could ever draw

  /// `is_lone` if the polls just before and after are above 0 W.
  [[nodiscard]] bool holds(double watts, bool is_lone = false) const {
    return watts == 0 ? zero == Zero::kValid || (zero == Zero::kValidIfItLasts && !is_lone)
                      : watts > 0 && watts <= max_w;
  }
};

ValidRange valid_range(const Device& device);

}  // namespace truewatt

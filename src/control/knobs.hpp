#pragma once

#include <memory>
#include <vector>
#include "control/setting.hpp"
#include "sensors/gpu/nvml_session.hpp"

namespace truewatt {

/// What the present clock says of a lock. It is unclear where rest, power or heat may be holding the clock lower.
enum class LockEvidence { kHolds, kGone, kUnclear };

/// Reads and writes devices' settings. All of it throws Refusal.
class Knobs {
 public:
  /// A lock cannot be read, and is taken to be off.
  [[nodiscard]] double read(const Setting& setting);
  /// Reads it back where that is possible.
  void write(const Setting& setting);
  [[nodiscard]] LockEvidence evidence_of(const Setting& lock);
  /// In rising order; empty if the driver does not tell.
  [[nodiscard]] std::vector<double> clocks(const std::string& uuid, bool of_memory);

  /// What the requested settings mean for these devices, each value checked against its range. Nothing is changed.
  std::vector<Setting> plan(const RequestedSettings& requested, const std::vector<Device>& devices);

  /// Started on first use.
  const NvmlSession& driver();
  nvml::Handle gpu(const std::string& uuid);

 private:
  nvml::Status write_gpu(const Setting& setting);

  std::unique_ptr<NvmlSession> nvml_;
};

Setting setting_for(const Device& device, Knob knob, double value);

}  // namespace truewatt

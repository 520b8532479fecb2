#pragma once

#include <string>
#include <vector>
#include "control/knobs.hpp"
#include "control/mig_layout.hpp"

namespace truewatt {

/// Reads and changes one GPU's MIG layout. All of it throws an Error.
class MigGpu {
 public:
  MigGpu(Knobs& knobs, std::string device, std::string uuid);

  [[nodiscard]] const std::string& device() const { return device_; }
  [[nodiscard]] const std::string& uuid() const { return uuid_; }

  [[nodiscard]] MigLayout read() const;
  /// The present values of what a change of mode can lose, since before Hopper it resets the GPU.
  [[nodiscard]] std::vector<Setting> settings_at_risk() const;
  /// Also throws if that cannot be told.
  void require_unused() const;
  /// Finds what can be found without a change. While MIG is off, the driver does not name its profiles.
  void check(const MigRequest& request) const;
  /// Both leave alone the instances that are as wanted, and return the new layout in the order of the wanted one.
  /// If they throw, the change may be half made.
  MigLayout write(const MigRequest& request);
  MigLayout write(const MigLayout& wanted);

 private:
  void require(nvml::Status status, const std::string& action) const;
  [[nodiscard]] std::vector<MigProfile> profiles() const;
  [[nodiscard]] std::vector<nvml::ComputeInstanceProfile> compute_profiles(nvml::GpuInstance instance) const;
  [[nodiscard]] std::vector<MigLayout::Compute> computes_of(nvml::GpuInstance instance) const;
  [[nodiscard]] nvml::GpuInstance handle_of(const MigLayout::Instance& instance) const;
  void switch_mode(bool on);
  void empty(const MigLayout::Instance& instance);
  void make(MigLayout::Instance wanted, const MigLayout& present);

  Knobs& knobs_;
  const NvmlSession& driver_;
  std::string device_;
  std::string uuid_;
  nvml::Handle gpu_;
};

/// The GPUs among these devices. Throws a UsageError if there is none, or if one is not NVIDIA's.
std::vector<MigGpu> mig_gpus(Knobs& knobs, const std::vector<Device>& devices);

}  // namespace truewatt

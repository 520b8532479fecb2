#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace truewatt {

struct Hwmon {
  std::string name;
  std::filesystem::path folder;  ///< where its files are
};

/// Every hwmon chip of the host, once each.
std::vector<Hwmon> hwmon_chips();

struct PciGpu {
  std::string address;  ///< such as "0000:c1:00.0"
  std::filesystem::path folder;
  std::filesystem::path hwmon;  ///< empty if it has none
};

/// A vendor's GPUs in the order of their addresses, with each card's further functions left out.
std::vector<PciGpu> pci_gpus(const std::string& vendor);

}  // namespace truewatt

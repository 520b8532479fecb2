#pragma once

#include <filesystem>
#include <optional>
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

/// The NUMA node of a PCI device, which on a Grace machine is its socket.
std::optional<int> socket_of(const std::string& pci_address);

/// A vendor's GPUs in the order of their addresses, with each card's further functions left out.
std::vector<PciGpu> pci_gpus(const std::string& vendor);

}  // namespace truewatt

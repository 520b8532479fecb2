#include "sensors/common/sysfs.hpp"

#include <map>
#include <set>

#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(path, ignored);
}

std::string pci_address(const std::filesystem::path& folder) {
  for (const std::string& line : split(text_in(folder / "uevent"), '\n')) {
    if (line.starts_with("PCI_SLOT_NAME=")) return line.substr(line.find('=') + 1);
  }
  return contains(folder.filename().string(), ":") ? folder.filename() : folder.parent_path().filename();
}

}  // namespace

std::vector<Hwmon> hwmon_chips() {
  std::vector<Hwmon> chips;
  std::set<std::filesystem::path> seen;
  for (const auto& entry : entries_of(host_path("sys/class/hwmon"))) {
    // Older drivers, ACPI's among them, keep their files with the device.
    const bool is_old = !is_present(entry / "name") || text_in(entry / "device/name") == "power_meter";
    const std::filesystem::path folder = real_path(is_old ? entry / "device" : entry);
    if (seen.insert(folder).second) chips.push_back({text_in(folder / "name"), folder});
  }
  return chips;
}

std::optional<int> socket_of(const std::string& pci_address) {
  const auto node = PolledFile(host_path("sys/bus/pci/devices") / pci_address / "numa_node").number().value_or(-1);
  return node >= 0 && node < 4096 ? std::optional(static_cast<int>(node)) : std::nullopt;
}

std::vector<PciGpu> pci_gpus(const std::string& vendor) {
  std::vector<std::filesystem::path> folders;
  for (const auto& card : entries_of(host_path("sys/class/drm"))) {
    if (card.filename().string().starts_with("card")) folders.push_back(card / "device");
  }
  for (const auto& device : entries_of(host_path("sys/bus/pci/devices"))) {
    const std::string kind = text_in(device / "class");
    if (kind.starts_with("0x03") || kind.starts_with("0x12")) folders.push_back(device);
  }
  std::map<std::string, PciGpu> by_card;
  for (const auto& link : folders) {
    if (text_in(link / "vendor") != vendor) continue;
    PciGpu gpu{.folder = real_path(link)};
    gpu.address = pci_address(gpu.folder);
    if (const auto chips = entries_of(link / "hwmon"); !chips.empty()) gpu.hwmon = real_path(chips.front());
    const auto [kept, is_new] = by_card.emplace(gpu.address.substr(0, gpu.address.rfind('.')), gpu);
    if (!is_new && gpu.address < kept->second.address) kept->second = gpu;
  }
  std::vector<PciGpu> gpus;
  for (auto& entry : by_card) gpus.push_back(std::move(entry.second));
  return gpus;
}

}  // namespace truewatt

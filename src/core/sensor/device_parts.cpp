#include "core/sensor/device_parts.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/base/text.hpp"
#include "core/sensor/jetson_rails.hpp"

namespace truewatt {
namespace {

struct PartWords {
  Part part;
  std::string_view words;
};

/// The first that a name has decides, so "node0 gpu1" is a GPU and "cpu0 dram" is DRAM.
constexpr auto kPartWords = std::to_array<PartWords>({
    {Part::kRail, " vdd vddq vin pom "},
    {Part::kDram, " dram ram dimm ddr "},
    {Part::kMemory, " mem memory hbm vram "},
    {Part::kUncore, " pp1 uncore igpu gt gfx "},
    {Part::kGpu, " gpu gpus accel accelerator card nvidia nvml "},
    {Part::kCores, " pp0 core cores cor ia ecore "},
    {Part::kPackage, " package packages pkg socket sockets processor esocket "},
    {Part::kCpu, " cpu cpus "},
    {Part::kComponent, " disk disks ssd hdd nvme storage fan fans nic network ane npu tpu fpga display screen pump "},
    {Part::kNode,
     " node system sys wall psys server host machine platform plug outlet bmc ipmi dcmi pdu psu ps supply mains ups "
     "chassis inlet "},
    {Part::kModule, " module "},
    {Part::kPackage, " rapl "},
    {Part::kTotal, " total tot sum all combined overall "},
    {Part::kUnknown, " input output out ac dc die tile intel amd board device "},
});

/// In small letters, with a number as part of the word before it.
std::vector<std::string> tokens_of(std::string_view name) {
  std::string spaced = lower(name);
  std::ranges::replace_if(
      spaced, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; }, ' ');
  return words_of(spaced);
}

}  // namespace

PartName read_part_name(std::string_view name) {
  PartName read;
  const std::vector<std::string> tokens = tokens_of(name);
  const auto* best = kPartWords.end();
  for (const std::string& token : tokens) {
    // RAPL's planes have a digit in their names, which that of the socket may follow.
    const bool is_plane = token.starts_with("pp0") || token.starts_with("pp1");
    const std::string stem = token.substr(0, is_plane ? 3 : token.find_last_not_of("0123456789") + 1);
    const auto* known =
        std::ranges::find_if(kPartWords, [&](const PartWords& one) { return contains(one.words, " " + stem + " "); });
    best = std::min(best, known);
    // A letter numbers peers just as well.
    const bool is_number = stem.empty() || token.size() == 1;
    read.is_plain = read.is_plain && (is_number || known != kPartWords.end());
    read.family += is_number ? "#" : "-" + stem + (stem.size() < token.size() ? "#" : "");
  }
  if (best != kPartWords.end()) read.part = best->part;
  if (is_input_rail(join(tokens, "_"))) read.part = Part::kModule;
  return read;
}

DeviceKind kind_of(Part part) {
  switch (part) {
    case Part::kNode:
    case Part::kTotal:
      return DeviceKind::kNode;
    case Part::kModule:
      return DeviceKind::kModule;
    case Part::kPackage:
    case Part::kCpu:
    case Part::kCores:
    case Part::kUncore:
      return DeviceKind::kCpu;
    case Part::kDram:
    case Part::kMemory:
      return DeviceKind::kMemory;
    case Part::kGpu:
      return DeviceKind::kGpu;
    case Part::kUnknown:
    case Part::kRail:
    case Part::kComponent:
      break;
  }
  return DeviceKind::kOther;
}

void nest_in_nodes(std::span<Device* const> devices) {
  std::string outer;
  for (std::size_t i = devices.size(); i-- > 0;) {
    Device& node = *devices[i];
    if (node.kind != DeviceKind::kNode || node.apart) continue;
    if (!node.topology.is_own_feed) node.parent = outer;
    outer = node.id;
  }
  for (Device* device : devices) {
    if (device->parent.empty() && device->kind != DeviceKind::kNode) device->parent = outer;
  }
}

}  // namespace truewatt

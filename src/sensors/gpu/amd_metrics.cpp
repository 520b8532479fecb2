#include "sensors/gpu/amd_metrics.hpp"

#include <array>
#include <cstring>

namespace truewatt {
namespace {

std::optional<std::uint64_t> bits_at(std::string_view table, std::size_t offset, std::size_t size) {
  if (offset + size > table.size()) return std::nullopt;
  std::uint64_t bits = 0;
  std::memcpy(&bits, table.data() + offset, size);
  return bits;
}

std::optional<std::int64_t> field_at(std::string_view table, std::size_t offset, std::size_t size) {
  const auto bits = bits_at(table, offset, size);
  if (!bits || *bits == ~std::uint64_t{0} >> (64 - 8 * size)) return std::nullopt;
  return static_cast<std::int64_t>(*bits);
}

/// Version 1.9 is a count, and then tags that are each followed by their values.
bool read_tagged(std::string_view table, AmdMetrics& metrics) {
  constexpr std::uint64_t kSocketPower = 3, kActivity = 4, kEnergy = 7, kFirmwareTime = 32;
  std::size_t offset = 8;
  for (std::uint64_t left = bits_at(table, 4, 4).value_or(0); left > 0; --left) {
    const auto tag = bits_at(table, offset, 8);
    const std::uint64_t type = (tag.value_or(0) >> 20U) & 0xFU;
    if (!tag || type > 7) return false;
    const std::size_t size = std::size_t{1} << (type / 2);
    const std::uint64_t id = (*tag >> 10U) & 0x3FFU;
    const auto value = field_at(table, offset + 8, size);
    if (id == kSocketPower) metrics.watts = value;
    if (id == kActivity) metrics.busy_percent = value;
    if (id == kEnergy) metrics.energy_ticks = value;
    if (id == kFirmwareTime) metrics.firmware_ticks = value;
    offset += 8 + size * (*tag & 0x3FFU);
  }
  return offset <= table.size();
}

}  // namespace

AmdMetrics parse_amd_metrics(std::string_view table) {
  struct Offsets {
    std::size_t power, activity, energy, firmware_time;
  };
  constexpr int kFirst = 3;
  constexpr std::array<Offsets, 6> kLayouts{{{22, 16, 24, 96},
                                             {10, 12, 24, 232},
                                             {10, 12, 88, 304},
                                             {10, 12, 16, 256},
                                             {10, 12, 24, 288},
                                             {10, 12, 24, 288}}};
  const AmdMetrics unknown{static_cast<int>(bits_at(table, 2, 1).value_or(0)),
                           static_cast<int>(bits_at(table, 3, 1).value_or(0))};
  AmdMetrics metrics = unknown;
  metrics.is_known = true;
  if (metrics.format != 1 || metrics.content < kFirst || metrics.content > 9) return unknown;
  if (metrics.content == 9) return read_tagged(table, metrics) ? metrics : unknown;
  const Offsets& at = kLayouts.at(metrics.content - kFirst);
  // In a 1.5 of another size, these offsets would hold other fields.
  if (table.size() < at.firmware_time + 8 || (metrics.content == 5 && bits_at(table, 0, 2) < 360U)) return unknown;
  metrics.watts = field_at(table, at.power, 2);
  metrics.busy_percent = field_at(table, at.activity, 2);
  metrics.energy_ticks = field_at(table, at.energy, 8);
  metrics.firmware_ticks = field_at(table, at.firmware_time, 8);
  return metrics;
}

}  // namespace truewatt

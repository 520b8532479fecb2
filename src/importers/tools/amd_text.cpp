#include <algorithm>
#include "core/base/text.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

/// "GPU[0] : Average Graphics Package Power (W): 36.0"
void take_rocm_line(LogBuilder& builder, std::string_view line) {
  const std::vector<std::string> parts = split(line, ':');
  if (parts.size() != 3) return;
  builder.log.format = "rocm-smi-text";
  const Device gpu = logged_gpu(parts[0].substr(4, parts[0].find(']') - 4));
  const bool is_power = parts[1].ends_with("Package Power (W)") && !parts[1].starts_with("Max");
  if (!is_power && parts[1] != "Accumulated Energy (uJ)") return;
  if (builder.lines.unterminated() && !contains(parts[2], ".")) return builder.skip_cut_row();
  const ColumnSpec spec{parts[1], is_power ? Quantity::kPower : Quantity::kEnergy, is_power ? "W" : "uJ"};
  builder.put(gpu, spec, read_amount(parts[2], spec.unit));
}

/// "0  53.0c  36.0W  300Mhz  1200Mhz  0%  auto  290.0W": the watts after the clocks are the cap.
void take_rocm_row(LogBuilder& builder, const std::vector<std::string>& words) {
  const auto clock = std::ranges::find_if(words, [](auto& word) { return lower(word).ends_with("mhz"); });
  if (clock == words.end() || !parse_number(words.front())) return;
  const auto watts = std::find_if(words.begin(), clock, [](auto& word) { return word.ends_with('W'); });
  builder.put(logged_gpu(words.front()), {"Power"}, watts == clock ? std::nullopt : read_amount(*watts));
}

/// "0  137 W  45 °C", perhaps with a partition's number between. Only a card's first partition has its power.
void take_monitor_row(LogBuilder& builder, const std::vector<std::string>& words) {
  const auto unit = std::ranges::find(words, "W");
  if (unit - words.begin() >= 2 && unit != words.end() && parse_number(words.front()))
    builder.put(logged_gpu(words.front()), {"POWER"}, parse_number(split(*(unit - 1), '/').front()));
}

}  // namespace

void read_amd_text(LogBuilder& builder) {
  std::optional<Device> gpu;
  void (*take_row)(LogBuilder&, const std::vector<std::string>&) = nullptr;  // of the table whose header has come
  while (const auto whole = builder.next_line()) {
    const std::string_view line = trim(*whole);
    const std::size_t colon = std::min(line.find(':'), line.size() - (line.empty() ? 0 : 1));
    const std::string key(line.substr(0, colon));
    const std::string_view value = trim(line.substr(std::min(colon + 1, line.size())));
    if (line.starts_with("GPU[")) {
      take_rocm_line(builder, line);
    } else if (contains(line, "PwrCap") || contains(line, "GPU_T")) {
      builder.log.format = contains(line, "PwrCap") ? "rocm-smi-table" : "amd-smi-monitor";
      take_row = contains(line, "PwrCap") ? take_rocm_row : take_monitor_row;
    } else if (take_row != nullptr) {
      if (!line.empty()) take_row(builder, words_of(line));
    } else if (key == "GPU") {
      gpu = logged_gpu(value);
      builder.log.format = "amd-smi-text";
    } else if (key == "TIMESTAMP") {
      builder.take_stamp(value);
    } else if (gpu && key.ends_with("SOCKET_POWER")) {
      builder.put(*gpu, {key}, read_amount(value, ""));
    } else if (gpu && key == "TOTAL_ENERGY_CONSUMPTION") {
      builder.put(*gpu, {key, Quantity::kEnergy, "J"}, read_amount(value, ""));
    }
  }
}

}  // namespace truewatt

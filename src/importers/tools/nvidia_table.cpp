#include <algorithm>
#include "core/base/text.hpp"
#include "importers/readers.hpp"

namespace truewatt {

/// Each GPU has a line with its index and name, and below it one with "Fan Temp Perf Usage / Cap | memory | busy".
void read_nvidia_table(LogBuilder& builder) {
  std::string driver;
  std::optional<Device> gpu;
  bool has_heading = false;
  while (const auto line = builder.next_line()) {
    if (const std::size_t at = std::min(line->find("Driver Version:"), line->find("KMD Version:"));
        at != std::string_view::npos) {
      const std::vector<std::string> words = words_of(line->substr(at));
      driver = words.size() > 2 ? words[2] : "";
      has_heading = true;
    }
    const std::vector<std::string> cells = split(*line, '|');
    const auto above = std::exchange(gpu, std::nullopt);
    if (cells.size() != 5 || !has_heading) continue;
    const std::vector<std::string> words = words_of(cells[1]);
    const auto slash = std::ranges::find(words, "/");
    if (above && slash - words.begin() >= 3 && slash != words.end()) {
      builder.put(*above, {"Pwr:Usage", Quantity::kDefaultPower}, read_amount(*(slash - 1), ""));
      if (const auto heat = leading_number(words[1]))
        builder.put(*above, {"Temp", Quantity::kTemperature}, heat->number);
      if (const auto busy = leading_number(cells[3]))
        builder.put(*above, {"GPU-Util", Quantity::kUtilization}, busy->number);
    } else if (words.size() >= 3 && parse_number(words[0]) && contains(cells[2], ":")) {
      gpu = logged_gpu(words[0], join({words.begin() + 1, words.end() - 1}, " "),
                       {{"driver", driver}, {"pci_bus_id", words_of(cells[2]).front()}});
    }
  }
}

}  // namespace truewatt

#include "core/base/text.hpp"
#include "core/sensor/jetson_rails.hpp"
#include "importers/readers.hpp"

namespace truewatt {

/// A rail is "VDD_IN 5971mW/5971mW", or on older boards "POM_5V_IN 2532/2698": milliwatts now, and the mean so far.
void read_tegrastats(LogBuilder& builder) {
  std::vector<std::string> known;
  std::vector<Device> devices;
  while (const auto line = builder.next_line()) {
    const std::vector<std::string> words = words_of(*line);
    std::vector<std::string> rails;
    std::vector<double> watts;
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::vector<std::string> pair = split(words[i], '/');
      const auto is_amount = [](const std::string& text) { return read_amount(text, "mW").has_value(); };
      if (pair.size() < 2 || words[i - 1] == "NC" || !is_amount(pair[0]) ||
          (!is_amount(pair[1]) && !builder.lines.unterminated()) || words[i - 1].ends_with("RAM") ||
          words[i - 1] == "SWAP")
        continue;
      rails.push_back(words[i - 1]);
      watts.push_back(read_amount(pair[0], "mW").value_or(0));
    }
    if (words.empty() || words.front() != "RAM" || (!known.empty() && rails != known)) {
      builder.skip_cut_row();
      continue;
    }
    if (known.empty()) devices = jetson_devices(known = rails);
    for (std::size_t i = 0; i < rails.size(); ++i) {
      builder.put(devices[i], {rails[i], Quantity::kPower, "mW"}, watts[i]);
    }
  }
}

}  // namespace truewatt

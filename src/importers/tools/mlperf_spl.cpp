
#include "core/base/text.hpp"
#include "importers/readers.hpp"

namespace truewatt {

/// "Time,12-23-2020 10:21:51.496,Watts,23.43,Volts,...". The first watts are the sum of any channels that follow.
/// PTDaemon writes a negative number for a failed read.
void read_spl(LogBuilder& builder) {
  const Device meter{"wall", DeviceKind::kNode, "PTDaemon"};
  while (const auto line = builder.next_line(false)) {
    const std::vector<std::string> cells = split(*line, ',');
    if (cells.size() < 5 || lower(cells[0]) != "time" || lower(cells[2]) != "watts") {
      builder.skip(quote(*line) + " is no whole row of Time and Watts", "keep other output out of the log");
    } else if (builder.take_stamp(cells[1])) {
      const auto watts = parse_number(cells[3]);
      builder.put(meter, {"Watts"}, watts.value_or(-1) >= 0 ? watts : std::nullopt);
    }
  }
}

}  // namespace truewatt

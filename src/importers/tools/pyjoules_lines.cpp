#include <utility>
#include "core/base/text.hpp"
#include "importers/readers.hpp"
#include "importers/tools/json_table.hpp"

namespace truewatt {

/// What pyJoules prints by default, among the program's own output, is its CSV with a name before each cell:
/// "begin timestamp : 1.5; tag : f; duration : 2.0; package_0 : 9.0".
void read_pyjoules_lines(LogBuilder& builder) {
  constexpr std::string_view kLead = "begin ";
  JsonTable table;
  std::size_t fields = 0;
  while (const auto line = builder.lines.next()) {
    const std::size_t start = lower(*line).find("begin timestamp : ");
    if (start == std::string::npos) continue;
    nlohmann::ordered_json record;
    for (const std::string& field : split(line->substr(start + kLead.size()), ';')) {
      if (const std::size_t colon = field.find(" : "); colon != std::string::npos)
        record[field.substr(0, colon)] = field.substr(colon + 3);
    }
    record.size() < std::exchange(fields, record.size()) && builder.lines.unterminated()
        ? builder.skip_cut_row()
        : table.add(record, "", builder.lines.number());
  }
  std::string text = std::move(table).to_csv();
  if (builder.lines.unterminated()) text.pop_back();
  builder.lines.replace_text(std::move(text), 1);
  read_csv(builder);
}

}  // namespace truewatt

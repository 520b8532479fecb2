#include "importers/csv/table_header.hpp"

#include <cctype>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {

Heading::Heading(std::string_view cell) {
  std::string spaced;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const auto letter = [&](std::size_t at) { return at < cell.size() ? static_cast<unsigned char>(cell[at]) : 0; };
    const bool starts_word =
        i > 0 && std::islower(letter(i - 1)) != 0 && std::isupper(letter(i)) != 0 && std::islower(letter(i + 1)) != 0;
    if (starts_word) spaced += ' ';
    spaced += contains("_-.[]()#", cell.substr(i, 1)) ? ' ' : cell[i];
  }
  std::vector<std::string> parts = words_of(lower(spaced));
  if (parts.size() > 1) unit_s = seconds_per(parts.back());
  if (unit_s) parts.pop_back();
  if (parts.size() > 1) std::erase(parts, "time");
  words = join(parts, " ");
}

}  // namespace truewatt

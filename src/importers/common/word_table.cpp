#include "importers/common/word_table.hpp"
#include <algorithm>
#include "core/base/text.hpp"

namespace truewatt {

void WordTable::name_columns(std::string_view header) {
  names_ = words_of(lower(header.substr(std::min(header.find_first_not_of("# "), header.size()))));
  if (has("time")) std::erase_if(names_, [](const std::string& name) { return name == "date" || name == "time"; });
}

bool WordTable::take_row(std::vector<std::string> words, LogBuilder& builder) {
  // A number that lost its last digits is shorter than the one above it.
  const bool lost_digits = !row_.empty() && !words.empty() && words.back().size() < row_.back().size();
  row_ = std::move(words);
  if (names_.empty() || row_.size() < names_.size() || (builder.lines.unterminated() && lost_digits)) {
    builder.skip_cut_row();
    return false;
  }

  return true;
}

bool WordTable::has(std::string_view name) const { return std::ranges::count(names_, lower(name)) > 0; }

std::string_view WordTable::cell(std::string_view name) const {
  const auto column = static_cast<std::size_t>(std::ranges::find(names_, lower(name)) - names_.begin());
  return column < names_.size() && column < row_.size() ? std::string_view(row_[column]) : "";
}

}  // namespace truewatt

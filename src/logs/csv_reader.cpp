#include "logs/csv_reader.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"

namespace truewatt {
namespace {

/// How many of the lines have the same number of this separator outside quotes, taking the commonest number above 0.
int steady_lines(const std::vector<std::string>& lines, char separator) {
  std::map<int, int> lines_with;
  int most = 0;
  for (const std::string& line : lines) {
    int count = 0;
    bool quoted = false;
    for (const char c : line) {
      if (c == '"') quoted = !quoted;
      if (c == separator && !quoted) ++count;
    }
    if (count > 0) most = std::max(most, ++lines_with[count]);
  }
  return most;
}

/// Whether digits stand on both sides of a comma that is no separator.
bool has_decimal_commas(std::string_view text, char separator) {
  bool quoted = false;
  for (std::size_t i = 0; i + 1 < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (i == 0 || text[i] != ',' || (separator == ',' && !quoted)) continue;
    const auto is_digit = [&](std::size_t at) { return std::isdigit(static_cast<unsigned char>(text[at])) != 0; };
    if (!is_digit(i - 1) || !is_digit(i + 1)) continue;
    // Three digits could be thousands. A file in which all are so is refused when its numbers are read.
    const std::size_t digits = std::min(text.find_first_not_of("0123456789", i + 1), text.size()) - i - 1;
    if (digits != 3 || separator == ';' || (text[i - 1] == '0' && (i < 2 || !is_digit(i - 2)))) return true;
  }
  return false;
}

}  // namespace

CsvReader::CsvReader(const std::string& path) : lines_(path) {
  std::string opening(lines_.opening().substr(0, 1U << 16U));
  std::ranges::replace(opening, '\r', '\n');
  const std::vector<std::string> lines = split(opening, '\n');
  // Decimal commas and spaces make commas as steady as the real separator, so the others win a near tie.
  double best = 0.8 * steady_lines(lines, ',');
  for (const char separator : {';', '\t'}) {
    const int steady = steady_lines(lines, separator);
    if (steady > best) std::tie(separator_, best) = std::pair(separator, steady);
  }
  if (has_decimal_commas(opening, separator_)) decimal_mark_ = ',';
}

bool CsvReader::next() {
  while (const auto line = lines_.next()) {
    cells_.clear();
    line->find('"') == std::string_view::npos ? split_plain(*line) : split_quoted(*line);
    if (cells_.size() > kMostColumns) {
      throw Error(lines_.place() + ": more than the limit of 10,000 columns", "keep only the time and power columns");
    }
    if (std::ranges::any_of(cells_, [](std::string_view cell) { return !cell.empty(); })) return true;
  }
  return false;
}

void CsvReader::split_plain(std::string_view line) {
  while (true) {
    const std::size_t end = line.find(separator_);
    cells_.push_back(trim(line.substr(0, end)));
    if (end == std::string_view::npos) return;
    line.remove_prefix(end + 1);
  }
}

void CsvReader::split_quoted(std::string_view line) {
  const std::string start = lines_.place();
  unquoted_.assign(1, "");
  bool quoted = false;
  while (true) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      const char c = line[i];
      if (c == '"' && quoted && i + 1 < line.size() && line[i + 1] == '"') {
        unquoted_.back() += line[i++];
      } else if (c == '"' && (quoted || trim(unquoted_.back()).empty())) {
        quoted = !quoted;
      } else if (c == separator_ && !quoted) {
        unquoted_.emplace_back();
      } else {
        unquoted_.back() += c;
      }
    }
    if (!quoted || lines_.unterminated()) break;
    const auto more = unquoted_.back().size() < 4096 ? lines_.next() : std::nullopt;
    if (!more)
      throw Error(start + ": a quote is opened and never closed", "close it, and write a quote inside a cell twice");
    unquoted_.back() += '\n';
    line = *more;
  }
  for (const std::string& cell : unquoted_) cells_.push_back(trim(cell));
}

}  // namespace truewatt

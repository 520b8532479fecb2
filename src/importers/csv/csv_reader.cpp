#include "importers/csv/csv_reader.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/time/stamp.hpp"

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
  const bool has_points = contains(text, ".");
  bool quoted = false;
  for (std::size_t i = 0; i + 1 < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (i == 0 || text[i] != ',' || (separator == ',' && !quoted)) continue;
    const auto is_digit = [&](std::size_t at) { return std::isdigit(static_cast<unsigned char>(text[at])) != 0; };
    if (!is_digit(i - 1) || !is_digit(i + 1)) continue;
    // Three digits could be thousands. A file in which all are so is refused when its numbers are read.
    const std::size_t digits = std::min(text.find_first_not_of("0123456789", i + 1), text.size()) - i - 1;
    const std::size_t next = i + 1 + digits;
    if (digits == 3 && separator != ',' && next + 1 < text.size() && contains(".,", text.substr(next, 1)) &&
        is_digit(next + 1))
      return false;
    if (digits != 3 || separator == ';' ||
        (separator == '\t' && !has_points && i > 3 && is_digit(i - 4) && is_digit(i - 3) && is_digit(i - 2)) ||
        (text[i - 1] == '0' && (i < 2 || !is_digit(i - 2))))
      return true;
  }
  return false;
}

}  // namespace

CsvReader::CsvReader(LineReader& lines) : lines_(lines) {
  const std::string_view opening = lines_.opening().substr(0, 1U << 16U);
  constexpr std::size_t kEnoughRows = 200;
  std::vector<std::string> rows = split(opening, '\n');
  rows.resize(std::min(rows.size(), kEnoughRows));
  // Decimal commas and spaces make commas as steady as the real separator, so the others win a near tie.
  double best = 0.8 * steady_lines(rows, ',');
  for (const char separator : {';', '\t', '|'}) {
    const int steady = steady_lines(rows, separator);
    if (steady > best) std::tie(separator_, best) = std::pair(separator, steady);
  }
  const auto numeric = std::ranges::count_if(rows, [](const std::string& row) {
    const std::vector<std::string> words = words_of(std::string_view(row).substr(0, 100));
    const bool starts_with_clock = words.size() > 1 && contains(words[0], ":") && read_stamp(words[0]);
    return words.size() > 1 && (starts_with_clock || parse_number(words[0])) && parse_number(words[1]);
  });
  if (static_cast<double>(numeric) > 2 * best) separator_ = ' ';
  if (has_decimal_commas(opening, separator_)) decimal_mark_ = ',';
}

bool CsvReader::next() {
  while (const auto line = lines_.next()) {
    if (take(*line, true)) return true;
  }
  return false;
}

bool CsvReader::take(std::string_view line, bool may_continue) {
  cells_.clear();
  if (separator_ == ' ') {
    split_blanks(line);
  } else {
    contains(line, "\"") ? split_quoted(line, may_continue) : split_plain(line);
  }
  if (cells_.size() > kMostColumns)
    throw Error(lines_.place() + ": more than the limit of 10,000 columns", "keep only the time and power columns");
  return std::ranges::any_of(cells_, [](std::string_view cell) { return !cell.empty(); });
}

/// A unit in brackets belongs to the word before it.
void CsvReader::split_blanks(std::string_view line) {
  line = trim(line.substr(line.starts_with("# ") ? 2 : 0));
  while (!line.empty()) {
    std::size_t end = std::min(line.find_first_of(" \t"), line.size());
    if (end + 1 < line.size() && contains("[(", line.substr(end + 1, 1)))
      end = std::min(line.find_first_of(" \t", end + 1), line.size());
    cells_.push_back(line.substr(0, end));
    line = trim(line.substr(end));
  }
}

void CsvReader::split_plain(std::string_view line) {
  while (true) {
    const std::size_t end = line.find(separator_);
    cells_.push_back(trim(line.substr(0, end)));
    if (end == std::string_view::npos) return;
    line.remove_prefix(end + 1);
  }
}

void CsvReader::split_quoted(std::string_view line, bool may_continue) {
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
    if (!quoted || !may_continue || lines_.unterminated()) break;
    const auto more = unquoted_.back().size() < 4096 ? lines_.next() : std::nullopt;
    if (!more)
      throw Error(start + ": a quote is opened and never closed", "close it, and write a quote inside a cell twice");
    unquoted_.back() += '\n';
    line = *more;
  }
  for (const std::string& cell : unquoted_) cells_.push_back(trim(cell));
}

}  // namespace truewatt

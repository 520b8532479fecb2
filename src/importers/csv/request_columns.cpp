#include "importers/csv/request_columns.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/data/request.hpp"

namespace truewatt {
namespace {

const char* name_of_field(RequestField field) {
  return std::array{"id",     "start", "first_token", "end", "input_tokens", "output_tokens", "cached_tokens",
                    "tenant", "model", "estimated"}
      .at(static_cast<std::size_t>(field));
}

}  // namespace

std::optional<RequestField> request_field(const Heading& heading) {
  using enum RequestField;
  static const std::map<std::string, RequestField> kFields{{"id", kId},
                                                           {"requestid", kId},
                                                           {"start", kStart},
                                                           {"begin", kStart},
                                                           {"arrival", kStart},
                                                           {"arrivedat", kStart},
                                                           {"timestamp", kStart},
                                                           {"firsttoken", kFirstToken},
                                                           {"end", kEnd},
                                                           {"stop", kEnd},
                                                           {"finish", kEnd},
                                                           {"inputtokens", kInput},
                                                           {"prompttokens", kInput},
                                                           {"contexttokens", kInput},
                                                           {"inputlength", kInput},
                                                           {"requesttokens", kInput},
                                                           {"outputtokens", kOutput},
                                                           {"completiontokens", kOutput},
                                                           {"generatedtokens", kOutput},
                                                           {"outputlength", kOutput},
                                                           {"responsetokens", kOutput},

                                                           {"tenant", kTenant},
                                                           {"tenantid", kTenant},
                                                           {"model", kModel},
                                                           {"modelname", kModel},
                                                           {"estimated", kEstimated}};
  std::string key = heading.words;
  std::erase(key, ' ');
  const bool is_count = contains(key, "token") || key == "cached";
  if (is_count && !contains(key, "uncached") &&
      (contains(key, "cached") || contains(key, "cacheread") || contains(key, "cachehit")))
    return kCached;
  if (key.starts_with("usage")) key.erase(0, std::strlen("usage"));
  const auto found = kFields.find(key);
  return found == kFields.end() ? std::nullopt : std::optional(found->second);
}

RequestColumns::RequestColumns(CsvReader& reader, const std::vector<RequestField>& needed, const std::string& form)
    : reader_(reader) {
  std::optional<std::vector<std::string>> missing;
  std::string place = reader.lines().place_of(1);
  for (int row = 0; row < kMostTitleRows && reader.next(); ++row) {
    columns_ = {};
    unread.clear();
    // Of two columns for one thing, the one with our name is meant, or else the first.
    for (std::size_t i = reader.cells().size(); i-- > 0;) {
      const Heading heading(reader.cell(i));
      const auto field = request_field(heading);
      if (!field && !heading.words.empty()) unread.insert(unread.begin(), shortened(reader.cell(i), 30));
      if (field && Heading(cell(*field)).words != Heading(name_of_field(*field)).words)
        columns_.at(static_cast<std::size_t>(*field)) = {i, heading.unit_s};
    }
    std::vector<std::string> lacks;
    for (const RequestField field : needed) {
      if ((*this)[field].place == std::string::npos) lacks.emplace_back(name_of_field(field));
    }
    if (lacks.empty()) return;
    if (!missing || lacks.size() < missing->size()) std::tie(missing, place) = std::pair(lacks, reader.lines().place());
  }
  throw Error(
      fmt::format("{}: {}", place, missing ? "the header has no " + join(*missing, ", ") : "there is no header"), form);
}

bool RequestColumns::is_blank(RequestField field) const {
  static constexpr std::array kBlanks{"", "-", "na", "n/a", "nan", "nat", "none", "null"};
  return cell(field).size() < 5 && std::ranges::count(kBlanks, lower(cell(field))) > 0;
}

bool RequestColumns::holds_no_request() const {
  const auto has_digit = [](std::string_view text) { return text.find_first_of("0123456789") != std::string::npos; };
  const std::string_view first = reader_.cell(0);
  const bool is_total =
      lower(first).starts_with("total") && !has_digit(first) && !has_digit(cell(RequestField::kStart));
  const bool is_comment = first.starts_with('#') && !has_digit(cell(RequestField::kInput));
  return is_total || is_comment ||
         request_field(Heading(has_digit(cell(RequestField::kInput)) ? "" : cell(RequestField::kInput))) ||
         std::ranges::none_of(reader_.cells(), has_digit);
}

double RequestColumns::count(RequestField field) const {
  std::string digits;
  const std::string_view cell = reader_.cell((*this)[field].place);
  const auto is_digit = [&](std::size_t at) { return at < cell.size() && cell[at] >= '0' && cell[at] <= '9'; };
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const bool is_before_three = is_digit(i + 1) && is_digit(i + 2) && is_digit(i + 3) && !is_digit(i + 4);
    const bool is_blank = cell[i] == ' ' || static_cast<unsigned char>(cell[i]) >= 0x80;
    if (is_digit(i) || !(is_blank || (i > 0 && is_before_three && cell[i] != reader_.decimal_mark() &&
                                      contains(",.'", cell.substr(i, 1)))))
      digits += cell[i] == ',' ? '.' : cell[i];
  }
  const double count = parse_number(digits).value_or(-1);
  if (count >= 0 && count <= kMostTokens && count == std::floor(count)) return count;
  throw Error(fmt::format("{}: {} {}", reader_.lines().place(), name_of_field(field),
                          cell.empty() ? "is missing" : quote(cell) + " is not a count of tokens"),
              "write a whole number from 0 to a billion");
}

}  // namespace truewatt

#include "importers/csv/requests_file.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numeric>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostRequests = 50'000'000;
constexpr std::size_t kLongestLabel = 1024;
constexpr const char* kRequestsForm =
    "write a header id,start,first_token,end,input_tokens,output_tokens and a row for each request";

struct RequestColumn {
  std::size_t place = std::string::npos;
  std::optional<double> unit_s;
};

class RequestsReader {
 public:
  RequestsReader(LineReader& lines, const Measurement& measurement, const RegionClock& clock)
      : lines_(lines), reader_(lines), measurement_(measurement), times_(reader_, measurement, clock) {}

  Requests read() && {
    read_header();
    while (reader_.next()) {
      if (!holds_no_request()) read_row();
    }
    if (found_.all.empty()) throw Error(lines_.place() + ": there is a header but no request", kRequestsForm);
    if (lines_.holes() > 0)
      throw Error(lines_.place_of_first_hole() + ": a crash has left zeros in the file, so requests are missing",
                  "delete that line");
    require_inside();
    require_unique_ids();
    return std::move(found_);
  }

 private:
  using Field = RequestField;

  [[nodiscard]] const RequestColumn& column(Field field) const { return columns_.at(static_cast<std::size_t>(field)); }
  [[nodiscard]] std::string_view cell(Field field) const { return reader_.cell(column(field).place); }
  [[nodiscard]] bool is_blank(Field field) const {
    static constexpr std::array kBlanks{"", "-", "na", "n/a", "nan", "nat", "none", "null"};
    return cell(field).size() < 5 && std::ranges::count(kBlanks, lower(cell(field))) > 0;
  }

  void read_header() {
    static constexpr std::array kNeeded{"id", "start", "first_token", "end", "input_tokens", "output_tokens"};
    std::vector<std::string> missing(kNeeded.begin(), kNeeded.end());
    std::string place = lines_.place_of(1);
    for (int row = 0; row < kMostTitleRows && reader_.next(); ++row) {
      columns_ = {};
      // Of two columns for one thing, ours is meant, or else the first.
      for (std::size_t i = reader_.cells().size(); i-- > 0;) {
        const Heading heading(reader_.cell(i));
        const auto field = request_field(heading);
        if (!field) continue;
        RequestColumn& own = columns_.at(static_cast<std::size_t>(*field));
        const auto is_ours = [&](const char* name) {
          return Heading(name).words == Heading(reader_.cell(own.place)).words;
        };
        if (std::ranges::none_of(kNeeded, is_ours) && !is_ours("tenant")) own = {i, heading.unit_s};
      }
      std::vector<std::string> lacks;
      for (std::size_t i = 0; i < kNeeded.size(); ++i) {
        if (columns_.at(i).place == std::string::npos) lacks.emplace_back(kNeeded.at(i));
      }
      if (lacks.size() < missing.size()) std::tie(missing, place) = std::pair(lacks, lines_.place());
      if (!lacks.empty()) continue;
      start_heading_ = cell(Field::kStart);
      return;
    }
    throw Error(fmt::format("{}: the header has no {}", place, join(missing, ", ")),
                std::string(kRequestsForm) + "; leave first_token empty where it is not known");
  }

  /// A comment, a row of units, a repeated header, or a spreadsheet's sums.
  [[nodiscard]] bool holds_no_request() const {
    const auto has_digit = [](std::string_view text) { return text.find_first_of("0123456789") != std::string::npos; };
    if (has_digit(cell(Field::kStart)) && !reader_.cell(0).starts_with('#')) return false;
    if (times_.is_time(cell(Field::kStart))) return false;
    return reader_.cell(0).starts_with('#') || cell(Field::kStart) == start_heading_ ||
           std::ranges::none_of(reader_.cells(), has_digit) || lower(reader_.cell(0)).starts_with("total");
  }

  double time(Field field, std::string_view which) {
    return times_.read(column(field).place, column(field).unit_s ? column(field).unit_s : column(Field::kStart).unit_s,
                       which);
  }

  void read_row() {
    Request request{std::string(cell(Field::kId)), {time(Field::kStart, "start"), time(Field::kEnd, "end")}};
    const auto refuse = [&](std::string_view fault, const char* remedy) {
      throw Error(fmt::format("{}: request {} {}", lines_.place(), quote(request.id), fault), remedy);
    };
    if (request.id.empty()) throw Error(lines_.place() + ": the request has no id", kRequestsForm);
    if (std::max({request.id.size(), cell(Field::kTenant).size(), cell(Field::kModel).size()}) > kLongestLabel)
      refuse("has an id, tenant or model above the limit of 1,024 bytes", "shorten it, and check the quotes");
    if (request.time.length() < 0)
      refuse("ends before it starts", "check the order of its times, and that the line is not cut off");
    if (!is_blank(Field::kFirstToken)) request.first_token = time(Field::kFirstToken, "first token's time");
    if (!request.time.contains(request.first_token.value_or(request.time.end)))
      refuse("has its first token before its start or after its end",
             "give the moment at which it came, spelled as start is, and not the wait for it");
    request.tokens.input = read_token_count(reader_, column(Field::kInput).place, "input_tokens");
    request.tokens.output = read_token_count(reader_, column(Field::kOutput).place, "output_tokens");
    if (!is_blank(Field::kCached))
      request.tokens.cached = read_token_count(reader_, column(Field::kCached).place, "cached_tokens");
    if (request.tokens.prefilled() < 0)
      refuse("has more cached tokens than input tokens", "count the cached ones in input_tokens too");
    request.estimated = lower(cell(Field::kEstimated)) == "true" || cell(Field::kEstimated) == "1";
    if (found_.all.size() == kMostRequests)
      refuse("is past the limit of 50 million", "split the file and the log by time");
    found_.add(std::move(request), cell(Field::kTenant), cell(Field::kModel));
    line_of_.push_back(lines_.number());
  }

  [[nodiscard]] std::string name_of_request(std::size_t i) const {
    return fmt::format("{}: request {}", lines_.place_of(line_of_[i]), quote(found_.all[i].id));
  }

  void require_inside() const {
    const Interval reach = reach_of(measurement_);
    Interval all{kForever, -kForever};
    for (const Request& one : found_.all) all = {std::min(all.start, one.time.start), std::max(all.end, one.time.end)};
    const auto stray = std::ranges::find_if(found_.all, [&](const Request& one) {
      return !reach.contains(one.time.start) || !reach.contains(one.time.end);
    });
    if (stray != found_.all.end())
      require_within(measurement_, hours_to_fit(all, reach) ? all : stray->time,
                     name_of_request(stray - found_.all.begin()));
  }

  void require_unique_ids() const {
    std::unordered_map<std::string_view, std::size_t> first(found_.all.size());
    for (std::size_t i = 0; i < found_.all.size(); ++i) {
      if (const auto [entry, is_new] = first.try_emplace(found_.all[i].id, i); !is_new)
        throw Error(fmt::format("{} repeats the id of line {}", name_of_request(i), line_of_[entry->second]),
                    "delete the row if it is a copy, or give it an id of its own");
    }
  }

  LineReader& lines_;
  CsvReader reader_;
  const Measurement& measurement_;
  TimeCells times_;
  std::array<RequestColumn, static_cast<std::size_t>(Field::kEstimated) + 1> columns_;
  std::string start_heading_;
  Requests found_;
  std::vector<std::size_t> line_of_;
};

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
                                                           {"cachedtokens", kCached},
                                                           {"tenant", kTenant},
                                                           {"tenantid", kTenant},
                                                           {"model", kModel},
                                                           {"modelname", kModel},
                                                           {"estimated", kEstimated}};
  std::string key = heading.words;
  std::erase(key, ' ');
  const auto found = kFields.find(key);
  return found == kFields.end() ? std::nullopt : std::optional(found->second);
}

double read_token_count(const CsvReader& reader, std::size_t column, std::string_view which) {
  // A count has no fraction, so a mark before three digits stands between thousands.
  std::string digits;
  const std::string_view cell = reader.cell(column);
  const auto is_digit = [&](std::size_t at) { return at < cell.size() && cell[at] >= '0' && cell[at] <= '9'; };
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const bool is_before_three = is_digit(i + 1) && is_digit(i + 2) && is_digit(i + 3) && !is_digit(i + 4);
    const bool is_fraction = cell[i] == reader.decimal_mark() && cell.substr(i + 1) == "000";
    const bool is_blank = cell[i] == ' ' || static_cast<unsigned char>(cell[i]) >= 0x80;
    if (is_digit(i) || !(is_blank || (i > 0 && is_before_three && !is_fraction && contains(",.'", cell.substr(i, 1)))))
      digits += cell[i] == ',' ? '.' : cell[i];
  }
  const double count = parse_number(digits).value_or(-1);
  if (count >= 0 && count <= kMostTokens && count == std::floor(count)) return count;
  throw Error(fmt::format("{}: {} {}", reader.lines().place(), which,
                          cell.empty() ? "is missing" : quote(cell) + " is not a count of tokens"),
              "write a whole number from 0 to a billion");
}

Requests read_requests(LineReader& lines, const Measurement& measurement, const RegionClock& clock) {
  return RequestsReader(lines, measurement, clock).read();
}

}  // namespace truewatt

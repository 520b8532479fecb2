#include "importers/csv/requests_file.hpp"

#include <fmt/format.h>

#include <unordered_map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "importers/csv/request_columns.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostRequests = 50'000'000;
constexpr std::size_t kLongestLabel = 1024;
constexpr const char* kRequestsForm =
    "write a header id,start,first_token,end,input_tokens,output_tokens and a row for each request; first_token may be "
    "left empty";

class RequestsReader {
 public:
  RequestsReader(LineReader& lines, const Measurement& measurement, const RegionClock& clock)
      : lines_(lines),
        reader_(lines),
        measurement_(measurement),
        times_(reader_, measurement, clock),
        columns_(reader_, {Field::kId, Field::kStart, Field::kFirstToken, Field::kEnd, Field::kInput, Field::kOutput},
                 kRequestsForm) {}

  Requests read(bool of_period) {
    while (reader_.next()) {
      if (!columns_.holds_no_request()) read_row();
    }
    if (found_.all.empty()) throw Error(lines_.place() + ": there is a header but no request", kRequestsForm);
    if (lines_.holes() > 0)
      throw Error(lines_.place_of_first_hole() + ": a crash has left zeros in the file, so requests are missing",
                  "delete that line");
    require_unique_ids();
    const auto misses = [reach = reach_of(measurement_)](const Request& one) {
      return one.time.end < reach.start || one.time.start > reach.end;
    };
    if (!of_period || std::ranges::all_of(found_.all, misses)) require_inside();
    std::erase_if(found_.all, misses);
    return std::move(found_);
  }

  [[nodiscard]] const RequestColumns& columns() const { return columns_; }

 private:
  using Field = RequestField;

  [[nodiscard]] std::string_view cell(Field field) const { return columns_.cell(field); }

  double time(Field field, std::string_view which) {
    const auto& [place, unit_s] = columns_[field];
    return times_.read(place, unit_s ? unit_s : columns_[Field::kStart].unit_s, which);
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
    if (!columns_.is_blank(Field::kFirstToken)) request.first_token = time(Field::kFirstToken, "first token's time");
    if (!request.time.contains(request.first_token.value_or(request.time.end)))
      refuse("has its first token before its start or after its end",
             "give the moment at which it came, spelled as start is, and not the wait for it");
    request.tokens.input = columns_.count(Field::kInput);
    request.tokens.output = columns_.count(Field::kOutput);
    if (!columns_.is_blank(Field::kCached)) request.tokens.cached = columns_.count(Field::kCached);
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
                     name_of_request(stray - found_.all.begin()),
                     "spell times as the log does; if the traffic went on beyond the log, name the period to bill with "
                     "--from or --to");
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
  RequestColumns columns_;
  Requests found_;
  std::vector<std::size_t> line_of_;
};

}  // namespace

void add_requests(LineReader& lines, Measurement& measurement, const RegionClock& clock, bool of_period) {
  RequestsReader reader(lines, measurement, clock);
  measurement.requests = std::make_shared<const Requests>(reader.read(of_period));
  const RequestColumns& columns = reader.columns();
  if (!columns.unread.empty() && columns[RequestField::kTenant].place == std::string::npos)
    measurement.warnings.push_back(
        {WarningCode::kUnreadColumn, lines.name(),
         "it names no tenant, and these columns are not read: " + describe_some(columns.unread),
         "if one is the tenant, call it tenant"});
}

}  // namespace truewatt

#include "llm/traffic_trace.hpp"

#include <fmt/format.h>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/time/clock_text.hpp"
#include "importers/csv/request_columns.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostTraced = 50'000'000;
constexpr const char* kTraceForm = "give each request a timestamp, input_tokens and output_tokens";

void add_traced(double arrival_s, double input, double output, const LineReader& lines,
                std::vector<TracedRequest>& all) {
  const auto is_length = [](double tokens) { return tokens >= 0 && tokens <= kMostMadeUpTokens; };
  if (!is_length(input) || !is_length(output))
    throw Error(lines.place() + ": a length is below zero, or above the limit of 10 million tokens", kTraceForm);
  if (all.size() == kMostTraced)
    throw Error(lines.place() + ": the limit is 50 million requests", "use a part of the trace");
  // A request that failed has no output, and was sent all the same.
  all.push_back({arrival_s, static_cast<std::size_t>(input), static_cast<std::size_t>(std::max(output, 1.0))});
}

/// Bare timestamps are in milliseconds.
std::vector<TracedRequest> read_json_lines(LineReader& lines) {
  std::vector<TracedRequest> all;
  while (const auto line = lines.next()) {
    if (trim(*line).empty()) continue;
    const nlohmann::json row = parse_json(*line);
    std::map<RequestField, double> found;
    for (const auto& item : row.items()) {
      const Heading heading(row.is_object() ? item.key() : "");
      const auto field = request_field(heading);
      if (field && item.value().is_number())
        found[*field] =
            item.value().get<double>() * (field == RequestField::kStart ? heading.unit_s.value_or(1e-3) : 1);
    }
    if (!found.contains(RequestField::kStart) || !found.contains(RequestField::kInput) ||
        !found.contains(RequestField::kOutput))
      throw Error(fmt::format("{}: {} is no request", lines.place(), quote(*line)), kTraceForm);
    add_traced(found[RequestField::kStart], found[RequestField::kInput], found[RequestField::kOutput], lines, all);
    for (const nlohmann::json& id : json_at(row, "/hash_ids")) {
      if (id.is_number_integer()) all.back().blocks.push_back(id.get<std::int64_t>());
    }
  }
  return all;
}

std::vector<TracedRequest> read_table(LineReader& lines) {
  CsvReader reader(lines);
  const RequestColumns columns(reader, {RequestField::kStart, RequestField::kInput, RequestField::kOutput}, kTraceForm);
  std::vector<TracedRequest> all;
  std::optional<TimeAxis> axis;
  while (reader.next()) {
    if (columns.holds_no_request()) continue;
    const std::string_view cell = columns.cell(RequestField::kStart);
    const auto stamp = read_stamp(cell, reader.decimal_mark());
    if (stamp && !axis) axis = TimeAxis::starting_at(*stamp, columns[RequestField::kStart].unit_s);
    const auto time = stamp && axis ? axis->time_of(*stamp, all.empty() ? 0 : all.back().arrival_s) : std::nullopt;
    if (!time)
      throw Error(fmt::format("{}: {} is not a time", lines.place(), quote(cell)),
                  "spell all arrivals alike, as dates or as seconds");
    add_traced(*time, columns.count(RequestField::kInput), columns.count(RequestField::kOutput), lines, all);
  }
  return all;
}

}  // namespace

std::vector<TracedRequest> read_traffic_trace(const std::string& path) {
  LineReader lines(path);
  std::vector<TracedRequest> all = trim(lines.opening()).starts_with('{') ? read_json_lines(lines) : read_table(lines);
  if (all.empty()) throw Error(lines.name() + " holds no request", kTraceForm);
  std::ranges::stable_sort(all, {}, &TracedRequest::arrival_s);
  const double first_s = all.front().arrival_s;
  for (TracedRequest& one : all) one.arrival_s -= first_s;
  return all;
}

}  // namespace truewatt

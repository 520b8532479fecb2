#include "importers/common/log_builder.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/common/log_devices.hpp"

namespace truewatt {
namespace {

/// A small number could be anything.
std::optional<Stamp> sure_stamp(std::string_view text) {
  if (text.starts_with('#')) text.remove_prefix(1);
  const auto stamp = read_stamp(text);
  const bool is_sure =
      stamp && (stamp->spelling != Stamp::Spelling::kNumber || (stamp->whole_s > kYear2001S && !stamp->unit_s));
  return is_sure ? stamp : std::nullopt;
}

/// Takes the longest run of leading words that is a time off the line.
std::optional<Stamp> take_leading_stamp(std::string_view& line) {
  constexpr std::size_t kLongest = 40;
  const std::string_view text = trim(line).substr(trim(line).starts_with('[') ? 1 : 0);
  if (text.substr(0, 12).find_first_of("0123456789") == std::string_view::npos) return std::nullopt;
  for (std::size_t end = std::min(text.size(), kLongest); end-- > 8;) {
    if (!contains(" \t],|", text.substr(end, 1)) || text[end - 1] == ' ') continue;
    const std::string_view lead = text.substr(0, end - (text[end - 1] == ':' ? 1 : 0));
    if (const auto stamp = sure_stamp(lead)) {
      line = text.substr(end + 1);
      return stamp;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> LogBuilder::next_line(bool prefixed) {
  while (auto line = lines.next()) {
    if (trim(*line).empty() || take_stamp_line(*line)) continue;
    const auto stamp = prefixed ? take_leading_stamp(*line) : std::nullopt;
    if (!stamp || take_stamp(*stamp)) return line;
  }
  return std::nullopt;
}

bool LogBuilder::take_stamp_line(std::string_view line) {
  const std::size_t first = line.find_first_not_of("=-*[ \t");
  const auto stamp = first == std::string_view::npos
                         ? std::nullopt
                         : sure_stamp(line.substr(first, line.find_last_not_of("=-*] \t\r\n") + 1 - first));
  if (stamp && !options.interval_s && !lines.unterminated()) take_stamp(*stamp);
  return stamp.has_value();
}

bool LogBuilder::take_stamp(std::string_view text, char decimal_mark) {
  auto stamp = read_stamp(text, decimal_mark);
  if (!stamp && decimal_mark != '.') stamp = read_stamp(text);
  if (stamp) return take_stamp(*stamp);
  skip(quote(text) + " is not a time", "write times as seconds, or like 2024-03-15 13:57:59.791");
  return false;
}

bool LogBuilder::take_stamp(const Stamp& stamp) {
  if (options.interval_s) throw UsageError(lines.place() + ": the file has its own times", "leave out --interval");
  const auto time = clock.place(stamp);
  if (time) {
    now_ = time;
  } else {
    skip("its time is not spelled like the first", "write all times in one way");
  }
  return time.has_value();
}

Device& LogBuilder::device(const Device& wanted) {
  Device*& known = device_by_id_[wanted.id];
  if (known != nullptr) return *known;
  if (devices_.size() == kMostDevices) {
    throw Error(lines.place() + ": more than the limit of 4,096 devices",
                "check that the index, uuid or device column names devices");
  }
  return *(known = &devices_.emplace_back(wanted));
}

LogColumn* LogBuilder::column(const Device& its_device, const ColumnSpec& spec) {
  const auto [entry, is_new] = column_by_name_.try_emplace({its_device.id, spec.name + "\n" + spec.unit}, nullptr);
  if (!is_new) return entry->second;
  if (column_by_name_.size() > kMostChannels)
    throw Error(lines.place() + ": more than the limit of 32,768 channels", "split the log by device");
  const std::string wanted = lower(options.column);
  const bool is_named = wanted == lower(spec.name) || (!wanted.empty() && wanted == lower(spec.header));
  if (!is_status(spec.quantity) && !is_named && (spec.only_if_named || !wanted.empty())) {
    if (std::ranges::count(passed_over_, spec.name) == 0 && passed_over_.size() < 24) passed_over_.push_back(spec.name);
    return nullptr;
  }
  device(its_device);
  entry->second = &columns_.emplace_back(its_device.id, spec);
  if (may_be_unsorted) entry->second->keep_unsorted();
  return entry->second;
}

void LogBuilder::put_otherwise(LogColumn* to, std::optional<double> value) {
  constexpr double kSmallStepBackS = 0.05;  // as when the clock is being corrected
  if (to == nullptr) return;
  if (now_ && may_be_unsorted) return to->add(*now_, value);
  if (now_ && *now_ < to->last_time - kSmallStepBackS) {
    throw Error(fmt::format("{}: time goes back by {}", lines.place(), format_duration(to->last_time - *now_)),
                "sort the rows by time, split the file where the logger restarted, or name its zone with --timezone");
  }
  if (now_) return to->add(to->last_time, value);
  if (options.interval_s) {
    if (to->spec.per_interval) to->start_at(0);
    return to->add(*options.interval_s * static_cast<double>(to->rows + (to->spec.per_interval ? 1 : 0)), value);
  }
  if (to->rows > 0) {
    throw OptionError(OptionError::Option::kInterval,
                      lines.place() + ": there is no time column, and more than one reading of a device",
                      "give the time between them, such as --interval 1s, or log timestamps");
  }
  to->add(0, value);
}

void LogBuilder::skip(const std::string& why, std::string_view remedy) {
  if (skipped_++ > 0) return;
  first_skip_ = lines.place() + ": " + why;
  remedy_ = remedy;
}

void LogBuilder::warn(WarningCode code, std::string observation, std::string advice) {
  log.warnings.push_back({code, lines.name(), std::move(observation), std::move(advice)});
}

void LogBuilder::require_readings() const {
  std::map<std::string, std::size_t> rows_of;
  for (const LogColumn& one : columns_) {
    if (!is_status(one.spec.quantity)) rows_of[one.device] = std::max(rows_of[one.device], one.rows);
  }
  std::size_t rows = log.processes.size();
  for (const auto& entry : rows_of) rows += entry.second;
  if (rows > 0 && skipped_ <= rows + 1) return;
  if (rows == 0 && !passed_over_.empty()) {
    std::vector<std::string> names;
    std::ranges::transform(passed_over_, std::back_inserter(names), quote);
    throw OptionError(
        OptionError::Option::kColumn,
        options.column.empty()
            ? lines.name() + ": none of its power columns is known to cover a whole device"
            : fmt::format("{}, line 1: no power or energy column is named {}", lines.name(), quote(options.column)),
        "give --column one of " + join(names, ", "));
  }
  if (skipped_ > 0) throw Error(first_skip_, remedy_);
  throw Error(
      fmt::format("{}: this looks like {}, but has no row of power or energy readings", lines.place(), log.format),
      "check that the logger ran, that it was asked for power, and that the file was not cut off");
}

Measurement LogBuilder::finish() && {
  require_readings();
  log.file = lines.name();
  log.axis = clock.axis();
  std::ranges::move(clock.warnings, std::back_inserter(log.warnings));
  if (skipped_ > 0) {
    log.warnings.push_back(
        {WarningCode::kSkippedRows, "",
         fmt::format("{} {} left out, the first at {}", skipped_, skipped_ == 1 ? "row was" : "rows were", first_skip_),
         remedy_});
  }
  if (lines.was_cut())
    warn(WarningCode::kSkippedRows, "the compressed data are cut off, and are read as far as they go",
         "copy the file again once its logger has stopped");
  log.devices.assign(devices_.begin(), devices_.end());
  std::map<std::string, LogAccount::UsedColumn> described;
  for (LogColumn& one : columns_) {
    described[one.spec.name] = {one.spec.name, one.spec.unit, one.spec.kind()};
    const double stated_share = one.spec.stated_share;
    Track track = std::move(one).finish(log.file, log.warnings);
    track.channel.uncertainty.stated_share = stated_share;
    if (!is_status(track.channel.quantity) || track.series->size() > 0) log.tracks.push_back(std::move(track));
  }
  arrange_logged_devices(log, options.every_column);
  LogAccount& account = log.inputs.emplace_back(LogAccount{log.file, log.format, clock.describe(), {}, skipped_});
  for (const Track& track : log.tracks) {
    const auto unlisted = described.extract(track.channel.origin);
    if (unlisted && !is_status(track.channel.quantity)) account.columns.push_back(unlisted.mapped());
  }
  return std::move(log);
}

Device logged_gpu(std::string_view number, std::string name, Facts facts) {
  std::erase_if(facts, [](const auto& entry) { return entry.second.empty(); });
  Device gpu{fmt::format("gpu{}", number), DeviceKind::kGpu, std::move(name)};
  from_facts(std::move(facts), gpu);
  return gpu;
}

std::optional<double> read_amount(std::string_view text, std::string_view unit) {
  auto number = leading_number(text);
  if (number && number->rest.starts_with(',')) number = leading_number(text, ',');
  if (!number) return std::nullopt;
  if (!number->rest.empty()) unit = number->rest;
  const auto size = watts_per(unit) ? watts_per(unit) : joules_per(unit);
  return size ? std::optional(number->number * *size) : std::nullopt;
}

}  // namespace truewatt

#include "importers/common/log_builder.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "core/base/error.hpp"
#include "core/base/nearest.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"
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

std::optional<Stamp> LogBuilder::stamp_of_line(std::string_view line) {
  const std::size_t first = line.find_first_not_of("=-*[ \t");
  return first == std::string_view::npos
             ? std::nullopt
             : sure_stamp(line.substr(first, line.find_last_not_of("=-*] \t\r\n") + 1 - first));
}

bool LogBuilder::take_stamp_line(std::string_view line) {
  const auto stamp = stamp_of_line(line);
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
  const bool is_named = options.names(spec.name) || (!spec.header.empty() && options.names(spec.header));
  if (is_named) named_.insert({lower(spec.name), lower(spec.header)});
  if (!is_status(spec.quantity) && !is_named && (spec.only_if_named || !options.named.empty())) {
    note_column(spec.name, options.named.empty() ? spec.unused : ColumnUse::kNotNamed, its_device.id);
    return nullptr;
  }
  device(its_device);
  entry->second = &columns_.emplace_back(its_device.id, spec);
  if (options.gaps && is_power(spec.quantity))
    entry->second->spec.holding = options.gaps == GapRule::kHold ? Holding::kAlways : Holding::kNever;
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
                      is_power(to->spec.quantity) || to->spec.per_interval
                          ? "give the time between them, such as --interval 1s, or log timestamps"
                          : "give the time between them, such as --interval 1s, and --per-interval too unless the "
                            "energies are sums so far");
  }
  to->add(0, value);
}

void LogBuilder::note_column(const std::string& name, ColumnUse use, const std::string& device) {
  if (noted_.size() < kMostChannels) noted_.try_emplace(name, Noted{use, device, noted_.size()});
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
  std::vector<std::string> names;
  for (const auto& [name, noted] : noted_) {
    if (noted.use > ColumnUse::kLimit && names.size() < 24) names.push_back(shell_word(name));
  }
  if (rows_of.empty() && !names.empty() && named_.empty()) {
    throw OptionError(OptionError::Option::kColumn,
                      options.named.empty()
                          ? lines.name() + ": none of its power columns is known to cover a whole device"
                          : fmt::format("{}, line 1: no power or energy column is named {}", lines.name(),
                                        quote(options.named.front())),
                      (options.named.empty() ? "" : did_you_mean(options.named.front(), names)) +
                          "give --column one of " + join(names, ", "));
  }
  if (skipped_ > 0) throw Error(first_skip_, remedy_);
  throw Error(
      fmt::format("{}: this looks like {}, but has no row of power or energy readings", lines.place(), log.format),
      "check that the logger ran, that it was asked for power, and that the file was not cut off");
}

void LogBuilder::warn_of_skipped_rows() {
  if (lines.holes() > 0 && skipped_ == 0) {
    first_skip_ = lines.place_of_first_hole() + ": it holds a run of zero bytes, as a crash or log rotation leaves";
    remedy_.clear();
  }
  skipped_ += lines.holes();
  if (skipped_ > 0) {
    log.warnings.push_back(
        {WarningCode::kSkippedRows, "",
         fmt::format("{} {} left out, the first at {}", skipped_, skipped_ == 1 ? "row was" : "rows were", first_skip_),
         remedy_});
  }
  if (lines.was_cut())
    warn(WarningCode::kSkippedRows, "the compressed data are cut off, and are read as far as they go",
         "copy the file again once its logger has stopped");
}

void LogBuilder::take_tracks() {
  for (LogColumn& one : columns_) {
    Track track = one.finish(log.file, log.warnings);
    bool is_missing = one.spec.zero_if_missing && options.named.empty();
    if (is_missing)
      track.series->scan(kAllTime, [&](const Sample& sample) { is_missing = is_missing && sample.value <= 0; });
    if (track.series->size() == 0 && !is_status(track.channel.quantity)) note_column(one.spec.name, ColumnUse::kEmpty);
    if (is_missing) {
      note_column(one.spec.name, ColumnUse::kZero);
    } else if (!is_status(track.channel.quantity) || track.series->size() > 0) {
      log.tracks.push_back(std::move(track));
    }
  }
}

void LogBuilder::account_for_columns() {
  LogAccount& account = log.inputs.emplace_back(LogAccount{log.file, log.format, clock.describe(), {}, skipped_});
  account.named.assign(named_.begin(), named_.end());
  std::set<std::string> used;
  std::set<std::string> measured;
  for (const Track& track : log.tracks) used.insert(track.channel.origin);
  std::set<std::string> listed;
  for (const LogColumn& one : columns_) {
    const ColumnSpec& spec = one.spec;
    if (is_status(spec.quantity) || !used.contains(spec.name)) {
      note_column(spec.name, is_status(spec.quantity) ? ColumnUse::kStatus : ColumnUse::kRepeats);
      continue;
    }
    measured.insert(one.device);
    if (listed.insert(spec.name).second) account.columns.push_back({spec.name, spec.unit, spec.kind()});
  }
  account.other_columns.resize(noted_.size());
  std::vector<std::string> unread;
  for (const auto& [name, noted] : noted_) {
    if (listed.contains(name)) continue;
    account.other_columns[noted.position] = {name, noted.use};
    if (noted.use >= ColumnUse::kNoUnit && !measured.contains(noted.device)) unread.push_back(name);
  }
  std::erase_if(account.other_columns, [](const auto& column) { return column.name.empty(); });
  if (unread.empty() || !options.named.empty()) return;
  std::string flags;
  for (const LogAccount::UsedColumn& column : account.columns) flags += " --column " + shell_word(column.name);
  warn(WarningCode::kUnreadColumn,
       fmt::format("{} may be power or energy, but is not read, as that or its unit is not clear",
                   describe_some(unread)),
       fmt::format("if {0} is another device's, give --unit and{1} --column {0}", shell_word(unread.front()), flags));
}

Measurement LogBuilder::finish() && {
  require_readings();
  log.file = lines.name();
  log.axis = clock.axis();
  log.gaps = options.gaps;
  std::ranges::move(clock.warnings, std::back_inserter(log.warnings));
  warn_of_skipped_rows();
  log.devices.assign(devices_.begin(), devices_.end());
  take_tracks();
  if (log.tracks.empty() && log.processes.empty())
    throw Error(log.file + ": all its readings are 0",
                "check that its tool could read the sensors, which often needs root");
  arrange_logged_devices(log, free_names, options);
  account_for_columns();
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

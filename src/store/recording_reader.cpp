#include "store/recording_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <unordered_set>

#include "core/base/error.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "store/event_row.hpp"
#include "store/model_json.hpp"
#include "store/recording_format.hpp"
#include "store/sample_codec.hpp"
#include "store/sqlite.hpp"

namespace truewatt {
namespace {

struct OpenFile {
  [[nodiscard]] double seconds(std::int64_t ns) const { return (static_cast<double>(ns) - zero_ns) * 1e-9; }
  [[nodiscard]] double nanoseconds(double time) const { return time * 1e9 + zero_ns; }
  [[noreturn]] void damaged(std::string_view what) const {
    throw Error(fmt::format("the recording {} is damaged: {}", name, what), "copy it again from where it was made");
  }
  [[nodiscard]] std::vector<RawSample> decode(const std::optional<std::string>& bytes) const {
    auto samples = bytes ? decode_samples(*bytes) : std::nullopt;
    if (!samples) damaged("a chunk of readings cannot be unpacked");
    return std::move(*samples);
  }

  std::string name;
  std::shared_ptr<SharedDatabase> shared;
  const Database& database = shared->database;
  double zero_ns = 0;
};

/// A channel's sealed chunks as they stood when the file was opened, and then its tail.
class StoredSeries final : public Series {
 public:
  StoredSeries(std::shared_ptr<OpenFile> file, std::int64_t channel, double scale, const std::vector<RawSample>& tail)
      : file_(std::move(file)), channel_(channel), scale_(scale) {
    Statement sums(
        file_->database,
        "SELECT total(good), total(failed), min(iif(good > 0, first_ns, NULL)), max(iif(good > 0, last_ns, NULL)),"
        " max(rowid) FROM chunks WHERE channel = ?");
    sums.with(channel).step();
    size_ = static_cast<std::size_t>(std::max<std::int64_t>(sums.integer(0), 0));
    failed_ = static_cast<std::size_t>(std::max<std::int64_t>(sums.integer(1), 0));
    span_ = {file_->seconds(sums.integer(2)), file_->seconds(sums.integer(3))};
    last_row_ = sums.integer(4);
    failed_ += append(tail, tail_);
    if (!tail_.empty()) span_ = {size_ > 0 ? span_.start : tail_.front().time, tail_.back().time};
    size_ += tail_.size();
  }

  [[nodiscard]] std::size_t size() const override { return size_; }
  [[nodiscard]] Interval span() const override { return span_; }
  [[nodiscard]] std::size_t failed() const { return failed_; }

  [[nodiscard]] Samples read(Interval range) const override {
    const std::lock_guard lock(file_->shared->mutex);
    Statement chunks(file_->database, R"sql(
        SELECT data FROM chunks WHERE channel = ?1 AND good > 0 AND rowid <= ?3 AND last_ns >= coalesce(
            (SELECT max(last_ns) FROM chunks WHERE channel = ?1 AND good > 0 AND rowid <= ?3 AND last_ns < ?2), ?2)
        ORDER BY last_ns)sql");
    chunks.with(channel_, file_->nanoseconds(std::max(range.start, span_.start)) - 1000, last_row_);
    Samples samples;
    while ((samples.empty() || samples.back().time <= range.end) && chunks.step()) {
      append(file_->decode(decompress(chunks.bytes(0))), samples);
    }
    if (samples.empty() || samples.back().time <= range.end) samples.insert(samples.end(), tail_.begin(), tail_.end());
    const auto wanted = samples_around(samples, range);
    const auto first = wanted.data() - samples.data();
    samples.resize(first + wanted.size());
    samples.erase(samples.begin(), samples.begin() + first);
    return samples;
  }

 private:
  /// Returns the number of failed reads.
  std::size_t append(const std::vector<RawSample>& raw, Samples& samples) const {
    std::size_t failed = 0;
    for (const RawSample& sample : raw) {
      if (sample.channel != channel_) continue;
      const double time = file_->seconds(sample.read_ns) - static_cast<double>(sample.age_ns) * 1e-9;
      if (sample.count == RawSample::kFailed) {
        ++failed;
      } else if (samples.empty() || time > samples.back().time) {
        samples.push_back({time, static_cast<double>(sample.count) * scale_});
      }
    }
    return failed;
  }

  std::shared_ptr<OpenFile> file_;
  std::int64_t channel_;
  double scale_;
  std::int64_t last_row_ = 0;
  std::size_t size_ = 0;
  std::size_t failed_ = 0;
  Interval span_;
  Samples tail_;
};

/// Returns whether it is as truewatt wrote it.
bool check_file(const OpenFile& file) {
  if (file.database.number("PRAGMA application_id") != kRecordingApplicationId) {
    throw Error(file.name + " is an SQLite file, but not a truewatt recording",
                "give a file made by truewatt run -o, or a CSV log");
  }
  const std::int64_t version = file.database.number("PRAGMA user_version");
  if (version > kRecordingVersion) {
    throw Error(fmt::format("{} has format version {}, and this truewatt reads up to {}", file.name, version,
                            kRecordingVersion),
                "upgrade truewatt");
  }
  if (version < kFirstVersionWithChecksums && !file.database.has_checksums()) return true;
  const PageState state = file.database.check_pages();
  if (state == PageState::kDamaged) file.damaged("a part of it does not match its checksum");
  return state == PageState::kWhole;
}

Facts facts_of(const Database& database, const std::string& owner) {
  Facts facts;
  Statement rows(database, "SELECT key, value FROM facts WHERE owner = ?");
  for (rows.with(owner); rows.step();) facts.emplace(rows.bytes(0), rows.bytes(1));
  return facts;
}

template <typename Enum>
Enum enum_in(const OpenFile& file, std::string_view name) {
  const auto value = from_name<Enum>(name);
  if (!value) file.damaged(quote(name) + " means nothing to this version");
  return *value;
}

void read_devices(const OpenFile& file, Measurement& measurement) {
  Statement rows(file.database, "SELECT id, kind, name, parent, left_out FROM devices ORDER BY position");
  while (rows.step()) {
    const std::string id(rows.bytes(0));
    Device& device = measurement.devices.emplace_back(
        Device{id, enum_in<DeviceKind>(file, rows.bytes(1)), std::string(rows.bytes(2)), std::string(rows.bytes(3))});
    device.left_out = exclusion_from(rows.bytes(4));
    from_facts(facts_of(file.database, "device:" + id), device);
  }
}

int place_of_regions(std::string_view text, Measurement& measurement) {
  const std::vector<Device>& devices = measurement.devices;
  if (text.empty()) return kEveryDevice;
  const auto own = std::ranges::find(devices, text, &Device::id);
  if (own != devices.end()) return static_cast<int>(own - devices.begin());
  // A kernel on a GPU that has no sensor is on none of the devices.
  std::vector<bool> hidden(devices.size(), !text.starts_with(kAllBut));
  const std::vector<std::string> ids = split(text.substr(1), ',');
  for (std::size_t i = 0; i < devices.size(); ++i) hidden[i] = hidden[i] || std::ranges::count(ids, devices[i].id) > 0;
  return measurement.regions.all_but(std::move(hidden));
}

Interval time_of(const OpenFile& file, const RawSample& region) {
  const double end = (static_cast<double>(region.read_ns) + static_cast<double>(region.age_ns) - file.zero_ns) * 1e-9;
  return {file.seconds(region.read_ns), end};
}

/// Regions are stored as they end. 0 if all rows are needed.
std::int64_t first_row_of_regions(const OpenFile& file, double since_s) {
  constexpr double kMostDisorderS = 1;
  Statement rows(file.database, "SELECT rowid, data FROM regions ORDER BY rowid DESC");
  while (since_s > -kForever && rows.step()) {
    const auto is_earlier = [&](const RawSample& region) {
      return time_of(file, region).end < since_s - kMostDisorderS;
    };
    if (std::ranges::all_of(file.decode(decompress(rows.bytes(1))), is_earlier)) return rows.integer(0);
  }
  return 0;
}

/// Marks made after the command's exit, by processes that it left behind, are cut off with the readings.
void read_regions(const OpenFile& file, double since_s, Measurement& measurement) {
  struct Kind {
    std::string name;
    Region like{.name = -1};
  };
  std::vector<Kind> kinds;
  for (Statement rows(file.database, "SELECT name, device, timing FROM region_names ORDER BY number"); rows.step();) {
    Kind& kind = kinds.emplace_back(Kind{std::string(rows.bytes(0))});
    kind.like.device = place_of_regions(rows.bytes(1), measurement);
    kind.like.timing = enum_in<Timing>(file, rows.bytes(2));
  }
  Regions& regions = measurement.regions;
  // A rank that samples nothing has no readings to cut them off with.
  const Interval span = measurement.tracks.empty() ? kAllTime : measurement.span();
  const std::int64_t first_row = first_row_of_regions(file, since_s);
  Statement frames(file.database, "SELECT data FROM regions WHERE rowid >= ? ORDER BY rowid");
  for (frames.with(first_row); frames.step();) {
    for (const RawSample& packed : file.decode(decompress(frames.bytes(0)))) {
      if (packed.channel < 0 || packed.channel >= std::ssize(kinds) || packed.age_ns < 0)
        file.damaged("a region is unknown");
      Kind& kind = kinds[packed.channel];
      if (kind.like.name < 0) kind.like.name = regions.names.intern(kind.name);
      regions.all.emplace_back(kind.like).time = time_of(file, packed).within(span);
    }
  }
  if (first_row > 0) return;  // the work would be that of more regions than these
  for (Statement rows(file.database, "SELECT name, unit, amount FROM work"); rows.step();) {
    const int name = regions.names.find(rows.bytes(0));
    if (name >= 0) regions.work[name][std::string(rows.bytes(1))] = rows.real(2);
  }
}

/// Earlier versions stored the command as it was given.
void read_events(const OpenFile& file, const std::vector<std::string>& arguments, Measurement& measurement) {
  Statement rows(file.database, "SELECT kind, start_s, end_s, subject, trial, details FROM events ORDER BY rowid");
  while (rows.step()) {
    EventRow row{std::string(rows.bytes(0)),
                 {{rows.real(1), rows.real(2)}, static_cast<int>(rows.integer(3)), static_cast<int>(rows.integer(4))}};
    if (!row.read_details(rows.bytes(5)) || !(row.head.time.length() >= 0)) file.damaged("an event cannot be read");
    row.mask_secrets(arguments);
    add_row(row, measurement);
  }
}

/// A server may give no id, or one twice.
Requests read_served(const OpenFile& file) {
  Requests requests;
  std::unordered_set<std::string> ids;
  Statement rows(
      file.database,
      "SELECT id, tenant, model, start_s, first_token_s, end_s, input_tokens, cached_tokens, output_tokens, estimated"
      " FROM requests ORDER BY rowid");
  while (rows.step()) {
    Request one{std::string(rows.bytes(0)),
                {rows.real(3), rows.real(5)},
                rows.is_null(4) ? std::nullopt : std::optional(rows.real(4)),
                {rows.real(6), rows.real(7), rows.real(8)}};
    one.estimated = rows.integer(9) != 0;
    const auto is_count = [](double tokens) { return tokens >= 0 && tokens <= kMostTokens; };
    if (!(std::abs(one.time.start) + std::abs(one.time.end) < 1e10) ||
        !one.time.contains(one.first_token.value_or(one.time.end)) ||
        !std::ranges::all_of(std::array{one.tokens.cached, one.tokens.prefilled(), one.tokens.output}, is_count))
      file.damaged("a request cannot be read");
    while (one.id.empty() || !ids.insert(one.id).second)
      one.id += fmt::format("{}{}", one.id.empty() ? "" : "#", requests.all.size() + 1);
    requests.add(std::move(one), rows.bytes(1), rows.bytes(2));
  }
  return requests;
}

void read_tracks(const std::shared_ptr<OpenFile>& file, Measurement& measurement) {
  std::vector<RawSample> tail;
  for (Statement rows(file->database, "SELECT data FROM tail ORDER BY rowid"); rows.step();) {
    std::ranges::copy(file->decode(std::string(rows.bytes(0))), std::back_inserter(tail));
  }
  Statement rows(
      file->database,
      "SELECT number, id, device, quantity, origin, scale, wrap_j, poll_s, model FROM channels ORDER BY number");
  while (rows.step()) {
    Channel channel{std::string(rows.bytes(1)),
                    std::string(rows.bytes(2)),
                    enum_in<Quantity>(*file, rows.bytes(3)),
                    std::string(rows.bytes(4)),
                    rows.real(6),
                    rows.real(7),
                    prior_from_json(rows.bytes(8), file->name),
                    rows.real(5)};
    channel.uncertainty.age_s =
        parse_number(fact(facts_of(file->database, "device:" + channel.device), kAgeFact)).value_or(0);
    auto series = std::make_shared<StoredSeries>(file, rows.integer(0), channel.scale, tail);
    const std::size_t failed = series->failed();
    measurement.tracks.push_back({std::move(channel), std::move(series), failed});
  }
}

Measurement read_recording(const std::shared_ptr<OpenFile>& file, double regions_since_s) {
  const Facts run = facts_of(file->database, kRunFacts);
  const auto number = [&](const std::string& key) {
    return run.contains(key) ? parse_number(run.at(key)) : std::nullopt;
  };
  const auto start_ns = number("start_ns");
  if (!start_ns) {
    throw Error(file->name + " stops before its command started",
                "run the command again; there is nothing to analyze here");
  }
  file->zero_ns = *start_ns;

  Measurement measurement{.file = file->name, .format = "recording", .simulated = number("simulated") == 1};
  from_facts(facts_of(file->database, kHostFacts), measurement.host);
  measurement.axis.wall_origin_s = number("wall_start_us").value_or(0) * 1e-6;
  read_devices(*file, measurement);
  read_tracks(file, measurement);
  from_facts(facts_of(file->database, kChoiceFacts), measurement.selection);
  read_regions(*file, regions_since_s, measurement);
  for (Statement rows(file->database, "SELECT code, subject, observation, advice FROM warnings ORDER BY rowid");
       rows.step();) {
    measurement.warnings.push_back({enum_in<WarningCode>(*file, rows.bytes(0)), mask_secrets(rows.bytes(1)),
                                    std::string(rows.bytes(2)), std::string(rows.bytes(3))});
  }
  CommandRun& command = measurement.command.emplace();
  for (Statement rows(file->database, "SELECT value FROM arguments ORDER BY position"); rows.step();) {
    command.arguments.emplace_back(rows.bytes(0));
  }
  command.since_boot_s = *start_ns * 1e-9;
  const auto end_ns = number("end_ns");
  command.time = {0, end_ns ? (*end_ns - *start_ns) * 1e-9 : std::max(measurement.span().end, 0.0)};
  if (const auto status = number("exit_status")) command.exit_status = static_cast<int>(*status);
  command.stop_signal = static_cast<int>(number("stop_signal").value_or(0));
  command.from_rest = number(kJoinedFact) != 1;
  if (number(kProxyFact) == 1) measurement.requests = std::make_shared<const Requests>(read_served(*file));
  read_events(*file, command.arguments, measurement);
  command.arguments = mask_secrets(command.arguments);
  measurement.complete = !run.contains("lost_readings");
  return measurement;
}

}  // namespace

bool looks_like_recording(const std::string& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;  // looking into a pipe would eat its start
  std::string start(kMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start == kMagic;
}

Measurement open_recording(const std::string& path, double regions_since_s, Checksums checksums) {
  const auto file = std::make_shared<OpenFile>(OpenFile{
      printable(path), std::make_shared<SharedDatabase>(Database(path, Database::Use::kRead, printable(path)))});
  const Transaction one_view(file->database);  // of a file that may still be growing
  const bool is_as_written = checksums == Checksums::kTrust || check_file(*file);
  Measurement measurement = read_recording(file, regions_since_s);
  if (is_as_written) return measurement;
  measurement.complete = false;
  measurement.warnings.push_back({WarningCode::kEditedRecording, file->name,
                                  "it was changed after truewatt wrote it, so any figure may be wrong",
                                  "use the original file"});
  return measurement;
}

Measurement open_recording(std::shared_ptr<SharedDatabase> database, const std::string& name, double regions_since_s) {
  const auto file = std::make_shared<OpenFile>(OpenFile{name, std::move(database)});
  const std::lock_guard lock(file->shared->mutex);
  const Transaction one_view(file->database);
  return read_recording(file, regions_since_s);
}

}  // namespace truewatt

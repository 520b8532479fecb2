#include "store/recording_writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "store/model_json.hpp"
#include "store/recording_format.hpp"
#include "store/sample_codec.hpp"

namespace truewatt {
namespace {

// A commit adds one row to the tail, whatever the number of channels. Now and then the tail is sealed into
// compressed chunks, one per channel.
constexpr std::size_t kSealAtSamples = 32768;
constexpr int kSealAtRows = 240;
constexpr std::size_t kMostHeldSamples = 4 * kSealAtSamples;

std::string create_scratch_file() {
  const char* wanted = std::getenv("TMPDIR");
  // /tmp often lives in memory, where a long recording should not.
  for (const char* folder : {wanted != nullptr && *wanted != 0 ? wanted : "/var/tmp", "/tmp", "."}) {
    std::string name = fmt::format("{}/truewatt-XXXXXX", folder);
    if (const int file = ::mkostemp(name.data(), O_CLOEXEC); file >= 0) {
      ::close(file);
      return name;
    }
  }
  throw Error("cannot create a scratch file for the readings", "set TMPDIR to a writable folder, or record with -o");
}

std::string create_file(const std::string& path, bool replace) {
  struct stat existing {};
  const bool exists = ::lstat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode) && !S_ISLNK(existing.st_mode)) {
    throw Error(printable(path) + " is not a regular file", "give -o the name of a file");
  }
  if (exists && !replace)
    throw Error(printable(path) + " already exists", "choose another name, or replace it with --force");
  std::string name = exists ? fmt::format("{}.{}.new", path, ::getpid()) : path;
  const int file = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) {
    throw Error(fmt::format("cannot create {}: {}", printable(path), std::strerror(errno)),
                "check the folder and its permissions");
  }
  ::close(file);
  return name;
}

void write_facts(const Database& db, const std::string& owner, const Facts& facts) {
  Statement insert(db, "INSERT OR REPLACE INTO facts VALUES (?, ?, ?)");
  for (const auto& [key, value] : facts) insert.with(owner, key, value).step();
}

void write_warning(const Database& db, const Warning& w) {
  Statement(db, "INSERT INTO warnings VALUES (?, ?, ?, ?)")
      .with(name_of(w.code), w.subject, w.observation, w.advice)
      .step();
}

void remove_with_journal(const std::string& file) {
  ::unlink(file.c_str());
  ::unlink((file + "-journal").c_str());
}

}  // namespace

RecordingWriter::RecordingWriter(std::string path, bool replace, const RecordingHead& head)
    : path_(std::move(path)), file_(path_.empty() ? create_scratch_file() : create_file(path_, replace)) {
  try {
    open();
    write_head(head);
  } catch (const Error&) {
    remove_with_journal(file_);
    throw;
  }
}

RecordingWriter::~RecordingWriter() {
  database_.reset();
  if (!kept_ || path_.empty()) remove_with_journal(file_);
}

void RecordingWriter::open() {
  database_.emplace(file_, Database::Use::kWrite, printable(path_.empty() ? file_ : path_));
  // A rollback journal works on NFS, where a write-ahead log does not. The disk is synchronised once, at the end.
  database_->execute("PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST");
}

void RecordingWriter::write_head(const RecordingHead& head) {
  const Database& db = *database_;
  db.execute(fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {}", kRecordingApplicationId,
                         kRecordingVersion, kRecordingSchema)
                 .c_str());
  write_facts(db, kHostFacts, head.host);
  write_facts(db, kChoiceFacts, head.choices);
  write_facts(db, kRunFacts, {{"simulated", head.simulated ? "1" : "0"}});
  Statement argument(db, "INSERT INTO arguments (value) VALUES (?)");
  for (const std::string& value : head.arguments) argument.with(value).step();
  Statement device(db, "INSERT INTO devices VALUES (NULL, ?, ?, ?, ?, ?)");
  for (const Device& d : head.devices) {
    device.with(d.id, name_of(d.kind), d.name, d.parent, d.left_out).step();
    write_facts(db, "device:" + d.id, d.facts);
  }
  Statement channel(db, "INSERT INTO channels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  std::int64_t number = 0;
  for (const Channel& c : head.channels) {
    channel
        .with(number++, c.id, c.device, name_of(c.quantity), c.origin, c.scale, c.wrap_j, c.poll_s,
              prior_to_json(c.model))
        .step();
  }
  for (const Warning& warning : head.warnings) write_warning(db, warning);
  db.execute("COMMIT");
}

void RecordingWriter::keep() {
  if (std::exchange(kept_, true) || path_.empty() || file_ == path_) return;
  database_.reset();
  ::unlink((file_ + "-journal").c_str());
  ::unlink((path_ + "-journal").c_str());
  // Should the old file resist, the recording goes on under its other name.
  if (std::rename(file_.c_str(), path_.c_str()) == 0) file_ = path_;
}

void RecordingWriter::note(Note write_it) {
  const std::lock_guard lock(notes_mutex_);
  notes_.push_back(std::move(write_it));
}

void RecordingWriter::note_run_fact(const std::string& key, std::int64_t value) {
  note([=](const Database& db) { write_facts(db, kRunFacts, {{key, std::to_string(value)}}); });
}

void RecordingWriter::note_host_fact(const std::string& key, const std::string& value) {
  note([=](const Database& db) { write_facts(db, kHostFacts, {{key, value}}); });
}

void RecordingWriter::note_device_facts(const std::string& device, const Facts& facts) {
  note([=](const Database& db) { write_facts(db, "device:" + device, facts); });
}

int RecordingWriter::region_name(std::string name, Timing timing, std::string place) {
  note([name = std::move(name), timing, place = std::move(place),
        number = std::int64_t{region_names_}](const Database& db) {
    Statement(db, "INSERT INTO region_names VALUES (?, ?, ?, ?)").with(number, name, place, name_of(timing)).step();
  });
  return region_names_++;
}

void RecordingWriter::note_regions(const std::vector<StoredRegion>& regions) {
  for (std::size_t first = 0; first < regions.size(); first += kSealAtSamples) {
    std::vector<RawSample> packed;
    for (const StoredRegion& region :
         std::span(regions).subspan(first, std::min(kSealAtSamples, regions.size() - first))) {
      packed.push_back({region.name, region.start_ns, 0, region.end_ns - region.start_ns});
    }
    note([frame = compress(encode_samples(packed))](const Database& db) {
      Statement(db, "INSERT INTO regions VALUES (?)").with(Blob{frame}).step();
    });
  }
}

void RecordingWriter::note_work(std::string region, std::string unit, double amount) {
  note([region = std::move(region), unit = std::move(unit), amount](const Database& db) {
    Statement(db, "INSERT INTO work VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET amount = amount + ?3")
        .with(region, unit, amount)
        .step();
  });
}

void RecordingWriter::note_event(Event event) {
  note([e = std::move(event)](const Database& db) {
    Statement(db, "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)")
        .with(e.kind, e.time.start, e.time.end, std::int64_t{e.subject}, std::int64_t{e.trial}, details_to_json(e))
        .step();
  });
}

void RecordingWriter::note_warning(Warning warning) {
  note([warning = std::move(warning)](const Database& db) { write_warning(db, warning); });
}

void RecordingWriter::commit(const std::vector<RawSample>& samples) {
  write(samples, unsealed_.size() + samples.size() >= kSealAtSamples || tail_rows_ >= kSealAtRows);
}

void RecordingWriter::finish(const std::vector<RawSample>& samples) {
  write(samples, true);
  database_.reset();
  ::unlink((file_ + "-journal").c_str());
  if (path_.empty()) return;
  const int file = ::open(file_.c_str(), O_WRONLY | O_CLOEXEC);
  const int failure = file < 0 || ::fdatasync(file) != 0 ? errno : 0;
  if (file >= 0) ::close(file);
  if (failure != 0 && failure != EINVAL) {
    throw Error(fmt::format("cannot write {}: {}", printable(file_), std::strerror(failure)),
                "record elsewhere with -o");
  }
}

void RecordingWriter::write(const std::vector<RawSample>& samples, bool seal) {
  if (unsealed_.size() < kMostHeldSamples) unsealed_.insert(unsealed_.end(), samples.begin(), samples.end());
  std::unique_lock lock(notes_mutex_);
  auto notes = std::exchange(notes_, {});

  lock.unlock();
  if (notes.empty() && unsealed_.empty()) return;  // most ranks of a job have nothing to say most of the time
  try {
    if (!database_) open();
    database_->execute("BEGIN IMMEDIATE");
    for (const Note& write_it : notes) write_it(*database_);
    if (seal) {
      write_chunks();
    } else if (in_tail_ < unsealed_.size()) {
      Statement(*database_, "INSERT INTO tail VALUES (?)")
          .with(Blob{encode_samples(std::span(unsealed_).subspan(in_tail_))})
          .step();
    }
    database_->execute("COMMIT");
  } catch (const Error&) {
    if (database_) database_->roll_back();
    lock.lock();
    notes_.insert(notes_.begin(), notes.begin(), notes.end());
    throw;
  }
  if (seal) unsealed_.clear();
  in_tail_ = unsealed_.size();
  tail_rows_ = seal ? 0 : tail_rows_ + 1;
}

void RecordingWriter::write_chunks() {
  std::map<int, std::vector<RawSample>> by_channel;
  for (const RawSample& sample : unsealed_) by_channel[sample.channel].push_back(sample);
  Statement insert(*database_, "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)");
  for (const auto& [channel, samples] : by_channel) {
    std::int64_t good = 0;
    std::int64_t first_ns = samples.front().read_ns;
    std::int64_t last_ns = first_ns;
    for (const RawSample& sample : samples) {
      if (sample.count == RawSample::kFailed) continue;
      last_ns = sample.read_ns - sample.age_ns;
      if (good++ == 0) first_ns = last_ns;
    }
    const auto failed = static_cast<std::int64_t>(samples.size()) - good;
    insert.with(std::int64_t{channel}, first_ns, last_ns, good, failed, Blob{compress(encode_samples(samples))}).step();
  }
  database_->execute("DELETE FROM tail");
}

}  // namespace truewatt

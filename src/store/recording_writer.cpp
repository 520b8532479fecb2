#include "store/recording_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/error.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "store/model_json.hpp"
#include "store/recording_format.hpp"
#include "store/recording_reader.hpp"
#include "store/sample_codec.hpp"

namespace truewatt {
namespace {

// A commit adds one row to the tail, whatever the number of channels. Now and then the tail is sealed into
// compressed chunks, one per channel.
constexpr std::size_t kSealAtSamples = 32768;
constexpr int kSealAtRows = 240;
constexpr std::size_t kMostRecentNotes = 256;

void write_facts(const Database& db, const std::string& owner, const Facts& facts) {
  Statement insert(db, "INSERT OR REPLACE INTO facts VALUES (?, ?, ?)");
  for (const auto& [key, value] : facts) insert.with(owner, key, value).step();
}

void write_warning(const Database& db, const Warning& w) {
  Statement(db, "INSERT INTO warnings VALUES (?, ?, ?, ?)")
      .with(name_of(w.code), mask_secrets(w.subject), w.observation, w.advice)
      .step();
}

void write_requests(const Database& db, const std::vector<NamedRequest>& requests) {
  Statement insert(db, "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const auto& [one, tenant, model] : requests) {
    insert
        .with(one.id, tenant, model, one.time.start, one.first_token, one.time.end, one.tokens.input, one.tokens.cached,
              one.tokens.output, std::int64_t{one.estimated})
        .step();
  }
}

void write_head(const Database& db, const RecordingHead& head) {
  db.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", kRecordingApplicationId,
                         kRecordingVersion, kRecordingSchema)
                 .c_str());
  write_facts(db, kHostFacts, to_facts(head.host));
  write_facts(db, kChoiceFacts, to_facts(head.selection));
  write_facts(db, kRunFacts, {{"simulated", head.simulated ? "1" : "0"}});
  Statement argument(db, "INSERT INTO arguments (value) VALUES (?)");
  for (const std::string& value : mask_secrets(head.arguments)) argument.with(value).step();
  Statement device(db, "INSERT INTO devices VALUES (NULL, ?, ?, ?, ?, ?)");
  for (const Device& d : head.devices) {
    device.with(d.id, name_of(d.kind), d.name, d.parent, describe(d.left_out)).step();
    write_facts(db, "device:" + d.id, to_facts(d));
  }
  Statement channel(db, "INSERT INTO channels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  std::int64_t number = 0;
  for (const Channel& c : head.channels) {
    channel
        .with(number++, c.id, c.device, name_of(c.quantity), c.origin, c.scale, c.wrap_j, c.poll_s,
              prior_to_json(c.model))
        .step();
    if (c.uncertainty.age_s > 0)
      write_facts(db, "device:" + c.device, {{kAgeFact, std::to_string(c.uncertainty.age_s)}});
  }
  for (const Warning& warning : head.warnings) write_warning(db, warning);
}

}  // namespace

RecordingWriter::RecordingWriter(const std::string& path, bool replace, RecordingHead head)
    : head_(std::move(head)), file_(path, replace), name_(path.empty() ? "the recording" : printable(path)) {
  note({[this](const Database& db) { write_head(db, head_); }});
  if (path.empty()) {
    commit({});
  } else {
    // Before the work, a path that takes nothing is a mistake to report.
    write_once(notes_, false);
    lasting_notes_ = std::exchange(notes_, {});
  }
}

void RecordingWriter::keep() {
  const std::lock_guard lock(file_.shared()->mutex);
  file_.keep();
}

void RecordingWriter::note(Note note) {
  const std::lock_guard lock(notes_mutex_);
  notes_.push_back(std::move(note));
}

void RecordingWriter::note_run_fact(const std::string& key, std::int64_t value) {
  note({[=](const Database& db) { write_facts(db, kRunFacts, {{key, std::to_string(value)}}); }});
}

void RecordingWriter::note_host_fact(const std::string& key, const std::string& value) {
  note({[=](const Database& db) { write_facts(db, kHostFacts, {{key, value}}); }});
}

void RecordingWriter::note_device_labels(const std::string& device, const Labels& labels) {
  note({[=](const Database& db) { write_facts(db, "device:" + device, labels); }});
}

int RecordingWriter::region_name(std::string name, Timing timing, std::string place) {
  note({[name = std::move(name), timing, place = std::move(place),
         number = std::int64_t{region_names_}](const Database& db) {
    Statement(db, "INSERT INTO region_names VALUES (?, ?, ?, ?)").with(number, name, place, name_of(timing)).step();
  }});
  return region_names_++;
}

void RecordingWriter::note_regions(const std::vector<StoredRegion>& regions) {
  for (std::size_t first = 0; first < regions.size(); first += kSealAtSamples) {
    std::vector<RawSample> packed;
    for (const StoredRegion& region :
         std::span(regions).subspan(first, std::min(kSealAtSamples, regions.size() - first))) {
      packed.push_back({region.name, region.start_ns, 0, region.end_ns - region.start_ns});
    }
    note({[frame = compress(encode_samples(packed))](const Database& db) {
            Statement(db, "INSERT INTO regions VALUES (?)").with(Blob{frame}).step();
          },
          true});
  }
}

void RecordingWriter::note_work(std::string region, std::string unit, double amount) {
  note({[region = std::move(region), unit = std::move(unit), amount](const Database& db) {
          Statement(db, "INSERT INTO work VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET amount = amount + ?3")
              .with(region, unit, amount)
              .step();
        },
        true});
}

void RecordingWriter::note_event(const Event& event) {
  EventRow row = row_of(event);
  const bool is_bulk = row.head.trial >= 0 || std::holds_alternative<event::Counted>(event);
  note_row(std::move(row), is_bulk);
}

void RecordingWriter::note_request(NamedRequest request) {
  const std::lock_guard lock(notes_mutex_);
  requests_.push_back(std::move(request));
}

void RecordingWriter::note_row(EventRow row, bool is_bulk) {
  row.mask_secrets(head_.arguments);
  note({[e = std::move(row)](const Database& db) {
          Statement(db, "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)")
              .with(e.kind, e.head.time.start, e.head.time.end, std::int64_t{e.head.subject},
                    std::int64_t{e.head.trial}, e.details())
              .step();
        },
        is_bulk});
}

void RecordingWriter::note_warning(Warning warning) {
  note({[warning = std::move(warning)](const Database& db) { write_warning(db, warning); }});
}

void RecordingWriter::commit(const std::vector<RawSample>& samples) {
  write(samples, unsealed_.size() + samples.size() >= kSealAtSamples || tail_rows_ >= kSealAtRows);
}

void RecordingWriter::finish(const std::vector<RawSample>& samples) {
  write(samples, true);
  const std::lock_guard lock(file_.shared()->mutex);
  unsealed_.shrink_to_fit();  // the analysis comes next
  file_.finish();
}

Measurement RecordingWriter::read(double regions_since_s) const {
  Measurement recording = open_recording(file_.shared(), name_, regions_since_s);
  const std::lock_guard lock(file_.shared()->mutex);
  if (const auto& misplacement = file_.misplacement()) {
    recording.warnings.push_back({WarningCode::kMovedRecording, "", misplacement->what(), misplacement->remedy()});
  } else if (!file_.trouble().empty()) {
    recording.warnings.push_back({WarningCode::kMovedRecording, "", file_.trouble(),
                                  recording.complete ? name_ + " was written anew, and nothing is lost" : ""});
  }
  return recording;
}

void RecordingWriter::write(const std::vector<RawSample>& samples, bool seal) {
  const std::lock_guard lock(file_.shared()->mutex);
  {
    const std::lock_guard of_notes(notes_mutex_);
    std::ranges::move(std::exchange(notes_, {}), std::back_inserter(unwritten_));
    if (!requests_.empty())
      unwritten_.push_back(
          {[some = std::exchange(requests_, {})](const Database& db) { write_requests(db, some); }, true, false});
  }
  unsealed_.insert(unsealed_.end(), samples.begin(), samples.end());
  if (unwritten_.empty() && unsealed_.empty()) return;  // most ranks of a job have nothing to say most of the time
  for (std::size_t tries = 0;; ++tries) {
    try {
      write_once(unwritten_, seal);
      break;
    } catch (const Error& failure) {
      if (!file_.move_after(failure, tries)) start_over(unwritten_);
    }
  }
  for (Note& note : std::exchange(unwritten_, {})) {
    has_forgotten_ = has_forgotten_ || !note.is_kept;
    if (note.is_kept)
      note.is_bulk ? recent_notes_.push_back(std::move(note)) : lasting_notes_.push_back(std::move(note));
  }
  has_forgotten_ = has_forgotten_ || seal || recent_notes_.size() > kMostRecentNotes;
  while (recent_notes_.size() > (seal ? 0 : kMostRecentNotes)) recent_notes_.pop_front();
  if (seal) unsealed_.clear();
  in_tail_ = unsealed_.size();
  tail_rows_ = seal ? 0 : tail_rows_ + 1;
  file_.return_if_possible();
}

void RecordingWriter::write_once(const std::vector<Note>& notes, bool seal) {
  const Database& db = file_.shared()->database;
  const Transaction transaction(db, "BEGIN IMMEDIATE");
  for (const Note& note : notes) note.write(db);
  if (seal) {
    write_chunks();
  } else if (in_tail_ < unsealed_.size()) {
    Statement(db, "INSERT INTO tail VALUES (?)")
        .with(Blob{encode_samples(std::span(unsealed_).subspan(in_tail_))})
        .step();
  }
  transaction.commit();
}

void RecordingWriter::start_over(std::vector<Note>& notes) {
  notes.insert(notes.begin(), recent_notes_.begin(), recent_notes_.end());
  notes.insert(notes.begin(), lasting_notes_.begin(), lasting_notes_.end());
  recent_notes_.clear();
  lasting_notes_.clear();
  in_tail_ = 0;
  if (!std::exchange(has_forgotten_, false)) return;
  notes.push_back({[](const Database& db) {
    write_facts(db, kRunFacts, {{"lost_readings", "1"}});
    write_warning(db, {WarningCode::kIncomplete, "",
                       "the file became unreadable during the run, and what it held by then is lost",
                       "record to a disk that stays, under a name that nothing else writes to"});
  }});
}

void RecordingWriter::write_chunks() {
  std::map<int, std::vector<std::uint32_t>> by_channel;  // as positions, since copies would be the run's peak of memory
  for (std::uint32_t i = 0; i < unsealed_.size(); ++i) by_channel[unsealed_[i].channel].push_back(i);
  const Database& db = file_.shared()->database;
  Statement insert(db, "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)");
  std::vector<RawSample> samples;
  for (const auto& [channel, positions] : by_channel) {
    samples.clear();
    for (const std::uint32_t i : positions) samples.push_back(unsealed_[i]);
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
  db.execute("DELETE FROM tail");
}

}  // namespace truewatt

#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/event.hpp"
#include "core/data/measurement.hpp"
#include "core/data/region.hpp"
#include "core/data/series.hpp"
#include "core/data/warning.hpp"
#include "store/event_row.hpp"
#include "store/recording_file.hpp"

namespace truewatt {

/// What is known before the first poll.
struct RecordingHead {
  HostInfo host;
  std::vector<std::string> arguments;
  std::vector<Device> devices;
  std::vector<Channel> channels;
  std::vector<Warning> warnings;
  bool simulated = false;
  Selection selection;
};

struct StoredRegion {
  int name = 0;  ///< from `RecordingWriter::region_name`
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

/// Writes a recording as the run goes. Whatever `commit` has returned from survives the process being killed.
/// Secrets in the command are masked before they are stored.
class RecordingWriter {
 public:
  /// With an empty `path`, the recording is a scratch file that goes away with this object. So does one that was never
  /// kept. Throws an Error.
  RecordingWriter(const std::string& path, bool replace, RecordingHead head);

  /// From now on the file is worth having. Only now is one that it replaces given up.
  void keep();
  /// Noted for the next commit. May be called from any thread, and never waits for the disk.
  void note_run_fact(const std::string& key, std::int64_t value);
  void note_host_fact(const std::string& key, const std::string& value);
  void note_device_labels(const std::string& device, const Labels& labels);
  /// A new number for regions of this name. `place` is as docs/recordings.md says; empty for every device.
  int region_name(std::string name, Timing timing = Timing::kHost, std::string place = "");
  void note_regions(const std::vector<StoredRegion>& regions);
  void note_work(std::string region, std::string unit, double amount);
  void note_event(const Event& event);
  void note_plan(const Plan& part) { note_row(row_of(part), false); }
  void note_warning(Warning warning);
  void note_use(const ProcessActivity& use) { note_row(row_of(use), true); }
  void note_request(NamedRequest request);
  /// If the file fails, the recording moves on to another place, in the end to memory.
  void commit(const std::vector<RawSample>& samples);
  /// Commits the rest, and leaves a single file.
  void finish(const std::vector<RawSample>& samples);
  /// What has been committed, with a warning if the file failed. See `open_recording`.
  [[nodiscard]] Measurement read(double regions_since_s = -kForever) const;
  /// For use after `finish`.
  [[nodiscard]] RecordingFile& file() { return file_; }

 private:
  /// Something to be written with the next commit.
  struct Note {
    std::function<void(const Database&)> write;
    bool is_bulk = false;  ///< there may be millions of its kind
    bool is_kept = true;   ///< in memory for a while, in case the file is lost
  };
  void note(Note note);
  void note_row(EventRow row, bool is_bulk);
  void write(const std::vector<RawSample>& samples, bool seal);
  void write_once(const std::vector<Note>& notes, bool seal);
  void write_chunks();
  void start_over(std::vector<Note>& notes);

  RecordingHead head_;
  RecordingFile file_;
  std::string name_;
  std::vector<RawSample> unsealed_;
  std::size_t in_tail_ = 0;
  int tail_rows_ = 0;
  std::mutex notes_mutex_;
  std::vector<Note> notes_;
  std::vector<NamedRequest> requests_;
  std::vector<Note> unwritten_;
  int region_names_ = 0;
  // With the unsealed samples, these make a new file if the old one can no longer be read.
  std::vector<Note> lasting_notes_;
  std::deque<Note> recent_notes_;
  bool has_forgotten_ = false;
};

}  // namespace truewatt

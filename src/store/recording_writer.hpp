#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/channel.hpp"
#include "core/event.hpp"
#include "core/region.hpp"
#include "core/series.hpp"
#include "core/warning.hpp"
#include "store/sqlite.hpp"

namespace truewatt {

/// What is known before the first poll.
struct RecordingHead {
  Facts host;
  std::vector<std::string> arguments;
  std::vector<Device> devices;
  std::vector<Channel> channels;
  std::vector<Warning> warnings;
  bool simulated = false;
  Facts choices;
};

struct StoredRegion {
  int name = 0;  ///< from `RecordingWriter::region_name`
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

/// Writes a recording as the run goes. Whatever `commit` has returned from survives the process being killed.
class RecordingWriter {
 public:
  /// With an empty `path`, the recording is a scratch file that goes away with this object.
  RecordingWriter(std::string path, bool replace, const RecordingHead& head);
  /// Removes a recording that was never kept.
  ~RecordingWriter();
  RecordingWriter(const RecordingWriter&) = delete;
  RecordingWriter& operator=(const RecordingWriter&) = delete;

  /// From now on the file is worth having. Only now is one that it replaces given up.
  void keep();
  /// Noted for the next commit. May be called from any thread, and never waits for the disk.
  void note_run_fact(const std::string& key, std::int64_t value);
  void note_host_fact(const std::string& key, const std::string& value);
  void note_device_facts(const std::string& device, const Facts& facts);
  /// A new number for regions of this name. `place` is as docs/recordings.md says; empty for every device.
  int region_name(std::string name, Timing timing = Timing::kHost, std::string place = "");
  void note_regions(const std::vector<StoredRegion>& regions);
  void note_work(std::string region, std::string unit, double amount);
  void note_event(Event event);
  void note_warning(Warning warning);
  /// If this throws, the samples are held for the next try, up to a limit.
  void commit(const std::vector<RawSample>& samples);
  /// Commits the rest, and leaves a single file.
  void finish(const std::vector<RawSample>& samples);
  [[nodiscard]] const std::string& file() const { return file_; }

 private:
  /// Something to be written with the next commit.
  using Note = std::function<void(const Database&)>;
  void note(Note write_it);
  void open();
  void write_head(const RecordingHead& head);
  void write(const std::vector<RawSample>& samples, bool seal);
  void write_chunks();

  std::string path_;
  std::string file_;  // differs from the path until a replacement is kept
  bool kept_ = false;
  std::optional<Database> database_;
  std::vector<RawSample> unsealed_;
  std::size_t in_tail_ = 0;
  int tail_rows_ = 0;
  std::mutex notes_mutex_;
  std::vector<Note> notes_;
  int region_names_ = 0;
};

}  // namespace truewatt

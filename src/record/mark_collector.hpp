#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "marks/layout.hpp"
#include "sensors/host.hpp"
#include "store/recording_writer.hpp"

namespace truewatt {

/// Owns the memory that measured programs write their marks to, and pairs those marks into regions.
/// Any of those programs could scribble over the memory, so nothing in it is trusted.
class MarkCollector {
 public:
  /// Puts the memory's path in this process's environment, so create it before the command is forked.
  MarkCollector();
  ~MarkCollector();
  MarkCollector(const MarkCollector&) = delete;
  MarkCollector& operator=(const MarkCollector&) = delete;

  /// Hands the regions that have ended since the last call to the writer. Returns whether any program has marked yet.
  bool collect(RecordingWriter& writer);
  /// The same for the last time: regions that are still open are closed at `end_ns`, and the writer is warned.
  void finish(RecordingWriter& writer, std::int64_t end_ns);

 private:
  struct Event {
    std::int64_t time_ns;
    int name;
    std::int32_t thread;
    bool begins;
    bool waited;  // an end that has already been held back once for its begin
  };
  struct Open {
    std::int64_t time_ns;
    std::int32_t thread;
  };
  void drain(std::size_t ring, RecordingWriter& writer);
  [[nodiscard]] std::string text_at(std::uint32_t place) const;
  void pair_up(RecordingWriter& writer, bool is_last);

  Descriptor file_;
  marks::Memory* memory_ = nullptr;
  std::unordered_map<std::uint32_t, int> name_of_place_;
  std::unordered_map<int, std::deque<Open>> open_;
  std::unordered_map<std::uint32_t, double> counts_;
  std::vector<Event> events_;
  std::size_t open_count_ = 0;
  std::uint64_t stray_ends_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace truewatt

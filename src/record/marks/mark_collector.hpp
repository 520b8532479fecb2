#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "marks/layout.hpp"
#include "sensors/visible_gpus.hpp"
#include "store/recording_writer.hpp"

namespace truewatt {

/// Reads the marks that measured programs write, and pairs them into regions.
/// Any of those programs could scribble over the memory, so nothing in it is trusted.
class MarkCollector {
 public:
  /// Marks that the memory already holds are passed over. It may be null.
  MarkCollector(const marks::Memory* memory, GpuLists gpus, RecordingWriter& writer);

  /// Hands the regions that have ended since the last call to the writer. Returns whether any program has marked yet.
  bool collect();
  /// The same for the last time: regions that are still open are closed at `end_ns`, and the writer is warned.
  void finish(std::int64_t end_ns);
  /// Warn at the end if no kernel was timed by its GPU.
  void expect_kernels() { expects_kernels_ = true; }
  /// Hears of each region as `collect` finds its end.
  std::function<void(const std::string& name, std::int64_t start_ns, std::int64_t end_ns)> on_region;
  /// The names of the regions that were open at the last `collect`, the latest to begin first.
  [[nodiscard]] std::vector<std::string> open_names() const;

 private:
  struct Event {
    marks::Mark mark;
    std::int32_t thread;
    bool waited;  // an end that has already been held back once for its begin
  };
  struct Kind {
    int number;  // in the recording
    std::uint64_t count = 0;
  };
  [[nodiscard]] std::size_t rings_used() const;
  void drain(std::size_t ring);
  [[nodiscard]] std::string text_at(std::uint32_t place) const;
  void pair_up(bool is_last);
  void add_region(const marks::Mark& begin, std::int64_t end_ns, marks::Sync end_sync);
  void warn(std::size_t unclosed);

  const marks::Memory* memory_;
  GpuLists gpus_;
  RecordingWriter& writer_;
  std::unordered_map<std::uint64_t, Kind> kinds_;  // by name, GPUs and timing
  std::unordered_map<std::uint32_t, std::deque<Event>> open_;
  std::unordered_map<std::uint32_t, double> counts_;
  std::set<std::uint32_t> failures_;
  std::vector<Event> events_;
  std::vector<StoredRegion> ended_;
  std::size_t open_count_ = 0;
  std::uint64_t regions_ = 0;
  std::uint64_t stray_ends_ = 0;
  std::uint64_t dropped_ = 0;
  std::uint64_t over_limit_ = 0;
  bool expects_kernels_ = false;
};

}  // namespace truewatt

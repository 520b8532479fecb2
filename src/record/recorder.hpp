#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <functional>
#include "platform/clock.hpp"
#include "record/marks/mark_collector.hpp"
#include "record/sampler.hpp"
#include "sensors/source.hpp"
#include "store/recording_writer.hpp"

namespace truewatt {

struct RecordOptions {
  std::string output;  ///< empty for a scratch file
  bool force = false;
  bool anonymous = false;
  std::optional<double> rate_hz;
  std::optional<int> core;  ///< for the sampler
  Selection selection;      ///< kept for the analysis
  LaunchInfo launch;
  ClockSync clock;
};

/// Plans the polls of the discovered sources, and gives their channels the models of local profiles where there are
/// any.
void prepare_sources(Discovery& discovery, std::optional<double> rate_hz);

/// One measurement on its way to disk: sampling runs from construction until `finish`.
class Recorder {
 public:
  /// Sees each sample once, on any thread but one at a time.
  using Watcher = std::function<void(const std::vector<RawSample>&)>;

  Recorder(const Discovery& discovery, std::vector<std::string> arguments, const RecordOptions& options,
           const marks::Memory* marks = nullptr, Watcher watcher = {});
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// Waits until every sensor has shown its idle reading.
  void lead_in();
  /// Call just before the work starts, and `keep` once it has. `process` is 0 for work that is no process.
  void work_starts(pid_t process);
  void keep();
  /// In seconds, as the recording counts them.
  [[nodiscard]] double now() const { return clock_.seconds_since(start_ns_); }
  void expect_kernels() { marks_.expect_kernels(); }
  [[nodiscard]] std::int64_t start_ns() const { return start_ns_; }
  /// While work goes on: returns once the file holds all that the sensors will show of work that ended then.
  void catch_up(std::int64_t end_ns, double work_s);
  /// While work goes on: returns once sparse counters have been read afresh, and `least_s` has passed.
  void read_edge(double least_s = 0);
  /// Brings the file up to date with the samples and marks so far.
  void flush();
  /// Brings the watcher up to date, without a wait for the disk.
  void show_samples();
  /// How long after work of this length the sensors need to show it.
  [[nodiscard]] double wait_after_s(double work_s) const;
  /// For regions that this process makes itself, in place of a command's marks.
  RecordingWriter& writer() { return writer_; }
  void set_counter_interval(double seconds) { sampler_->set_counter_interval(seconds); }
  void work_ended(int exit_status);
  /// After `work_ended`: returns once the file holds all that the sensors will show of the work, and all its marks.
  void settle();
  /// After that: goes on sampling for other processes' work, until `wait` returns.
  void outlast(const std::function<void()>& wait);
  /// Waits for the sensors to catch up, and completes the file.
  void finish();
  /// What has been committed so far.
  [[nodiscard]] Measurement read(double regions_since_s = -kForever) const { return writer_.read(regions_since_s); }

 private:
  void wait_for_edge(std::int64_t since_ns, double least_s) const;
  bool collect();
  std::vector<RawSample> take_samples();
  void commit();
  void commit_regularly();
  void collect_regularly();
  void stop_committing();

  Clock& clock_;
  std::vector<std::shared_ptr<Source>> sources_;
  RecordingWriter writer_;
  std::int64_t zero_ns_ = clock_.now_ns();
  std::optional<Sampler> sampler_;
  MarkCollector marks_;
  bool has_marks_;
  std::mutex marks_mutex_;
  Watcher watcher_;
  std::mutex shown_mutex_;
  std::vector<RawSample> shown_;  // and not yet committed
  std::mutex commit_mutex_;
  std::int64_t committed_ns_ = 0;
  std::int64_t start_ns_ = 0;
  std::int64_t end_ns_ = 0;
  std::int64_t all_ended_ns_ = 0;
  std::mutex mutex_;
  std::condition_variable stop_asked_;
  bool stopping_ = false;
  std::thread committer_;
  std::thread collector_;
};

}  // namespace truewatt

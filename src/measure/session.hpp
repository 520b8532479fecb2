#pragma once

#include <mutex>
#include <optional>

#include "core/data/measurement.hpp"
#include "live/setup.hpp"

namespace truewatt {

/// A recording of this process, made by threads of its own. Several windows can share one.
class Session {
 public:
  /// Returns once the sensors have shown their idle readings. Throws an Error.
  Session(const LiveOptions& options, const marks::Memory* marks);

  [[nodiscard]] const LiveOptions& options() const { return options_; }
  [[nodiscard]] std::int64_t start_ns() const { return recorder_->start_ns(); }
  /// Waits for the sensors to catch up, and lets go of them.
  void finish();
  /// For a process that is exiting.
  void remove_scratch_file();

  /// All of it, once it is finished.
  [[nodiscard]] Measurement whole() const;
  /// Waits, if it must, until the readings hold that stretch.
  Measurement part(std::int64_t from_ns, std::int64_t to_ns);

 private:
  LiveOptions options_;
  std::optional<Recorder> recorder_;
  std::mutex mutex_;
  bool finished_ = false;
};

}  // namespace truewatt

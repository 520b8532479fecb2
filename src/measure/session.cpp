#include "measure/session.hpp"

#include <unistd.h>

#include <fstream>

#include "analysis/input/excerpt.hpp"
#include "platform/quiet_threads.hpp"
#include "truewatt/truewatt.h"

namespace truewatt {
namespace {

std::vector<std::string> own_arguments() {
  std::ifstream file("/proc/self/cmdline");
  std::vector<std::string> arguments;
  for (std::string argument; std::getline(file, argument, '\0');) arguments.push_back(argument);
  return arguments;
}

}  // namespace

Session::Session(const LiveOptions& options, const marks::Memory* marks) : options_(options) {
  const QuietThreads quiet;
  collect_killed_runs();
  recorder_.emplace(open_sensors(options, [](double) { return true; }).value(), own_arguments(), options.recording(),
                    marks);
  recorder_->lead_in();
  truewatt_share_marks(marks != nullptr ? marks->header : nullptr);
  recorder_->work_starts(::getpid());
  recorder_->keep();
}

void Session::finish() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(finished_, true)) return;
  truewatt_share_marks(nullptr);
  recorder_->work_ended(0);
  const QuietThreads quiet;
  recorder_->finish();
}

void Session::remove_scratch_file() { recorder_->writer().file().remove_scratch(); }

Measurement Session::whole() const { return recorder_->read(); }

Measurement Session::part(std::int64_t from_ns, std::int64_t to_ns) {
  const Interval time{static_cast<double>(from_ns - start_ns()) * 1e-9, static_cast<double>(to_ns - start_ns()) * 1e-9};
  const std::lock_guard lock(mutex_);
  const QuietThreads quiet;
  if (!finished_) recorder_->catch_up(to_ns, time.length());
  return excerpt(recorder_->read(time.start - kExcerptContextS), time);
}

}  // namespace truewatt

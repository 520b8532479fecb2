#include "measure/session.hpp"

#include <unistd.h>

#include <fstream>

#include <map>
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

/// Of each GPU's or CPU's quickest channel. A node's meter is too slow to wait for.
double slowest_response_s(const Discovery& discovery) {
  constexpr double kLags = 3;
  std::map<std::string, double> quickest;
  for (const auto& source : discovery.sources) {
    for (const Channel& channel : source->channels) {
      if (is_status(channel.quantity) || !source->is_waited_for()) continue;
      const SensorModel model = channel.model.expected();
      const double own_s = std::max(expected_period_s(channel), channel.poll_s) + model.window_s + kLags * model.lag_s;
      double& least = quickest.try_emplace(channel.device, own_s).first->second;
      least = std::min(least, own_s);
    }
  }
  double slowest = 0;
  for (const auto& entry : quickest) slowest = std::max(slowest, entry.second);
  return slowest;
}

}  // namespace

Session::Session(const LiveOptions& options, const marks::Memory* marks) : options_(options) {
  const QuietThreads quiet;
  collect_killed_runs();
  const Discovery discovery = open_sensors(options, [](double) { return true; }).value();
  is_simulated_ = std::ranges::count(discovery.warnings, WarningCode::kSimulated, &Warning::code) > 0;
  response_s_ = slowest_response_s(discovery);
  for (const LiveDevice& one : readings_.emplace(discovery).devices) devices_.push_back(one.device);
  recorder_.emplace(discovery, own_arguments(), options.recording(), marks,
                    [this](const std::vector<RawSample>& samples) {
                      const std::lock_guard lock(readings_mutex_);
                      readings_.value().add(samples);
                    });
  recorder_->lead_in();
  first_ = moment();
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

Session::Moment Session::moment() {
  recorder_->show_samples();
  const std::lock_guard lock(readings_mutex_);
  Moment now;
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    now.energy.push_back(readings_.value().up_to_now(i));
    now.rhythms.push_back(readings_.value().rhythm_of(i));
    now.watts.push_back(readings_.value().devices[i].watts.value_or(0));
  }
  return now;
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

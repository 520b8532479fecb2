#pragma once

#include <mutex>
#include <optional>
#include <random>
#include <string>

#include "core/data/device.hpp"
#include "core/data/power_curve.hpp"
#include "platform/clock.hpp"
#include "platform/process_cpu.hpp"
#include "sensors/source.hpp"

namespace truewatt {

/// A device that does not exist: its true power follows a command's real CPU use, and is seen through a preset's
/// sensor.
class Simulator final : public Source {
 public:
  /// `spec` is a preset, or the terms of a model. Throws a UsageError.
  Simulator(const std::string& spec, const Clock& clock);

  void read(PollClass poll_class, std::vector<RawSample>& samples) override;
  void command_started(pid_t process) override;
  Labels command_ended() override;
  /// For where there is no command: true power follows the CPU use of the whole machine.
  void follow_machine();
  /// Sets true power directly, in place of a command: from 0 at idle to 1 at full power. Returns the watts.
  double set_load(double share);
  void set_busy(bool busy) { set_load(busy ? 1 : 0); }

 private:
  struct Field {
    SensorModel model;
    SensorView view;
    double next_tick = 0;
    std::int64_t shown = 0;
  };
  void add_field(std::string_view name, Quantity quantity, ModelPrior prior);
  [[nodiscard]] double now() const { return clock_.seconds_since(zero_ns_); }
  void follow_command(double time);
  void read_status(double time, std::vector<RawSample>& samples);

  double idle_w_ = 0;
  double busy_w_ = 0;
  const Clock& clock_;
  std::int64_t zero_ns_ = clock_.now_ns();
  std::mutex mutex_;
  PowerCurve truth_;
  std::vector<Field> fields_;
  std::optional<ProcessTreeCpu> command_;
  bool follows_machine_ = false;
  double followed_until_ = 0;
  double cpu_seconds_ = 0;
  double energy_at_start_ = 0;
  double forgotten_until_ = 0;
  double temperature_c_ = 35;
  double heated_until_ = 0;
  double heated_by_j_ = 0;
  std::mt19937 random_{static_cast<unsigned>(zero_ns_)};
};

}  // namespace truewatt

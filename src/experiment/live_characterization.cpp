#include "experiment/live_characterization.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <thread>

#include "analysis/characterization.hpp"
#include "analysis/device/selection.hpp"
#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "estimate/sampling/period.hpp"
#include "platform/clock.hpp"
#include "sensors/discover.hpp"
#include "sensors/simulator.hpp"

namespace truewatt {
namespace {

constexpr double kPollHz = 232;           // quick, and in step with no round period
constexpr double kCounterPollS = 0.0193;  // a counter that loses energy when read must still rise

void rest(double seconds) { Clock::system().sleep(seconds); }

class SimulatedLoad final : public Load {
 public:
  explicit SimulatedLoad(std::shared_ptr<Simulator> simulator) : simulator_(std::move(simulator)) {}
  Burst work(double seconds) override {
    simulator_->set_busy(true);
    const std::int64_t start = now_ns();
    rest(seconds);
    simulator_->set_busy(false);
    return {start, now_ns()};
  }

 private:
  std::shared_ptr<Simulator> simulator_;
};

/// Leaves only the source that holds the device to be loaded.
void keep_target(Discovery& discovery, const LoadChoice& choice) {
  std::vector<Device> devices;
  std::vector<std::shared_ptr<Source>> owners;
  for (const auto& source : discovery.sources) {
    std::ranges::copy(source->devices, std::back_inserter(devices));
    owners.resize(devices.size(), source);
  }
  Selection options;
  if (!choice.gpu.empty() && !is_hip(choice.kind.value_or(LoadKind::kCuda))) options.gpus = {choice.gpu};
  if (choice.kind == LoadKind::kCpu && devices.size() > 1 && discovery.has(DeviceKind::kCpu))
    options.boundary = Boundary::kCpu;
  if (choice.kind != LoadKind::kCpu && discovery.has(DeviceKind::kGpu)) options.boundary = Boundary::kGpu;
  const Exclusions left_out = select_devices(devices, options, true);
  discovery.sources = {owners.at(std::find(left_out.begin(), left_out.end(), std::nullopt) - left_out.begin())};
  std::erase_if(discovery.warnings, [](const Warning& warning) { return warning.code != WarningCode::kSimulated; });
  for (Device& device : discovery.sources.front()->devices) device.left_out.reset();
}

std::unique_ptr<Load> load_for(const std::shared_ptr<Source>& source, const LoadChoice& choice) {
  const Device& device = source->devices.front();
  if (auto simulator = std::dynamic_pointer_cast<Simulator>(source)) {
    if (!choice.command.empty() || choice.kind)
      throw UsageError("the simulator makes its own load", "leave out --load and the command");
    return std::make_unique<SimulatedLoad>(std::move(simulator));
  }
  if (!choice.command.empty()) return make_command_load(choice.command);
  const LoadKind kind = choice.kind.value_or(device.kind == DeviceKind::kGpu ? LoadKind::kCuda : LoadKind::kCpu);
  return make_load(kind, !is_hip(kind) && !device.identity.key().empty() ? device.identity.key() : choice.gpu);
}

std::map<std::string, double> time_reads(Source& source) {
  constexpr int kReads = 15;
  std::map<std::string, double> cost_s;
  for (const PollClass poll_class : {PollClass::kFast, PollClass::kSparse}) {
    std::vector<double> seconds;
    std::vector<RawSample> samples;
    for (int i = 0; i < kReads; ++i) {
      const std::int64_t start = now_ns();
      source.read(poll_class, samples);
      seconds.push_back(seconds_since(start));
    }
    for (const RawSample& sample : samples) cost_s[source.channels[sample.channel].id] = median(seconds);
  }
  return cost_s;
}

class Driver {
 public:
  Driver(Load& load, Recorder& recorder, const Source& source, double duration_s, const Progress& progress)
      : load_(load), recorder_(recorder), source_(source), duration_s_(duration_s), progress_(progress) {}

  void run() {
    const bool has_counter = std::ranges::count(source_.poll_classes, PollClass::kSparse) > 0;
    const double counter_s = has_counter ? std::max(0.2 * duration_s_, 4.5) : 0;
    const double other_s = std::max(duration_s_ - counter_s, 4.0);
    stage_ = "steps";
    rest(0.03 * other_s);
    square_wave(0.13 * other_s, 0.26 * other_s);
    const double period = period_so_far();
    stage_ = "square waves";
    // No ratio is a simple fraction, so each wave slides through every phase of the sensor.
    for (const double periods : {0.69, 0.87, 1.13, 1.41, 2.71, 6.3}) square_wave(periods * period, 0.07 * other_s);
    stage_ = "uneven bursts";
    for (const double end = elapsed() + 0.27 * other_s; elapsed() < end;) {
      burst(uneven(period));
      rest(uneven(period));
    }
    if (has_counter) test_counter(counter_s);
  }

 private:
  [[nodiscard]] double elapsed() const { return seconds_since(start_ns_); }
  double uneven(double period) { return period * std::exp(std::uniform_real_distribution(-1.6, 1.6)(random_)); }

  void burst(double seconds) {
    progress_(stage_, std::min(elapsed() / duration_s_, 1.0));
    const Burst done = load_.work(seconds);
    recorder_.writer().note_regions({{region_, done.start_ns, done.end_ns}});
  }

  void square_wave(double period, double seconds) {
    const double end = elapsed() + seconds;
    do {
      burst(period / 2);
      rest(period / 2);
    } while (elapsed() + period / 2 < end);
  }

  /// The slowest period that the steps showed, and no shorter than a load can be switched cleanly.
  [[nodiscard]] double period_so_far() const {
    double period = 0;
    for (const Track& track : recorder_.read().tracks) {
      if (!is_status(track.channel.quantity))
        period = std::max(period, find_period(track.series->read(kAllTime)).value_or(0));
    }
    return std::clamp(period > 0 ? period : expected_period_s(source_.channels.front()), 0.02, 2.0);
  }

  /// Under steady work, the counter is read often, left alone, and read often again.
  void test_counter(double seconds) {
    stage_ = "reading the counter";
    const std::jthread pacer([&] {
      rest(0.3 * seconds);
      recorder_.set_counter_interval(seconds);
      rest(0.4 * seconds);
      recorder_.set_counter_interval(kCounterPollS);
    });
    for (const double end = elapsed() + seconds; elapsed() < end - 0.01;) burst(end - elapsed());
  }

  Load& load_;
  Recorder& recorder_;
  const Source& source_;
  double duration_s_;
  const Progress& progress_;
  int region_ = recorder_.writer().region_name("load", Timing::kSynced);
  std::string_view stage_;
  std::int64_t start_ns_ = now_ns();
  std::mt19937 random_{1};
};

}  // namespace

Characterization characterize_live(const LivePlan& plan, const Progress& progress) {
  SensorOptions sensors = plan.sensors;
  sensors.may_sleep = false;
  Discovery discovery = discover_sensors(sensors);
  keep_target(discovery, plan.load);
  const std::shared_ptr<Source> source = discovery.sources.front();
  const std::unique_ptr<Load> load = load_for(source, plan.load);
  const auto read_cost_s = time_reads(*source);
  plan_polls(*source, kPollHz);

  RecordOptions options = plan.record;
  options.rate_hz = kPollHz;
  for (std::size_t i = 0; i < source->channels.size(); ++i) {
    if (source->poll_classes[i] == PollClass::kSparse) source->channels[i].poll_s = kCounterPollS;
  }
  Recorder recorder(discovery, {"truewatt", "characterize"}, options);
  recorder.lead_in();
  recorder.work_starts(0);
  recorder.keep();
  Driver(*load, recorder, *source, plan.duration_s, progress).run();
  recorder.work_ended(0);
  recorder.finish();

  progress("fitting", 1);
  Characterization result = characterize(recorder.read(), nullptr, plan.trust);
  const Device& device = source->devices.front();
  result.subject = device.name.empty() ? device.id : fmt::format("{} ({})", device.id, device.name);
  for (ChannelCharacterization& channel : result.channels) channel.read_cost_s = read_cost_s.at(channel.channel.id);
  return result;
}

}  // namespace truewatt

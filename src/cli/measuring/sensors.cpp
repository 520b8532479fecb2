#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "core/base/statistics.hpp"
#include "core/base/units.hpp"
#include "live/live_view.hpp"
#include "report/sensor_report.hpp"
#include "sensors/discover.hpp"
#include "sensors/gpu/mig_devices.hpp"

namespace truewatt {
namespace {

/// RAPL updates about every millisecond. Under Intel's filtering it is said to do so far less often.
void warn_of_slow_rapl(const std::vector<RawSample>& samples, const Discovery& discovery, SensorSurvey& survey) {
  constexpr double kSlowestUsualS = 0.007;
  const auto rapl = std::ranges::find_if(survey.channels, [&](const Channel& channel) {
    return !discovery.find(channel.device)->topology.rapl_zone.empty();
  });
  std::vector<double> steps;
  const RawSample* last = nullptr;
  for (const RawSample& sample : samples) {
    if (sample.channel != rapl - survey.channels.begin() || (last != nullptr && sample.count == last->count)) continue;
    if (last != nullptr) steps.push_back(static_cast<double>(sample.read_ns - last->read_ns) * 1e-9);
    last = &sample;
  }
  if (steps.size() < 3 || rapl->poll_s > kSlowestUsualS || quantile(steps, 0.25) < kSlowestUsualS) return;
  survey.warnings.push_back(
      {WarningCode::kFilteredRapl, "",
       fmt::format("RAPL updates only every {}, not every millisecond, so it may be filtered on purpose",
                   format_duration(median(steps))),
       "trust it over long stretches only"});
}

class Sensors final : public Command {
 public:
  Sensors() : Command("sensors", "Show what can be measured here, and why the rest cannot") {
    bind_sensors(options, live_.sensors);
    bind_json({OutputKind::kSensors});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    const SensorSurvey survey = take_survey();
    deliver({{json_output, [&](std::ostream& out) { write_sensors_json(survey, out); }}},
            render_sensors(survey, style_for(stdout)));
    return 0;
  }

 private:
  [[nodiscard]] SensorSurvey take_survey() const {
    Discovery discovery = look_for_sensors(live_.sensors);
    prepare_sources(discovery, std::nullopt);
    SensorSurvey survey{.unavailable = discovery.unavailable,
                        .warnings = discovery.warnings,
                        .simulated = !live_.sensors.simulate.empty()};
    std::erase_if(survey.warnings, [](const Warning& warning) { return warning.code == WarningCode::kNotCovered; });
    for (const auto& source : discovery.sources)
      std::ranges::copy(source->channels, std::back_inserter(survey.channels));
    survey.mig = list_mig(discovery.devices());
    LiveView view(std::move(discovery), live_);
    const auto is_unread = [](const LiveDevice& live) { return !live.watts && live.state(Quantity::kAsleep) != 1; };
    for (int looks = 0; looks < 8 && std::ranges::any_of(view.devices(), is_unread); ++looks) {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      const std::vector<RawSample> samples = view.update();
      if (looks == 0) warn_of_slow_rapl(samples, view.discovery(), survey);
    }
    survey.devices = view.devices();
    for (LiveDevice& live : survey.devices) {
      if (!is_unread(live)) continue;
      live.in_total = false;
      live.device.left_out = Exclusion{Exclusion::Reason::kUnreadable};
      survey.warnings.push_back(
          {live.failed_reads > 0 ? WarningCode::kFailedReads : WarningCode::kDeadCounter, live.device.id,
           live.failed_reads > 0 ? "its reads fail, or give impossible values" : "its counter does not move",
           "virtual machines and containers often show sensors that are not connected; measure on the host"});
    }
    return survey;
  }

  LiveOptions live_;
};

}  // namespace

std::unique_ptr<Command> sensors_command() { return std::make_unique<Sensors>(); }

}  // namespace truewatt

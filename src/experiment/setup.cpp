#include "experiment/setup.hpp"

#include <future>
#include <thread>

#include "analysis/input.hpp"
#include "analysis/selection.hpp"
#include "core/error.hpp"
#include "sensors/discover.hpp"

namespace truewatt {
namespace {

void apply_choices(const LiveOptions& options, Discovery& discovery) {
  std::vector<Device> devices;
  std::vector<Channel*> channels;
  for (const auto& source : discovery.sources) {
    std::ranges::copy(source->devices, std::back_inserter(devices));
    for (Channel& channel : source->channels) {
      if (!is_status(channel.quantity)) channels.push_back(&channel);
    }
  }
  if (!options.sensor_model.empty()) {
    apply_sensor_model(options.sensor_model, devices, channels);
    for (const auto& source : discovery.sources) plan_polls(*source, options.record.rate_hz);
  }
  select_devices(devices, with_choices(options.analysis, {}), true);  // so that a mistake shows before the work
}

}  // namespace

void bind_recording(Options& options, RecordOptions& record, std::string& simulate) {
  options.text("-o,--output", "FILE", "Keep the raw readings as a recording", record.output);
  options.flag("--force", "Replace an existing recording", record.force);
  options.text("--simulate", "PRESET", "Use a simulated device in place of real sensors", simulate);
}

void bind_live(Options& options, LiveOptions& live) {
  bind_recording(options, live.record, live.simulate);
  options.number(
      "--rate", "HZ", "Polls of power per second; by default five per update", 0.001, 10000,
      [&](double rate) { live.record.rate_hz = rate; }, "Hz");
  bind_sensor_model(options, live.sensor_model);
  bind_selection(options, live.analysis);
}

RecordOptions LiveOptions::recording() const {
  RecordOptions options = record;
  options.choices = choices_in(analysis);
  return options;
}

std::optional<Discovery> open_sensors(const LiveOptions& options, const std::function<bool(double)>& keep_waiting) {
  using namespace std::chrono_literals;
  std::packaged_task<Discovery()> task([simulate = options.simulate] { return discover_sensors(simulate); });
  std::future<Discovery> found = task.get_future();
  std::thread(std::move(task)).detach();
  for (auto waited = 0ms; found.wait_for(50ms) != std::future_status::ready; waited += 50ms) {
    if (!keep_waiting(std::chrono::duration<double>(waited).count())) return std::nullopt;
    if (waited == 60s) throw Error("a driver has not answered for a minute", "check nvidia-smi and the kernel log");
  }
  Discovery discovery = found.get();
  prepare_sources(discovery, options.record.rate_hz);
  apply_choices(options, discovery);
  return discovery;
}

}  // namespace truewatt

#include "live/setup.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <cmath>
#include <future>
#include <thread>

#include "analysis/device/selection.hpp"
#include "analysis/input/input.hpp"
#include "core/base/error.hpp"
#include "live/busy_gpus.hpp"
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
  // This also shows a mistake before the work.
  const Exclusions left_out = select_devices(devices, merge(options.selection, {}), true);
  auto reason = left_out.begin();
  for (const auto& source : discovery.sources) {
    const auto own = std::span(reason, source->devices.size());
    if (source->is_slow && std::count(own.begin(), own.end(), std::nullopt) == 0) source->is_awaited = false;
    reason += std::ssize(own);
  }
}

/// A core outside this process's own set is allowed if the kernel allows it.
void require_core(double core) {
  bool allowed = false;
  std::thread([&] {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(static_cast<int>(core), &only);
    allowed = core == std::floor(core) && ::sched_setaffinity(0, sizeof only, &only) == 0;
  }).join();
  if (!allowed)
    throw UsageError(fmt::format("--pin: this process may not use a core {:g}", core),
                     "see taskset -cp $$ for those that it may");
}

}  // namespace

void bind_recording(Options& options, RecordOptions& record) {
  options.text("-o,--output", "FILE", "Keep the raw readings as a recording", record.output);
  options.flag("--force", "Replace an existing recording, or a file that is not an earlier output", record.force);
  const Options::Section section(options, "Privacy and history");
  options.flag("--anonymous", "Keep the host's name and the devices' UUIDs out of the recording and the result",
               record.anonymous);
}

void bind_sampling(Options& options, LiveOptions& live) {
  bind_sensors(options, live.sensors);
  const Options::Section section(options, "Sensors");
  options.number(
      "--rate", "HZ", "Polls of power per second; by default five per update", 0.001, 10000,
      [&](double rate) { live.record.rate_hz = rate; }, "Hz");
  options.number("--pin", "CORE", "Keep the sampler on this core", 0, CPU_SETSIZE - 1, [&](double core) {
    require_core(core);
    live.record.core = static_cast<int>(core);
  });
  bind_sensor_model(options, live.sensor_model);
}

void bind_live(Options& options, LiveOptions& live) {
  bind_recording(options, live.record);
  bind_sampling(options, live);
  bind_selection(options, live.selection);
}

RecordOptions LiveOptions::recording() const {
  RecordOptions options = record;
  options.selection = selection;
  return options;
}

std::optional<Discovery> open_sensors(const LiveOptions& options, const std::function<bool(double)>& keep_waiting) {
  using namespace std::chrono_literals;
  std::packaged_task<Discovery()> task([sensors = options.sensors] { return discover_sensors(sensors); });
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

std::vector<Device> devices_to_set(const Discovery& discovery, const Selection& selection) {
  std::vector<Device> all;
  for (const Device* device : discovery.devices()) all.push_back(*device);
  const Exclusions left_out = select_devices(all, {.gpus = selection.gpus}, true);
  const bool has_card =
      std::ranges::any_of(all, [](auto& d) { return d.kind == DeviceKind::kGpu && !d.topology.integrated; });
  std::vector<Device> chosen;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::optional<Exclusion>& why = left_out[i];
    const bool is_part =
        why && (why->reason == Exclusion::Reason::kPartOf || why->reason == Exclusion::Reason::kPartOfPackage);
    if (all[i].topology.integrated && has_card && selection.gpus.empty()) continue;
    if (!why || (is_part && all[i].kind == DeviceKind::kGpu) || all[i].kind == DeviceKind::kCpu)
      chosen.push_back(all[i]);
  }
  return chosen;
}

void require_known_gpus(const Discovery& discovery, const Selection& selection) {
  if (discovery.gpus.is_order_unknown && selection.gpus.empty())
    throw Error("it is not known which GPUs CUDA_VISIBLE_DEVICES means, as CUDA numbers unlike ones by speed",
                "set CUDA_DEVICE_ORDER=PCI_BUS_ID, list UUIDs, or name the GPUs with --gpu");
}

void spare_busy_gpus(std::vector<Device>& devices, const Discovery& discovery, const LiveOptions& options,
                     const std::function<void(const std::string&)>& say) {
  if (!options.selection.gpus.empty()) return;
  require_known_gpus(discovery, options.selection);
  std::ranges::for_each(spare_others(others_on(devices, discovery, options.sensors.fellow_ranks), devices), say);
}

}  // namespace truewatt

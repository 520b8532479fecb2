#include <algorithm>

#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "sensors/common/device_clock.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

/// A line such as "1234 J 1700000000123456 us".
struct CrayValue {
  std::int64_t count = RawSample::kFailed;
  double stamp_ns = 0;
};

CrayValue read_cray_value(PolledFile& file) {
  std::array<char, 96> buffer{};
  const std::vector<std::string> words = words_of(trim(file.read(buffer).value_or("")));
  const auto value = words.empty() ? std::nullopt : parse_number(words[0]);
  if (!value || std::abs(*value) > 1e18) return {};
  return {static_cast<std::int64_t>(*value), words.size() > 2 ? parse_number(words[2]).value_or(0) * 1e3 : 0};
}

class Cray final : public FileSource {
 public:
  explicit Cray(const std::filesystem::path& folder) : folder_(folder), freshness_(folder / "freshness") {
    shortest_wait_s = 0.019;
    timeout_s = 0.4;
  }

  /// `prefix` is that of its files, such as "accel0_".
  void add_domain(const std::string& prefix, Device device) {
    PolledFile file(folder_ / (prefix + "energy"));
    const CrayValue first = read_cray_value(file);
    if (first.count == RawSample::kFailed) return;
    device.identity = local_identity(device.id);
    device.driver = "pm_counters";
    devices.push_back(std::move(device));
    const ModelPrior model = first.stamp_ns > 0 ? exact_counter() : require_preset("cray").prior_for(Quantity::kEnergy);
    counters_.push_back({declare(Quantity::kEnergy, "Cray " + prefix + "energy", 1, model), std::move(file)});
    if (PolledFile(folder_ / (prefix + "power_cap")).number() > 0)
      add_file(Quantity::kPowerLimit, folder_ / (prefix + "power_cap"), 1);
  }

  void read(PollClass poll_class, std::vector<RawSample>& samples) override {
    FileSource::read(poll_class, samples);
    // A set that was read across an update mixes two moments.
    for (int tries = 0; tries < 3 && poll_class == PollClass::kFast; ++tries) {
      const auto before = freshness_.number();
      for (Counter& counter : counters_) counter.value = read_cray_value(counter.file);
      if (freshness_.number() != before) continue;
      for (Counter& counter : counters_)
        counter.clock.add(counter.channel, counter.value.count, counter.value.stamp_ns, samples);
      return;
    }
  }

 private:
  struct Counter {
    int channel;
    PolledFile file;
    CrayValue value;
    DeviceClock clock{0.5};
  };
  std::filesystem::path folder_;
  PolledFile freshness_;
  std::vector<Counter> counters_;
};

}  // namespace

void discover_cray(Discovery& discovery, const SensorOptions& /*options*/) {
  const std::filesystem::path folder = host_path("sys/cray/pm_counters");
  const auto cray = std::make_shared<Cray>(folder);
  const auto add_part = [&](const std::string& name, DeviceKind kind) {
    Device part{name, kind, "Cray PM " + name, "node"};
    if (discovery.has(kind)) part.apart = Exclusion{Exclusion::Reason::kSlowerView};
    const auto includes_cpu = [](const Device* device) { return device->topology.includes_cpu; };
    if (kind != DeviceKind::kGpu && std::ranges::any_of(discovery.devices(), includes_cpu))
      part.apart = Exclusion{Exclusion::Reason::kSharedSocket};
    cray->add_domain(name + "_", std::move(part));
  };
  cray->add_domain("", {"node", DeviceKind::kNode, "Cray PM"});
  add_part("cpu", DeviceKind::kCpu);
  add_part("memory", DeviceKind::kMemory);
  for (const auto& file : entries_of(folder)) {
    const std::string name = file.filename();
    if (name.starts_with("accel") && name.ends_with("_energy"))
      add_part(name.substr(0, name.rfind('_')), DeviceKind::kGpu);
  }
  if (cray->devices.empty())
    return discovery.unavailable.push_back({"Cray PM counters", "there are none in " + folder.string()});
  if (cray->devices.size() > 1 && !discovery.has(DeviceKind::kGpu) &&
      (environment("CUDA_VISIBLE_DEVICES") || environment("ROCR_VISIBLE_DEVICES")))
    discovery.warnings.push_back({WarningCode::kAmbiguousDevices, "",
                                  "it is not known which of Cray's accelerators the command sees, so all are counted",
                                  "choose with --devices"});
  discovery.sources.push_back(cray);
}

}  // namespace truewatt

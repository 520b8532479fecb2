#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "sensors/common/device_clock.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/common/suspended_device.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/gpu/amd_metrics.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

constexpr const char* kAmdKind = "AMD GPUs";

Device describe_amd(const PciGpu& gpu, int number) {
  Device device{fmt::format("gpu{}", number), DeviceKind::kGpu};
  device.identity = local_identity(gpu.address);
  device.driver = "amdgpu " + kernel_release();
  device.identity.pci_address = gpu.address;
  device.name = "AMD GPU " + text_in(gpu.folder / "device");
  return device;
}

class AmdGpu final : public FileSource {
 public:
  AmdGpu(const PciGpu& gpu, int number) : table_(gpu.folder / "gpu_metrics") {
    for (int tries = 0; tries < 4 && first.format == 0; ++tries) first = read_table();
    describe(gpu, number);
    add_energy_and_power(gpu);
    if (measures_energy()) add_status(gpu);
  }

  void read(PollClass poll_class, std::vector<RawSample>& samples) override {
    FileSource::read(poll_class, samples);
    if (poll_class != PollClass::kFast || (energy_ < 0 && power_ < 0)) return;
    const AmdMetrics now = read_table();
    if (power_ >= 0) samples.push_back({power_, 0, now.watts.value_or(RawSample::kFailed)});
    if (energy_ >= 0) {
      clock_.add(energy_, now.energy_ticks.value_or(RawSample::kFailed),
                 static_cast<double>(now.firmware_ticks.value_or(0)) * kAmdFirmwareTickNs, samples);
    }
  }

  AmdMetrics first;

 private:
  AmdMetrics read_table() { return parse_amd_metrics(table_.read(buffer_).value_or("")); }

  void describe(const PciGpu& gpu, int number) {
    Device& device = devices.emplace_back(describe_amd(gpu, number));
    const std::string product = text_in(gpu.folder / "product_name");
    preset_ = amd_preset(product + " " + device.name);
    if (!product.empty()) device.name = product;
    if (const std::string id = text_in(gpu.folder / "unique_id"); !id.empty())
      device.identity = {.uuid = "GPU-" + id, .pci_address = gpu.address};
    if (first.format > 0) device.labels["gpu_metrics"] = fmt::format("{}.{}", first.format, first.content);
    device.topology.partition_mode = text_in(gpu.folder / "current_compute_partition");
    device.topology.integrated = first.format == 2 || first.format == 3;
    device.topology.includes_cpu = device.topology.integrated || preset_ == find_preset("mi300a");
    if (gpu.hwmon.empty()) return;
    device.limits = {watts_in(gpu.hwmon / "power1_cap_default"), watts_in(gpu.hwmon / "power1_cap_min"),
                     watts_in(gpu.hwmon / "power1_cap_max")};
    if (is_present(gpu.hwmon / "power1_cap")) device.limits.file = gpu.hwmon / "power1_cap";
  }

  [[nodiscard]] ModelPrior model_of(Quantity quantity) const {
    return preset_ == nullptr ? ModelPrior{} : preset_->prior_for(quantity);
  }

  void add_energy_and_power(const PciGpu& gpu) {
    // Before version 1.4 the kernel passes on the firmware's own unit, which is known only for the MI200.
    if (first.energy_ticks > 0 && (first.content > 3 || preset_ != nullptr))
      energy_ = declare(Quantity::kEnergy, "energy_accumulator", kAmdEnergyTickJ, model_of(Quantity::kEnergy));
    if (first.watts > 0) {
      power_ = declare(Quantity::kPower, "socket_power", 1, model_of(Quantity::kPower));
      return;
    }
    for (const char* name : {"power1_input", "power1_average"}) {
      if (gpu.hwmon.empty() || PolledFile(gpu.hwmon / name).number() == 0) continue;
      if (add_file(Quantity::kPower, gpu.hwmon / name, 1e-6, model_of(Quantity::kPower))) return;
    }
  }

  void add_status(const PciGpu& gpu) {
    if (!add_file(Quantity::kUtilization, gpu.folder / "gpu_busy_percent", 1) && first.busy_percent)
      add(Quantity::kUtilization, "gpu_metrics", 1, [this] { return read_table().busy_percent; });
    add_file(Quantity::kMemoryUsed, gpu.folder / "mem_info_vram_used", 1.0 / (1U << 20U));
    if (gpu.hwmon.empty()) return;
    if (!add_file(Quantity::kTemperature, gpu.hwmon / "temp2_input", 1e-3))
      add_file(Quantity::kTemperature, gpu.hwmon / "temp1_input", 1e-3);
    add_file(Quantity::kMemoryTemperature, gpu.hwmon / "temp3_input", 1e-3);
    add_file(Quantity::kCoreClock, gpu.hwmon / "freq1_input", 1e-6);
    add_file(Quantity::kMemoryClock, gpu.hwmon / "freq2_input", 1e-6);
    add_file(Quantity::kPowerLimit, gpu.hwmon / "power1_cap", 1e-6);
  }

  PolledFile table_;
  std::array<char, 4096> buffer_{};
  const Preset* preset_ = nullptr;
  DeviceClock clock_{0.05};
  int energy_ = -1;
  int power_ = -1;
};

int partitions_of(const Device& device) {
  const std::map<std::string, int> counts{
      {"DPX", 2}, {"TPX", 3}, {"QPX", 4}, {"CPX", device.topology.includes_cpu ? 6 : 8}};
  const auto found = counts.find(device.topology.partition_mode);
  return found == counts.end() ? 1 : found->second;
}

using AmdCards = std::vector<std::pair<std::string, VisibleGpu>>;  // one per partition, by PCI address

/// ROCm numbers GPUs as its kernel driver lists them. That list hides those which the job's cgroup may not use.
std::vector<VisibleGpu> in_runtime_order(const AmdCards& cards) {
  std::vector<VisibleGpu> gpus;
  bool is_fenced = false;
  for (const auto& node : entries_of(host_path("sys/class/kfd/kfd/topology/nodes"))) {
    std::map<std::string, std::uint64_t> properties;
    for (const std::string& line : split(text_in(node / "properties"), '\n')) {
      if (const auto words = words_of(line); words.size() == 2)
        properties[words[0]] = std::strtoull(words[1].c_str(), nullptr, 10);
    }
    is_fenced = is_fenced || properties.empty();
    const std::uint64_t location = properties["location_id"];
    const std::string card =
        fmt::format("{:04x}:{:02x}:{:02x}", properties["domain"], (location >> 8U) & 0xFFU, (location >> 3U) & 0x1FU);
    const auto found = std::ranges::find_if(cards, [&](const auto& one) { return one.first.starts_with(card); });
    if (properties["simd_count"] == 0 || found == cards.end()) continue;
    gpus.push_back(found->second);
    if (properties["unique_id"] != 0) gpus.back().uuid = fmt::format("GPU-{:016x}", properties["unique_id"]);
  }
  if (gpus.empty() && !is_fenced)
    std::ranges::transform(cards, std::back_inserter(gpus), &AmdCards::value_type::second);
  return gpus;
}

void list_for_runtime(const AmdCards& cards, Discovery& discovery) {
  const std::vector<VisibleGpu> gpus = in_runtime_order(cards);
  for (const auto& card : cards) {
    Device* device = discovery.find(card.second.device);
    if (device != nullptr && std::ranges::count(gpus, device->id, &VisibleGpu::device) == 0)
      device->left_out = Exclusion{Exclusion::Reason::kNotOpenToJob};
  }
  discovery.gpus.add("ROCR_VISIBLE_DEVICES", gpus);
  const std::vector<VisibleGpu> for_hip = discovery.gpus.left_by("ROCR_VISIBLE_DEVICES");
  // Slurm sets every runtime's variable to one list, which is meant to be applied once.
  const auto list_for = [&](const char* variable) {
    return environment(variable) && environment(variable) == environment("ROCR_VISIBLE_DEVICES") ? gpus : for_hip;
  };
  discovery.gpus.add("HIP_VISIBLE_DEVICES", list_for("HIP_VISIBLE_DEVICES"));
  if (!environment("HIP_VISIBLE_DEVICES") && !discovery.gpus.knows("CUDA_VISIBLE_DEVICES"))
    discovery.gpus.add("CUDA_VISIBLE_DEVICES", list_for("CUDA_VISIBLE_DEVICES"));
}

std::shared_ptr<Source> open_amd(const PciGpu& gpu, int number, bool may_sleep, Discovery& discovery) {
  if (may_sleep && is_asleep(gpu.folder))
    return suspended_device(describe_amd(gpu, number), gpu.folder,
                            [=] { return std::make_shared<AmdGpu>(gpu, number); });
  const auto source = std::make_shared<AmdGpu>(gpu, number);
  if (source->first.format > 0 && !source->first.is_known && !source->devices.front().topology.integrated) {
    discovery.unavailable.push_back(
        {kAmdKind,
         fmt::format("gpu{} has gpu_metrics version {}.{}, of an unknown layout, so its counter is not read", number,
                     source->first.format, source->first.content),
         "upgrade truewatt; it knows 1.3 to 1.9", true});
  }
  return source;
}

}  // namespace

void discover_amd(Discovery& discovery, const SensorOptions& options) {
  AmdCards cards;
  for (const PciGpu& gpu : pci_gpus("0x1002")) {
    const std::shared_ptr<Source> source = open_amd(gpu, discovery.gpu_numbers++, options.may_sleep, discovery);
    const Device& device = source->devices.front();
    VisibleGpu visible{device.name, device.identity.key()};
    if (!source->channels.empty()) {
      visible.device = device.id;
      discovery.sources.push_back(source);
    } else if (!cards.empty() && !cards.back().second.device.empty() &&
               amd_preset(device.name + text_in(gpu.folder / "device")) == find_preset("mi250x")) {
      visible.device = cards.back().second.device;  // a card's second die, whose power the first one reports
      discovery.find(visible.device)->topology.second_die = gpu.address;
    } else {
      discovery.unavailable.push_back(
          {kAmdKind, fmt::format("{} at {} reports neither power nor energy", device.id, gpu.address),
           "check that the amdgpu driver is loaded; a virtual function has no sensor", true});
    }
    cards.insert(cards.end(), partitions_of(device), {gpu.address, visible});
  }
  if (cards.empty()) return discovery.unavailable.push_back({kAmdKind, "there is none in sysfs"});
  list_for_runtime(cards, discovery);
}

}  // namespace truewatt

#include "sensors/gpu/nvidia_gpu.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>

#include <set>

#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "platform/processes.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/gpu/sample_ring.hpp"

namespace truewatt {
namespace {

using nvml::call;
using nvml::kSuccess;
using nvml::Status;

std::int64_t count_in(const nvml::FieldValue& field) {
  switch (field.type) {
    case nvml::kDouble:
      return std::isfinite(field.value.real) ? std::llround(field.value.real) : RawSample::kFailed;
    case nvml::kUnsigned:
      return field.value.u32;
    case nvml::kInt:
      return field.value.i32;
    case nvml::kUnsignedShort:
      return field.value.u16;
    default:
      return static_cast<std::int64_t>(field.value.u64);
  }
}

std::string architecture_name(unsigned architecture) {
  static constexpr std::array kNames{"kepler", "maxwell", "pascal", "volta",    "turing",
                                     "ampere", "ada",     "hopper", "blackwell"};
  return architecture >= nvml::kKepler && architecture <= nvml::kBlackwell ? kNames.at(architecture - nvml::kKepler)
                                                                           : "";
}

class NvidiaGpu final : public Source {
 public:
  NvidiaGpu(std::shared_ptr<NvmlSession> session, nvml::Handle gpu, unsigned index)
      : api_(std::move(session)), gpu_(gpu) {
    describe(index);
    add_power();
    reads_apart = true;
    add_ring(nvml::kRingOfGpu);
    std::optional<Device> module = find_module();
    // Grace Hopper's counter covers the whole module. Of later modules, that is not known.
    const bool is_grace_hopper = preset_ == find_preset("gh200");
    if (!module && !is_grace_hopper) add_counter();
    if (channels.empty() && !module) return;
    add_status();
    const Device own = devices.front();
    add_scope({own.id + "-memory", DeviceKind::kMemory, "GPU memory", own.id}, nvml::kScopeMemory);
    if (!module) return;
    devices.front().parent = module->id;
    if (module->name.empty() || !add_scope(std::move(*module), nvml::kScopeModule)) return;
    add_ring(nvml::kRingOfModule);
    if (is_grace_hopper) add_counter();
  }

  void read(PollClass poll_class, std::vector<RawSample>& samples) override {
    if (poll_class == PollClass::kFast) {
      if (!fields_.empty()) read_fields(samples);
      for (auto& [channel, ring] : rings_) ring.drain(channel, samples);
    }
    if (poll_class == PollClass::kStatus) holders_ = running();
    for (const auto& [channel, read_one] : readers_[static_cast<std::size_t>(poll_class)]) {
      std::int64_t count = 0;
      const Status status = read_one(count);
      samples.push_back({channel, 0, status == kSuccess ? count : RawSample::kFailed});
    }
  }

  void command_started(pid_t process) override { command_ = process; }

  [[nodiscard]] std::vector<ProcessUse> processes() override {
    std::vector<nvml::ProcessSample> samples(kMostProcesses);
    unsigned count = kMostProcesses;
    const Status status = call(api_->process_samples, gpu_, samples.data(), &count, sampled_until_us_);
    samples.resize(status == kSuccess ? std::min(count, kMostProcesses) : 0);
    std::vector<ProcessUse> uses;
    for (const nvml::ProcessInfo& info : running().value_or(std::vector<nvml::ProcessInfo>{})) {
      const bool tells_memory = info.memory_used != ~0ULL;
      ProcessUse& use = uses.emplace_back(ProcessUse{static_cast<pid_t>(info.process), std::nullopt,
                                                     tells_memory ? static_cast<double>(info.memory_used >> 20U) : 0,
                                                     static_cast<int>(info.gpu_instance)});
      if (status == kSuccess || status == nvml::kNotFound) use.busy_percent = 0;  // idle ones are not listed
    }
    for (const nvml::ProcessSample& sample : samples) {
      const auto process = static_cast<pid_t>(sample.process);
      const auto use = std::ranges::find(uses, process, &ProcessUse::process);
      (use != uses.end() ? *use : uses.emplace_back(ProcessUse{.process = process, .has_ended = true})).busy_percent =
          sample.busy;
      sampled_until_us_ = std::max(sampled_until_us_, sample.time_us);
    }
    return uses;
  }

 private:
  using Reader = std::function<Status(std::int64_t&)>;
  static constexpr unsigned kMostProcesses = 256;

  [[nodiscard]] std::optional<std::vector<nvml::ProcessInfo>> running() const {
    std::vector<nvml::ProcessInfo> found(kMostProcesses);
    unsigned count = kMostProcesses;
    if (call(api_->processes, gpu_, &count, found.data()) != kSuccess) return std::nullopt;
    found.resize(std::min(count, kMostProcesses));
    return found;
  }

  /// In a container the driver's process ids are the host's. There, only those that came before the command are
  /// known to be others'.
  Status count_others(std::int64_t& count) {
    if (!holders_) return nvml::kNotSupported;
    count = 0;
    for (const nvml::ProcessInfo& info : *holders_) {
      const auto process = static_cast<pid_t>(info.process);
      if (command_ == 0) earlier_.insert(process);
      const std::vector<pid_t> line = ancestry_of(process);
      const bool is_ours = std::ranges::count(line, ::getpid()) + std::ranges::count(line, command_.load()) > 0 ||
                           std::ranges::find_first_of(line, api_->fellow_ranks) != line.end();
      count += !is_ours && (!line.empty() || (earlier_.contains(process) && command_ != ::getpid())) ? 1 : 0;
    }
    return kSuccess;
  }

  template <typename Value, typename Function, typename... Arguments>
  Reader reader(Function* function, Arguments... arguments) const {
    return [=, gpu = gpu_](std::int64_t& count) {
      Value value{};
      const Status status = call(function, gpu, arguments..., &value);
      if constexpr (std::is_same_v<Value, nvml::Utilization>) {
        count = value.gpu;
      } else if constexpr (std::is_same_v<Value, nvml::Memory>) {
        count = static_cast<std::int64_t>(value.used >> 20U);
      } else {
        count = static_cast<std::int64_t>(value);
      }
      return status;
    };
  }

  void describe_instances(Topology& topology) const {
    unsigned most = 0;
    unsigned mode = 0;
    unsigned next_mode = 0;
    call(api_->mig_mode, gpu_, &mode, &next_mode);
    topology.has_mig = mode == 1;
    call(api_->mig_count, gpu_, &most);
    for (unsigned i = 0; i < most; ++i) {
      nvml::Handle instance = nullptr;
      if (call(api_->mig_handle, gpu_, i, &instance) != kSuccess) continue;
      unsigned id = i;
      call(api_->mig_id, instance, &id);
      // Compute instances within one GPU instance share its number.
      std::string& uuids = topology.mig_uuids[static_cast<int>(id)];
      topology.has_mig = true;
      uuids += (uuids.empty() ? "" : " ") + nvml_text(api_->uuid, instance);
    }
  }

  void describe(unsigned index) {
    Device device{fmt::format("gpu{}", index), DeviceKind::kGpu, nvml_text(api_->name, gpu_)};
    device.driver = nvml_text(api_->driver_version);
    device.identity = {.uuid = nvml_text(api_->uuid, gpu_), .nvml_index = index};
    describe_instances(device.topology);
    if (nvml::PciInfo pci{}; call(api_->pci, gpu_, &pci) == kSuccess)
      device.identity.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
    unsigned value = 0;
    unsigned most = 0;
    if (call(api_->architecture, gpu_, &value) == kSuccess) device.architecture = architecture_name(value);
    if (call(api_->limit_range, gpu_, &value, &most) == kSuccess)
      device.limits = {.min_w = value / 1e3, .max_w = most / 1e3};
    if (call(api_->default_limit, gpu_, &value) == kSuccess) device.limits.default_w = value / 1e3;
    if (call(api_->persistence, gpu_, &value) == kSuccess) device.persistence = value != 0;
    if (call(api_->compute_mode, gpu_, &value) == kSuccess && value < Names<ComputeMode>::kAll.size())
      device.compute_mode = static_cast<ComputeMode>(value);
    preset_ = nvidia_preset(device.name, device.architecture, device.driver);
    devices.push_back(std::move(device));
  }

  int add(std::string_view name, Quantity quantity, std::string origin, double scale, PollClass poll_class) {
    const std::string& device = devices.back().id;
    return add_channel({.id = fmt::format("{}/{}", device, name),
                        .device = device,
                        .quantity = quantity,
                        .origin = std::move(origin),
                        .model = nvidia_prior(preset_, quantity),
                        .scale = scale},
                       poll_class);
  }

  void add_one(std::string_view name, Quantity quantity, std::string origin, double scale, PollClass poll_class,
               const Reader& read_one) {
    std::int64_t count = 0;
    if (persist([&] { return read_one(count); }) != kSuccess) return;
    readers_[static_cast<std::size_t>(poll_class)].emplace_back(
        add(name, quantity, std::move(origin), scale, poll_class), read_one);
  }

  Status read_field(unsigned id, unsigned scope, std::int64_t& count) const {
    nvml::FieldValue field{.field = id, .scope = scope, .status = nvml::kNotSupported};
    const Status status = call(api_->fields, gpu_, 1, &field);
    count = count_in(field);
    return status == kSuccess ? field.status : status;
  }

  bool add_field(unsigned id, std::string_view name, Quantity quantity, const char* origin, unsigned scope = 0) {
    std::int64_t count = 0;
    if (persist([&] { return read_field(id, scope, count); }) != kSuccess || (scope != 0 && count == 0)) return false;
    fields_.push_back({add(name, quantity, origin, 1e-3, PollClass::kFast), id, scope});
    return true;
  }

  /// The module holds Grace and one or two GPUs, which share its serial number. It has no name if another has read it.
  std::optional<Device> find_module() {
    std::int64_t count = 0;
    const auto answers = [&](unsigned field) {
      return persist([&] { return read_field(field, nvml::kScopeModule, count); }) == kSuccess && count > 0;
    };
    if (!answers(nvml::kFieldPowerInstant) && !answers(nvml::kFieldPowerAverage)) return std::nullopt;
    const DeviceIdentity& gpu = devices.front().identity;
    const std::string serial = nvml_text(api_->serial, gpu_);
    auto& known = api_->module_of_board;
    const std::string id = fmt::format("module{}", socket_of(gpu.pci_address).value_or(static_cast<int>(known.size())));
    const bool is_read = std::ranges::any_of(known, [&](const auto& entry) { return entry.second == id; });
    const auto [board, is_new] = known.try_emplace(serial.empty() ? gpu.uuid : serial, id);
    return Device{board->second, DeviceKind::kModule, is_new && !is_read ? "Grace module" : ""};
  }

  bool add_scope(Device device, unsigned scope) {
    device.identity.uuid = devices.front().identity.uuid + "-" + device.id;
    device.driver = devices.front().driver;
    devices.push_back(std::move(device));
    const bool has_instant =
        add_field(nvml::kFieldPowerInstant, "power", Quantity::kInstantPower, "power.draw.instant", scope);
    const bool has_mean = add_field(nvml::kFieldPowerAverage, has_instant ? "power_average" : "power",
                                    Quantity::kAveragePower, "power.draw.average", scope);
    if (!has_instant && !has_mean) devices.pop_back();
    return has_instant || has_mean;
  }

  void add_ring(unsigned type) {
    if (const SampleRing ring(*api_, gpu_, type); ring.exists())
      rings_.emplace_back(add("power_samples", Quantity::kSampledPower, "power samples", 1e-3, PollClass::kFast), ring);
  }

  void add_counter() {
    add_one("energy", Quantity::kEnergy, "total_energy_consumption", 1e-3, PollClass::kSparse,
            reader<unsigned long long>(api_->energy));
  }

  void add_pcie() {
    unsigned kilobytes = 0;
    if (!api_->tells_pcie) api_->tells_pcie = call(api_->pcie, gpu_, nvml::kPcieSent, &kilobytes) == kSuccess;
    if (api_->tells_pcie == false) return;
    for (const auto& [quantity, way] :
         {std::pair{Quantity::kPcieSent, nvml::kPcieSent}, {Quantity::kPcieReceived, nvml::kPcieReceived}}) {
      readers_[static_cast<std::size_t>(PollClass::kSlowStatus)].emplace_back(
          add(name_of(quantity), quantity, "NVML", 1.0 / 1024, PollClass::kSlowStatus),
          reader<unsigned>(api_->pcie, way));
    }
  }

  void add_power() {
    add_field(nvml::kFieldPowerInstant, "power", Quantity::kInstantPower, "power.draw.instant");
    const bool has_instant = !fields_.empty();
    // The plain call repeats one of the two fields. It is needed where there is no instant field, or where it is
    // the only way to the mean.
    const bool plain_is_mean = preset_ != nullptr && !preset_->instant.empty();
    if (has_instant)
      add_field(nvml::kFieldPowerAverage, "power_average", Quantity::kAveragePower, "power.draw.average");
    if (!has_instant || (fields_.size() == 1 && plain_is_mean)) {
      add_one(has_instant ? "power_average" : "power", Quantity::kDefaultPower, "power.draw", 1e-3, PollClass::kFast,
              reader<unsigned>(api_->power));
    }
    if (channels.empty()) add_field(nvml::kFieldPowerAverage, "power", Quantity::kAveragePower, "power.draw.average");
  }

  void add_status() {
    const auto add_status = [&](Quantity quantity, const Reader& read_one, double scale = 1) {
      add_one(name_of(quantity), quantity, "NVML", scale, PollClass::kStatus, read_one);
    };
    add_status(Quantity::kTemperature, reader<unsigned>(api_->temperature, nvml::kTemperatureGpu));
    add_status(Quantity::kMemoryTemperature, [this](std::int64_t& count) {
      const Status status = read_field(nvml::kFieldMemoryTemperature, 0, count);
      return status == kSuccess && count == 0 ? nvml::kNotSupported : status;
    });
    add_status(Quantity::kCoreClock, reader<unsigned>(api_->clock, nvml::kClockSm));
    add_status(Quantity::kMemoryClock, reader<unsigned>(api_->clock, nvml::kClockMemory));
    add_status(Quantity::kUtilization, reader<nvml::Utilization>(api_->utilization));
    add_status(Quantity::kMemoryUsed, reader<nvml::Memory>(api_->memory));
    add_status(Quantity::kPerformanceState, reader<unsigned>(api_->performance_state));
    add_status(Quantity::kClockEvents,
               reader<unsigned long long>(api_->clock_events != nullptr ? api_->clock_events : api_->throttle_reasons));
    add_status(Quantity::kPowerLimit, reader<unsigned>(api_->enforced_limit), 1e-3);
    for (const auto& [quantity, ask] :
         {std::pair{Quantity::kEncoder, api_->encoder}, {Quantity::kDecoder, api_->decoder}}) {
      add_status(quantity, [function = ask, gpu = gpu_](std::int64_t& count) {
        unsigned percent = 0;
        unsigned period_us = 0;
        const Status status = call(function, gpu, &percent, &period_us);
        count = percent;
        return status;
      });
    }
    add_pcie();
    holders_ = running();
    add_status(Quantity::kProcesses, [this](std::int64_t& count) {
      count = holders_ ? std::ssize(*holders_) : 0;
      return holders_ ? kSuccess : nvml::kNotSupported;
    });
    add_status(Quantity::kOtherProcesses, [this](std::int64_t& count) { return count_others(count); });
  }

  void read_fields(std::vector<RawSample>& samples) const {
    std::array<nvml::FieldValue, 6> values;  // NOLINT(cppcoreguidelines-pro-type-member-init): those in use are set
    for (std::size_t i = 0; i < fields_.size(); ++i)
      values.at(i) = {.field = fields_[i].id, .scope = fields_[i].scope, .status = nvml::kNotSupported};
    const Status status = api_->fields(gpu_, static_cast<int>(fields_.size()), values.data());
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      const bool good = status == kSuccess && values[i].status == kSuccess;
      samples.push_back({fields_[i].channel, 0, good ? count_in(values[i]) : RawSample::kFailed});
    }
  }

  struct Field {
    int channel;
    unsigned id;
    unsigned scope;
  };

  std::shared_ptr<NvmlSession> api_;
  nvml::Handle gpu_;
  const Preset* preset_ = nullptr;
  std::vector<Field> fields_;
  std::vector<std::pair<int, SampleRing>> rings_;
  std::optional<std::vector<nvml::ProcessInfo>> holders_;  // as of the latest read of status
  std::atomic<pid_t> command_ = 0;
  std::set<pid_t> earlier_;
  unsigned long long sampled_until_us_ = 0;
  std::array<std::vector<std::pair<int, Reader>>, kPollClasses> readers_;
};

}  // namespace

std::shared_ptr<Source> open_nvidia_gpu(std::shared_ptr<NvmlSession> session, nvml::Handle gpu, unsigned index) {
  return std::make_shared<NvidiaGpu>(std::move(session), gpu, index);
}

}  // namespace truewatt

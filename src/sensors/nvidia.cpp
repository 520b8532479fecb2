#include "sensors/nvidia.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <functional>

#include "core/presets.hpp"
#include "sensors/host.hpp"
#include "sensors/nvml_api.hpp"
#include "sensors/visible_gpus.hpp"

namespace truewatt {
namespace {

using nvml::call;
using nvml::kSuccess;
using nvml::Status;

constexpr const char* kLibrary = "libnvidia-ml.so.1";
constexpr const char* kNvidiaKind = "NVIDIA GPUs";

/// An initialised NVML, shut down when the last source lets go of it.
struct Session : nvml::Api {
  explicit Session(const SharedLibrary& library) {
#define TRUEWATT_BIND(member, symbol, parameters) library.bind(member, #symbol);
    TRUEWATT_NVML_FUNCTIONS(TRUEWATT_BIND)
#undef TRUEWATT_BIND
    status = call(init);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    if (status == kSuccess) call(shutdown);
  }
  Status status;
};

template <typename Get>
std::string text_from(Get get) {
  std::array<char, 128> buffer{};
  return get(buffer.data(), static_cast<unsigned>(buffer.size() - 1)) == kSuccess ? buffer.data() : "";
}

/// A read that fails now and then must not cost the channel, so only a steady refusal counts as one.
template <typename Read>
Status persist(Read read) {
  Status status = read();
  for (int tries = 1; tries < 4 && status != kSuccess && status != nvml::kNotSupported; ++tries) status = read();
  return status;
}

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
  NvidiaGpu(std::shared_ptr<Session> session, nvml::Handle gpu, unsigned index, const std::string& driver)
      : api_(std::move(session)), gpu_(gpu) {
    describe(index, driver);
    add_power();
    add_one("energy", Quantity::kEnergy, "total_energy_consumption", 1e-3, Pace::kSparse,
            reader<unsigned long long>(api_->energy));
    if (!channels.empty()) add_status();
  }

  void read(Pace pace, std::vector<RawSample>& samples) override {
    if (pace == Pace::kFast && !fields_.empty()) read_fields(samples);
    for (const auto& [channel, read_one] : readers_[static_cast<std::size_t>(pace)]) {
      std::int64_t count = 0;
      const Status status = read_one(count);
      samples.push_back({channel, 0, status == kSuccess ? count : RawSample::kFailed});
    }
  }

  [[nodiscard]] std::vector<pid_t> processes() const override {
    std::vector<nvml::ProcessInfo> running(1024);
    auto count = static_cast<unsigned>(running.size());
    std::vector<pid_t> ids;
    if (call(api_->processes, gpu_, &count, running.data()) != kSuccess) return ids;
    for (unsigned i = 0; i < count; ++i) ids.push_back(static_cast<pid_t>(running.at(i).process));
    return ids;
  }

  [[nodiscard]] VisibleGpu identity() const {
    const Device& device = devices.front();
    VisibleGpu gpu{device.name, device.facts.contains("uuid") ? device.facts.at("uuid") : ""};
    unsigned instances = 0;
    call(api_->mig_count, gpu_, &instances);
    for (unsigned i = 0; i < instances; ++i) {
      nvml::Handle instance = nullptr;
      if (call(api_->mig_handle, gpu_, i, &instance) != kSuccess) continue;
      gpu.instances.push_back(
          text_from([&](char* out, unsigned size) { return call(api_->uuid, instance, out, size); }));
    }
    return gpu;
  }

 private:
  using Reader = std::function<Status(std::int64_t&)>;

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

  void describe(unsigned index, const std::string& driver) {
    Device device{fmt::format("gpu{}", index), DeviceKind::kGpu};
    device.name =
        text_from([&](char* out, unsigned size) { return persist([&] { return call(api_->name, gpu_, out, size); }); });
    Facts& facts = device.facts;
    facts["driver"] = driver;
    facts["uuid"] =
        text_from([&](char* out, unsigned size) { return persist([&] { return call(api_->uuid, gpu_, out, size); }); });
    if (nvml::PciInfo pci{}; call(api_->pci, gpu_, &pci) == kSuccess) {
      facts["pci_bus_id"] = fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
    }
    unsigned value = 0;
    unsigned most = 0;
    if (call(api_->architecture, gpu_, &value) == kSuccess) facts["architecture"] = architecture_name(value);
    if (call(api_->default_limit, gpu_, &value) == kSuccess)
      facts["default_limit_w"] = fmt::format("{:g}", value / 1e3);
    if (call(api_->limit_range, gpu_, &value, &most) == kSuccess)
      facts["max_limit_w"] = fmt::format("{:g}", most / 1e3);
    preset_ = nvidia_preset(device.name, facts["architecture"], driver);
    std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
    devices.push_back(std::move(device));
  }

  int add(std::string_view name, Quantity quantity, std::string origin, double scale, Pace pace) {
    const std::string& device = devices.front().id;
    const bool has_model = preset_ != nullptr && !is_status(quantity);
    return add_channel({.id = fmt::format("{}/{}", device, name),
                        .device = device,
                        .quantity = quantity,
                        .origin = std::move(origin),
                        .model = has_model ? preset_->prior_for(quantity) : ModelPrior{},
                        .scale = scale},
                       pace);
  }

  void add_one(std::string_view name, Quantity quantity, std::string origin, double scale, Pace pace,
               const Reader& read_one) {
    std::int64_t count = 0;
    if (persist([&] { return read_one(count); }) != kSuccess) return;
    readers_[static_cast<std::size_t>(pace)].emplace_back(add(name, quantity, std::move(origin), scale, pace),
                                                          read_one);
  }

  bool has_field(unsigned id) const {
    return persist([&] {
             nvml::FieldValue field{.field = id, .status = nvml::kNotSupported};
             const Status status = call(api_->fields, gpu_, 1, &field);
             return status == kSuccess ? field.status : status;
           }) == kSuccess;
  }

  void add_power() {
    const auto add_field = [&](unsigned id, std::string_view name, Quantity quantity, const char* origin) {
      if (has_field(id)) fields_.emplace_back(add(name, quantity, origin, 1e-3, Pace::kFast), id);
    };
    add_field(nvml::kFieldPowerInstant, "power", Quantity::kInstantPower, "power.draw.instant");
    const bool has_instant = !fields_.empty();
    // The plain call repeats one of the two fields. It is needed where there is no instant field, or where it is
    // the only way to the mean.
    const bool plain_is_mean = preset_ != nullptr && !preset_->instant.empty();
    if (has_instant)
      add_field(nvml::kFieldPowerAverage, "power_average", Quantity::kAveragePower, "power.draw.average");
    if (!has_instant || (fields_.size() == 1 && plain_is_mean)) {
      add_one(has_instant ? "power_average" : "power", Quantity::kDefaultPower, "power.draw", 1e-3, Pace::kFast,
              reader<unsigned>(api_->power));
    }
    if (channels.empty()) add_field(nvml::kFieldPowerAverage, "power", Quantity::kAveragePower, "power.draw.average");
  }

  void add_status() {
    const auto add_status = [&](Quantity quantity, const Reader& read_one, double scale = 1) {
      add_one(name_of(quantity), quantity, "NVML", scale, Pace::kStatus, read_one);
    };
    add_status(Quantity::kTemperature, reader<unsigned>(api_->temperature, nvml::kTemperatureGpu));
    add_status(Quantity::kCoreClock, reader<unsigned>(api_->clock, nvml::kClockSm));
    add_status(Quantity::kMemoryClock, reader<unsigned>(api_->clock, nvml::kClockMemory));
    add_status(Quantity::kUtilization, reader<nvml::Utilization>(api_->utilization));
    add_status(Quantity::kMemoryUsed, reader<nvml::Memory>(api_->memory));
    add_status(Quantity::kPerformanceState, reader<unsigned>(api_->performance_state));
    add_status(Quantity::kClockEvents,
               reader<unsigned long long>(api_->clock_events != nullptr ? api_->clock_events : api_->throttle_reasons));
    add_status(Quantity::kPowerLimit, reader<unsigned>(api_->enforced_limit), 1e-3);
    add_status(Quantity::kProcesses, [this](std::int64_t& count) {
      unsigned running = 0;
      const Status status = call(api_->processes, gpu_, &running, nullptr);
      count = running;
      return status == nvml::kInsufficientSize ? kSuccess : status;
    });
  }

  void read_fields(std::vector<RawSample>& samples) const {
    std::array<nvml::FieldValue, 2> values{};
    for (std::size_t i = 0; i < fields_.size(); ++i)
      values.at(i) = {.field = fields_[i].second, .status = nvml::kNotSupported};
    const Status status = api_->fields(gpu_, static_cast<int>(fields_.size()), values.data());
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      const bool good = status == kSuccess && values[i].status == kSuccess;
      samples.push_back({fields_[i].first, 0, good ? count_in(values[i]) : RawSample::kFailed});
    }
  }

  std::shared_ptr<Session> api_;
  nvml::Handle gpu_;
  const Preset* preset_ = nullptr;
  std::vector<std::pair<int, unsigned>> fields_;  // channel and field id
  std::array<std::vector<std::pair<int, Reader>>, kPaces> readers_;
};

Discovery::Absence explain(Status status, const std::string& what) {
  switch (status) {
    case nvml::kDriverNotLoaded:
      return {kNvidiaKind, what + ": the NVIDIA kernel driver is not loaded, or this library is the toolkit's stub",
              "check that nvidia-smi works, and that no 'stubs' folder is on LD_LIBRARY_PATH"};
    case nvml::kVersionMismatch:
      return {kNvidiaKind, what + ": the library and the kernel driver are of different versions",
              "reboot, or reload the driver", true};
    case nvml::kNoPermission:
      return {kNvidiaKind, what + ": permission denied", "get access to /dev/nvidia*; in a container, pass --gpus all",
              true};
    case nvml::kFunctionNotFound:
      return {kNvidiaKind, what + ": the library lacks a function that every driver has", "reinstall the NVIDIA driver",
              true};
    default:
      return {kNvidiaKind,
              fmt::format("{}: NVML error {}{}", what, status, status == nvml::kGpuIsLost ? " (the GPU is lost)" : ""),
              "check nvidia-smi and the kernel log", true};
  }
}

}  // namespace

void discover_nvidia(Discovery& discovery) {
  const SharedLibrary library(kLibrary);
  if (!library.failure().empty()) {
    discovery.absences.push_back(
        {kNvidiaKind, library.failure(), "install the NVIDIA driver; in a container, pass --gpus all"});
    return;
  }
  const auto session = std::make_shared<Session>(library);
  unsigned count = 0;
  const Status status =
      session->status != kSuccess ? session->status : persist([&] { return call(session->count, &count); });
  if (status != kSuccess || count == 0) {
    discovery.absences.push_back(status != kSuccess
                                     ? explain(status, kLibrary)
                                     : Discovery::Absence{kNvidiaKind, "the driver has none", "check nvidia-smi"});
    return;
  }
  const std::string driver =
      text_from([&](char* out, unsigned size) { return call(session->driver_version, out, size); });
  std::vector<VisibleGpu> gpus;
  for (unsigned index = 0; index < count; ++index) {
    nvml::Handle handle = nullptr;
    if (const Status found = persist([&] { return call(session->handle, index, &handle); }); found != kSuccess) {
      discovery.absences.push_back(explain(found, fmt::format("gpu{}", index)));
      continue;
    }
    const auto gpu = std::make_shared<NvidiaGpu>(session, handle, index, driver);
    gpus.push_back(gpu->identity());
    if (gpu->channels.empty()) {
      discovery.absences.push_back({kNvidiaKind,
                                    fmt::format("gpu{} ({}) reports neither power nor energy", index, gpus.back().name),
                                    "some virtual and low-end GPUs have no sensor; use an external meter", true});
      continue;
    }
    gpus.back().device = gpu->devices.front().id;
    discovery.sources.push_back(gpu);
  }
  discovery.gpus.add("CUDA_VISIBLE_DEVICES", std::move(gpus));
}

}  // namespace truewatt

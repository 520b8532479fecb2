#include "control/knobs.hpp"
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include "core/base/text.hpp"
#include "core/time/interval.hpp"

namespace truewatt {
namespace {

using nvml::call;
using Why = Refusal::Why;

[[noreturn]] void refuse(const Setting& setting, const std::string& cause, Why why) {
  throw Refusal(
      fmt::format("cannot set the {} of {} to {}: {}", name_of(setting.knob), printable(setting.device),
                  setting.value_text(), cause),
      why == Why::kPermission
          ? "run it with sudo, or have the operator start truewatt serve --cap-group; or leave the setting out"
          : "see truewatt sensors for what the device allows",
      why);
}

void require_success(const Setting& setting, nvml::Status status) {
  if (status == nvml::kNoPermission) refuse(setting, "the driver denied permission", Why::kPermission);
  if (status == nvml::kNotSupported || status == nvml::kFunctionNotFound)
    refuse(setting, "this GPU or driver does not support it", Why::kUnsupported);
  if (status != nvml::kSuccess) refuse(setting, fmt::format("the driver gave error {}", status), Why::kOther);
}

void write_limit_file(const Setting& setting) {
  const Descriptor file(::open(setting.file.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW));
  const std::string text = fmt::format("{:.0f}\n", setting.value * 1e6);
  if (file.get() >= 0 && ::write(file.get(), text.data(), text.size()) > 0) return;
  const bool is_denied = errno == EACCES || errno == EPERM || errno == EROFS;
  refuse(setting,
         std::strerror(errno) +
             std::string(is_denied && ::geteuid() == 0 ? ", so the firmware or a container may have locked it" : ""),
         is_denied ? Why::kPermission : Why::kOther);
}

void require_range(const Setting& setting, double least, double most) {
  if (setting.value >= least && setting.value <= most) return;
  const auto text = [&](double value) { return Setting{.knob = setting.knob, .value = value}.value_text(); };
  throw UsageError(fmt::format("{} is outside the range of {}'s {}, {} to {}", setting.value_text(),
                               printable(setting.device), name_of(setting.knob), text(least), text(most)),
                   "give a value within it");
}

}  // namespace

Setting setting_for(const Device& device, Knob knob, double value) {
  return {device.id, device.identity.key(), knob == Knob::kPowerLimit ? device.limits.file : "", knob, value};
}

const NvmlSession& Knobs::driver() {
  if (!nvml_) nvml_ = std::make_unique<NvmlSession>();
  return *nvml_;
}

nvml::Handle Knobs::gpu(const std::string& uuid) {
  unsigned count = 0;
  if (driver().status == nvml::kSuccess) call(nvml_->count, &count);
  for (unsigned i = 0; i < count; ++i) {
    nvml::Handle handle = nullptr;
    if (call(nvml_->handle, i, &handle) == nvml::kSuccess && nvml_text(nvml_->uuid, handle) == uuid) return handle;
  }
  throw Refusal("the NVIDIA driver shows no GPU " + quote(uuid), "check nvidia-smi -L", Why::kOther);
}

double Knobs::read(const Setting& setting) {
  if (!setting.file.empty()) {
    const auto microwatts = PolledFile(setting.file).number();
    if (!microwatts) refuse(setting, "its present value cannot be read", Why::kOther);
    return static_cast<double>(*microwatts) / 1e6;
  }
  if (is_lock(setting.knob)) return 0;
  nvml::Handle handle = gpu(setting.uuid);
  unsigned value = 0;
  require_success(setting, persist([&] {
                    switch (setting.knob) {
                      case Knob::kPowerLimit:
                        return call(nvml_->limit, handle, &value);
                      case Knob::kPersistence:
                        return call(nvml_->persistence, handle, &value);
                      case Knob::kComputeMode:
                        return call(nvml_->compute_mode, handle, &value);
                      default:
                        return call(nvml_->application_clock, handle,
                                    setting.knob == Knob::kCoreApplication ? nvml::kClockGraphics : nvml::kClockMemory,
                                    &value);
                    }
                  }));
  return setting.knob == Knob::kPowerLimit ? value / 1e3 : value;
}

nvml::Status Knobs::write_gpu(const Setting& setting) {
  nvml::Handle handle = gpu(setting.uuid);
  const auto value = static_cast<unsigned>(std::llround(setting.value * (setting.knob == Knob::kPowerLimit ? 1e3 : 1)));
  const auto present = [&](Knob knob) { return static_cast<unsigned>(read({setting.device, setting.uuid, "", knob})); };
  switch (setting.knob) {
    case Knob::kPowerLimit:
      return call(nvml_->set_limit, handle, value);
    case Knob::kCoreLock:
      return value == 0 ? call(nvml_->unlock_core, handle) : call(nvml_->lock_core, handle, value, value);
    case Knob::kMemoryLock:
      return value == 0 ? call(nvml_->unlock_memory, handle) : call(nvml_->lock_memory, handle, value, value);
    case Knob::kCoreApplication:
      return call(nvml_->set_application_clocks, handle, present(Knob::kMemoryApplication), value);
    case Knob::kMemoryApplication:
      return call(nvml_->set_application_clocks, handle, value, present(Knob::kCoreApplication));
    case Knob::kPersistence:
      return call(nvml_->set_persistence, handle, value);
    case Knob::kComputeMode:
      break;
  }
  return call(nvml_->set_compute_mode, handle, value);
}

void Knobs::write(const Setting& setting) {
  setting.file.empty() ? require_success(setting, write_gpu(setting)) : write_limit_file(setting);
  if (is_lock(setting.knob)) return;
  Setting found = setting;
  found.value = read(setting);
  if (!setting.agrees_with(found.value)) refuse(setting, "it reads back as " + found.value_text(), Why::kOther);
}

LockEvidence Knobs::evidence_of(const Setting& lock) {
  constexpr double kStepMhz = 15;  // the driver takes the nearest clock that it has
  constexpr unsigned long long kClocksAreSet = 0x2;
  nvml::Handle handle = gpu(lock.uuid);
  unsigned clock = 0;
  if (call(nvml_->clock, handle, lock.knob == Knob::kCoreLock ? nvml::kClockGraphics : nvml::kClockMemory, &clock) !=
      nvml::kSuccess)
    return LockEvidence::kUnclear;
  if (std::abs(clock - lock.value) <= kStepMhz) return LockEvidence::kHolds;
  if (clock > lock.value) return LockEvidence::kGone;
  unsigned long long events = ~0ULL;
  if (call(nvml_->clock_events, handle, &events) != nvml::kSuccess) call(nvml_->throttle_reasons, handle, &events);
  return (events & ~kClocksAreSet) == 0 ? LockEvidence::kGone : LockEvidence::kUnclear;
}

std::vector<double> Knobs::clocks(const std::string& uuid, bool of_memory) {
  nvml::Handle handle = gpu(uuid);
  const auto list = [&](auto* function, auto... arguments) {
    std::vector<unsigned> values(1024);
    auto count = static_cast<unsigned>(values.size());
    values.resize(call(function, handle, arguments..., &count, values.data()) == nvml::kSuccess ? count : 0);
    std::ranges::sort(values);
    return values;
  };
  std::vector<unsigned> found = list(nvml_->memory_clocks);
  if (!of_memory && !found.empty()) found = list(nvml_->core_clocks, found.back());
  return {found.begin(), found.end()};
}

std::vector<Setting> Knobs::plan(const RequestedSettings& requested, const std::vector<Device>& devices) {
  const bool has_gpu = std::ranges::count(devices, DeviceKind::kGpu, &Device::kind) > 0;
  std::vector<Setting> settings;
  const auto add = [&](const auto& value, Knob knob, DeviceKind kind) {
    if (!value) return;
    if (std::ranges::count(devices, kind, &Device::kind) == 0)
      throw UsageError(fmt::format("there is no {} here whose {} could be set",
                                   kind == DeviceKind::kGpu ? "GPU" : "CPU package", name_of(knob)),
                       "see truewatt sensors");
    for (const Device& device : devices) {
      if (device.kind != kind) continue;
      const Setting& setting = settings.emplace_back(setting_for(device, knob, static_cast<double>(*value)));
      if (setting.file.empty() && !device.identity.nvml_index)
        refuse(setting, "it offers no way to do so", Why::kUnsupported);
      if (!setting.file.empty() && text_in(std::filesystem::path(setting.file).replace_filename("enabled")) == "0")
        refuse(setting, "limits are switched off in its RAPL zone, by the firmware or an administrator",
               Why::kUnsupported);
      const PowerLimits& limits = device.limits;
      if (knob == Knob::kPowerLimit)
        require_range(setting, limits.min_w.value_or(1), limits.max_w.value_or(limits.default_w.value_or(kForever)));
      const auto allowed = is_lock(knob) ? clocks(setting.uuid, knob == Knob::kMemoryLock) : std::vector<double>{};
      if (!allowed.empty()) require_range(setting, allowed.front(), allowed.back());
    }
  };
  // Without persistence, the driver may unload and forget the rest.
  add(requested.persistence, Knob::kPersistence, DeviceKind::kGpu);
  add(requested.compute_mode, Knob::kComputeMode, DeviceKind::kGpu);
  add(requested.power_w, Knob::kPowerLimit, has_gpu ? DeviceKind::kGpu : DeviceKind::kCpu);
  add(requested.cpu_power_w, Knob::kPowerLimit, DeviceKind::kCpu);
  add(requested.memory_clock_mhz, Knob::kMemoryLock, DeviceKind::kGpu);
  add(requested.clock_mhz, Knob::kCoreLock, DeviceKind::kGpu);
  return settings;
}

}  // namespace truewatt

#include "control/mig_gpu.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "control/gpu_users.hpp"
#include "core/base/text.hpp"
#include "sensors/gpu/mig_devices.hpp"

namespace truewatt {
namespace {

// Each release of NVML knows more kinds of profile, and a GPU has only some of them.
constexpr unsigned kMostProfileKinds = 64;

bool is_no_such_profile(nvml::Status status) {
  return status == nvml::kNotSupported || status == nvml::kInvalidArgument;
}

}  // namespace

MigGpu::MigGpu(Knobs& knobs, std::string device, std::string uuid)
    : knobs_(knobs),
      driver_(knobs.driver()),
      device_(std::move(device)),
      uuid_(std::move(uuid)),
      gpu_(knobs.gpu(uuid_)) {}

void MigGpu::require(nvml::Status status, const std::string& action) const {
  if (status == nvml::kSuccess) return;
  const std::string cause = fmt::format("cannot {} {}: ", action, printable(device_));
  switch (status) {
    case nvml::kNoPermission:
      throw Error(cause + "the driver denied permission", "run it with sudo, on the host and not in a container");
    case nvml::kNotSupported:
    case nvml::kFunctionNotFound:
      throw Error(cause + "this GPU or driver does not support it",
                  "choose a GPU with MIG by --gpu, update the driver, or leave out --mig");
    case nvml::kInUse:
      throw GpuInUse(cause + "it is in use", "stop what runs on it, and monitors such as DCGM or truewatt serve");
    case nvml::kInsufficientResources:
      throw Error(cause + "it has no room for that", "see nvidia-smi mig -lgip for what fits");
    default:
      throw Error(cause + fmt::format("the driver gave error {}", status), "check nvidia-smi and the kernel log");
  }
}

std::vector<MigProfile> MigGpu::profiles() const {
  std::vector<MigProfile> all;
  for (unsigned kind = 0; kind < kMostProfileKinds; ++kind) {
    nvml::GpuInstanceProfile info{};
    const nvml::Status status = nvml::call(driver_.gi_profile, gpu_, kind, &info);
    if (is_no_such_profile(status)) continue;
    require(status, "list the MIG profiles of");
    const std::string name = info.name;
    MigProfile profile{info.id, name.starts_with("MIG ") ? name.substr(4) : name, info.slices, info.most_instances};
    unsigned count = 0;
    require(nvml::call(driver_.gi_placements, gpu_, info.id, nullptr, &count), "list the MIG placements of");
    std::vector<nvml::Placement> places(count);
    require(nvml::call(driver_.gi_placements, gpu_, info.id, places.data(), &count), "list the MIG placements of");
    for (const nvml::Placement& place : places) profile.places.push_back({place.start, place.size});
    all.push_back(std::move(profile));
  }
  std::ranges::stable_sort(all, {}, &MigProfile::slices);
  return all;
}

std::vector<nvml::ComputeInstanceProfile> MigGpu::compute_profiles(nvml::GpuInstance instance) const {
  std::vector<nvml::ComputeInstanceProfile> all;
  for (unsigned kind = 0; kind < kMostProfileKinds; ++kind) {
    nvml::ComputeInstanceProfile info{};
    const nvml::Status status = nvml::call(driver_.ci_profile, instance, kind, nvml::kSharedEngines, &info);
    if (is_no_such_profile(status)) continue;
    require(status, "list the compute profiles of");
    all.push_back(info);
  }
  return all;
}

std::vector<MigLayout::Compute> MigGpu::computes_of(nvml::GpuInstance instance) const {
  std::vector<MigLayout::Compute> all;
  for (const nvml::ComputeInstanceProfile& profile : compute_profiles(instance)) {
    std::vector<nvml::ComputeInstance> handles(profile.most_instances);
    unsigned count = profile.most_instances;
    if (count == 0) continue;
    require(nvml::call(driver_.ci_list, instance, profile.id, handles.data(), &count), "list the compute instances of");
    handles.resize(count);
    for (const auto handle : handles) {
      nvml::ComputeInstanceInfo info{};
      require(nvml::call(driver_.ci_info, handle, &info), "read a compute instance of");
      all.push_back({profile.slices, profile.id, SliceRange{info.placement.start, info.placement.size}, info.id});
    }
  }
  std::ranges::sort(all, {}, &MigLayout::Compute::id);
  return all;
}

MigLayout MigGpu::read() const {
  unsigned mode = 0;
  unsigned next_mode = 0;
  require(nvml::call(driver_.mig_mode, gpu_, &mode, &next_mode), "read the MIG mode of");
  MigLayout layout{mode != 0, next_mode != 0};
  if (!layout.is_on) return layout;
  for (const MigProfile& profile : profiles()) {
    std::vector<nvml::GpuInstance> handles(profile.most_instances);
    unsigned count = profile.most_instances;
    if (count == 0) continue;
    require(nvml::call(driver_.gi_list, gpu_, profile.id, handles.data(), &count), "list the MIG instances of");
    handles.resize(count);
    for (const auto handle : handles) {
      nvml::GpuInstanceInfo info{};
      require(nvml::call(driver_.gi_info, handle, &info), "read a MIG instance of");
      const SliceRange place{info.placement.start, info.placement.size};
      layout.instances.push_back({profile.name, profile.id, profile.slices, place, computes_of(handle), info.id});
    }
  }
  std::ranges::sort(layout.instances, {}, [](const MigLayout::Instance& one) { return one.place.start; });
  for (const MigListing::Instance& listed : mig_devices_of(driver_, gpu_)) {
    for (MigLayout::Instance& instance : layout.instances) {
      for (MigLayout::Compute& compute : instance.computes) {
        if (instance.id == listed.gpu_instance && compute.id == listed.compute_instance) compute.uuid = listed.uuid;
      }
    }
  }
  return layout;
}

void MigGpu::require_unused() const {
  const GpuUsers users = nvidia_users(driver_, gpu_);
  require_no_users(printable(device_), users.processes);
  require(users.status, "tell which processes use");
}

void MigGpu::check(const MigRequest& request) const {
  const MigLayout present = read();
  if (present.is_on != present.is_on_after_reset)
    throw Error(fmt::format("somebody has switched MIG {} for {}, and that is still pending",
                            present.is_on ? "off" : "on", printable(device_)),
                fmt::format("complete it with truewatt restore --reset {}, or a reboot", printable(device_)));
  if (present.is_on) static_cast<void>(fit_layout(request, profiles(), present, device_));
  require_unused();
}

std::vector<Setting> MigGpu::settings_at_risk() const {
  std::vector<Setting> kept;
  for (const Knob knob : {Knob::kPersistence, Knob::kComputeMode, Knob::kPowerLimit}) {
    try {
      Setting setting{device_, uuid_, "", knob};
      setting.value = knobs_.read(setting);
      kept.push_back(setting);
    } catch (const Refusal& refusal) {
      if (refusal.why != Refusal::Why::kUnsupported) throw;
    }
  }
  return kept;
}

void MigGpu::switch_mode(bool on) {
  const std::vector<Setting> kept = settings_at_risk();
  const std::string action = fmt::format("switch MIG {} for", on ? "on" : "off");
  nvml::Status activation = nvml::kSuccess;
  require(nvml::call(driver_.set_mig_mode, gpu_, on ? 1U : 0U, &activation), action);
  gpu_ = knobs_.gpu(uuid_);
  for (const Setting& setting : kept) {
    if (knobs_.read(setting) != setting.value) knobs_.write(setting);
  }
  if (read().is_on == on) return;
  if (activation == nvml::kInUse) require(activation, action);
  throw Error(fmt::format("cannot {} {}: the change is only pending, as the driver could not reset the GPU", action,
                          printable(device_)),
              fmt::format("run nvidia-smi -i {} -mig {:d}, and reset the GPU or reboot", printable(uuid_), on));
}

nvml::GpuInstance MigGpu::handle_of(const MigLayout::Instance& instance) const {
  nvml::GpuInstance handle = nullptr;
  require(nvml::call(driver_.gi_by_id, gpu_, instance.id, &handle), "find a MIG instance of");
  return handle;
}

void MigGpu::empty(const MigLayout::Instance& instance) {
  for (const MigLayout::Compute& compute : instance.computes) {
    nvml::ComputeInstance handle = nullptr;
    require(nvml::call(driver_.ci_by_id, handle_of(instance), compute.id, &handle), "find a compute instance of");
    require(nvml::call(driver_.ci_destroy, handle), "remove a compute instance from");
  }
}

void MigGpu::make(MigLayout::Instance wanted, const MigLayout& present) {
  const auto old = std::ranges::find_if(present.instances, [&](const auto& one) { return one.is_at(wanted); });
  const bool exists = old != present.instances.end();
  nvml::GpuInstance handle = exists ? handle_of(*old) : nullptr;
  const nvml::Placement place{wanted.place.start, wanted.place.size};
  if (!exists)
    require(nvml::call(driver_.gi_create, gpu_, wanted.profile, &place, &handle), "make a " + wanted.name + " on");
  // Of two profiles with as many slices, one can leave multiprocessors unused.
  std::vector<nvml::ComputeInstanceProfile> offered = compute_profiles(handle);
  std::ranges::stable_sort(offered, std::greater{}, &nvml::ComputeInstanceProfile::multiprocessors);
  for (MigLayout::Compute& compute : wanted.computes) {
    if (compute.profile) continue;
    const auto profile = std::ranges::find(offered, compute.slices, &nvml::ComputeInstanceProfile::slices);
    if (profile == offered.end())
      throw UsageError(fmt::format("a {} of {} has no compute instance of {} slices", wanted.name, printable(device_),
                                   compute.slices),
                       "split it in another way; nvidia-smi mig -lcip lists the sizes");
    compute.profile = profile->id;
  }
  if (exists && old->is_split_like(wanted)) return;
  if (exists) empty(*old);
  std::ranges::stable_sort(wanted.computes, std::greater{}, &MigLayout::Compute::slices);  // so that no gap is left
  for (const MigLayout::Compute& compute : wanted.computes) {
    nvml::ComputeInstance made = nullptr;
    nvml::Status status = nvml::kNotSupported;
    if (compute.place) {
      const nvml::Placement within{compute.place->start, compute.place->size};
      status = nvml::call(driver_.ci_create_at, handle, compute.profile.value_or(0), &within, &made);
    }
    if (status == nvml::kNotSupported || status == nvml::kFunctionNotFound)
      status = nvml::call(driver_.ci_create, handle, compute.profile.value_or(0), &made);
    require(status, "make a compute instance in a " + wanted.name + " on");
  }
}

MigLayout MigGpu::write(const MigRequest& request) {
  if (request.instances.empty()) return write(MigLayout{});
  if (!read().is_on) switch_mode(true);
  MigLayout made = write(fit_layout(request, profiles(), read(), device_));
  if (std::ranges::count(made.uuids(), "") > 0)
    throw Error("the driver does not show the new MIG instances of " + printable(device_),
                "run it on the host and not in a container");
  return made;
}

MigLayout MigGpu::write(const MigLayout& wanted) {
  const MigLayout present = read();
  for (const MigLayout::Instance& old : present.instances) {
    if (std::ranges::any_of(wanted.instances, [&](const auto& one) { return one.is_at(old); })) continue;
    empty(old);
    require(nvml::call(driver_.gi_destroy, handle_of(old)), "remove a " + old.name + " from");
  }
  // Asking for the present mode calls off a change that is pending.
  if (present.is_on != wanted.is_on || present.is_on_after_reset != wanted.is_on) switch_mode(wanted.is_on);
  const MigLayout left = read();
  for (const MigLayout::Instance& instance : wanted.instances) make(instance, left);

  const MigLayout found = read();
  MigLayout made{found.is_on, found.is_on_after_reset};
  for (const MigLayout::Instance& instance : wanted.instances) {
    std::ranges::copy_if(found.instances, std::back_inserter(made.instances), [&](const MigLayout::Instance& one) {
      return one.is_at(instance) && one.computes.size() == instance.computes.size();
    });
  }
  if (made.instances.size() != wanted.instances.size() || !made.is_like(found) ||
      made.is_on_after_reset != wanted.is_on)
    throw Error(fmt::format("the MIG layout of {} reads back as {}", printable(device_), found.text()),
                "check that no MIG manager is at work on this GPU");
  return made;
}

std::vector<MigGpu> mig_gpus(Knobs& knobs, const std::vector<Device>& devices) {
  std::vector<MigGpu> gpus;
  for (const Device& device : devices) {
    if (device.kind != DeviceKind::kGpu) continue;
    if (!device.identity.nvml_index)
      throw UsageError(printable(device.id) + " has no MIG, as NVIDIA's driver does not show it here",
                       "choose NVIDIA GPUs with --gpu, or leave out --mig");
    gpus.emplace_back(knobs, device.id, device.identity.key());
  }
  if (gpus.empty()) throw UsageError("there is no GPU here whose MIG layout could be set", "see truewatt sensors");
  return gpus;
}

}  // namespace truewatt

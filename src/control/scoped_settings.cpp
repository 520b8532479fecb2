#include "control/scoped_settings.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <thread>
#include "control/gpu_users.hpp"
#include "core/base/text.hpp"

namespace truewatt {

ScopedSettings::ScopedSettings(bool guarded, Say say) : say_(std::move(say)) {
  if (guarded) watchdog_.emplace();
  try {
    restore_abandoned([&](const std::string& text) { say_(text + ", after an earlier truewatt was killed"); });
  } catch (const Error& error) {
    say_(error.what());  // a device that is to be changed now is tried again then
  }
}

ScopedSettings::~ScopedSettings() {
  try {
    release();
    if (watchdog_ && !needs_watchdog_) watchdog_->dismiss();
  } catch (const std::exception& error) {
    say_(error.what());
  }
}

DeviceJournal& ScopedSettings::journal_of(const std::string& device, const std::string& uuid) {
  if (!journals_.contains(uuid)) {
    auto claimed = DeviceJournal::claim(uuid);
    if (!claimed)
      throw Error(fmt::format("another truewatt holds the settings of {}", printable(device)),
                  "wait for it to end, or choose another device with --gpu");
    claimed->undo(knobs, say_);
    journals_.emplace(uuid, std::move(*claimed));
  }
  return journals_.at(uuid);
}

void ScopedSettings::change_directly(const Setting& setting) {
  journal_of(setting.device, setting.uuid).change(setting, knobs);
}

void ScopedSettings::change(const Setting& setting) {
  if (!daemon_ || setting.knob != Knob::kPowerLimit) {
    try {
      return change_directly(setting);
    } catch (const Refusal& refusal) {
      if (refusal.why == Refusal::Why::kUnsupported && is_lock(setting.knob)) {
        // Before Volta there are only application clocks, which take only the listed values.
        const bool of_memory = setting.knob == Knob::kMemoryLock;
        const std::vector<double> listed = knobs.clocks(setting.uuid, of_memory);
        if (listed.empty()) throw;
        const double nearest =
            std::ranges::min(listed, {}, [&](double clock) { return std::abs(clock - setting.value); });
        return change_directly({setting.device, setting.uuid, "",
                                of_memory ? Knob::kMemoryApplication : Knob::kCoreApplication,
                                setting.value > 0 ? nearest : listed.back()});
      }
      if (refusal.why == Refusal::Why::kPermission && setting.knob == Knob::kPowerLimit && may_ask_daemon)
        daemon_ = DaemonLink::open();
      if (!daemon_ || setting.knob != Knob::kPowerLimit) throw;
      if (journals_.contains(setting.uuid)) journals_.at(setting.uuid).undo(knobs, say_);
      journals_.erase(setting.uuid);  // the daemon needs the device's lock
    }
  }
  const std::string answer = daemon_->ask(fmt::format("cap {} {}", setting.uuid, setting.value));
  if (answer != "ok")
    throw Error(fmt::format("cannot cap {}: permission is denied, and truewatt serve says: {}",
                            printable(setting.device), printable(answer)),
                "run it with sudo, or ask the operator");
}

void ScopedSettings::apply(const std::vector<Setting>& settings) {
  try {
    for (const Setting& setting : settings) change(setting);
  } catch (const Error&) {
    release();
    throw;
  }
}

void ScopedSettings::check(const MigRequest& layout, const std::vector<Device>& devices) {
  for (MigGpu& gpu : mig_gpus(knobs, devices)) gpu.check(layout);
}

std::string ScopedSettings::apply(const MigRequest& layout, const std::vector<Device>& devices) {
  std::vector<MigGpu> gpus = mig_gpus(knobs, devices);
  // One GPU's refusal must not cost another its instances.
  for (const MigGpu& gpu : gpus) journal_of(gpu.device(), gpu.uuid());
  check(layout, devices);
  std::vector<std::string> visible;
  for (MigGpu& gpu : gpus) {
    const MigLayout made = journal_of(gpu.device(), gpu.uuid()).change(layout, gpu);
    std::ranges::copy(made.is_on ? made.uuids() : std::vector{gpu.uuid()}, std::back_inserter(visible));
  }
  return join(visible, ",");
}

/// A server that was just told to stop takes a moment to let go of its GPU.
void ScopedSettings::undo_when_free(DeviceJournal& journal) {
  using namespace std::chrono_literals;
  for (const auto deadline = std::chrono::steady_clock::now() + 3s;; std::this_thread::sleep_for(100ms)) {
    try {
      return journal.undo(knobs, say_);
    } catch (const GpuInUse&) {
      if (std::chrono::steady_clock::now() < deadline) continue;
      needs_watchdog_ = true;
      throw;
    }
  }
}

void ScopedSettings::release() {
  if (daemon_) daemon_->ask("release");
  daemon_.reset();
  std::exception_ptr failure;
  for (auto& entry : std::exchange(journals_, {})) {
    try {
      undo_when_free(entry.second);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void ScopedSettings::keep() {
  if (daemon_) throw Error("a cap set through truewatt serve cannot outlast its caller", "use sudo for --keep");
  for (auto& entry : std::exchange(journals_, {})) entry.second.keep();
}

}  // namespace truewatt

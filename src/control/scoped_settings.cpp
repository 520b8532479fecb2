#include "control/scoped_settings.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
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
    if (watchdog_) watchdog_->dismiss();
  } catch (const std::exception& error) {
    say_(error.what());
  }
}

void ScopedSettings::change_directly(const Setting& setting) {
  if (!journals_.contains(setting.uuid)) {
    auto claimed = DeviceJournal::claim(setting.uuid);
    if (!claimed)
      throw Error(fmt::format("another truewatt holds the settings of {}", printable(setting.device)),
                  "wait for it to end, or choose another device with --gpu");
    claimed->undo(knobs, say_);
    journals_.emplace(setting.uuid, std::move(*claimed));
  }
  journals_.at(setting.uuid).change(setting, knobs);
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

void ScopedSettings::release() {
  if (daemon_) daemon_->ask("release");
  daemon_.reset();
  std::exception_ptr failure;
  for (auto& entry : std::exchange(journals_, {})) {
    try {
      entry.second.undo(knobs, say_);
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

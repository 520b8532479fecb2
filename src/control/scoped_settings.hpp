#pragma once

#include <map>
#include <optional>
#include "control/journal.hpp"
#include "control/restore_watchdog.hpp"
#include "sensors/remote/daemon_link.hpp"

namespace truewatt {

/// Changes settings, and puts back what was there when it is released or destroyed.
class ScopedSettings {
 public:
  /// First undoes what dead processes have left. Without `guarded`, the caller must have a Guardian of its own, or
  /// change nothing. With it, the same holds as for creating one.
  ScopedSettings(bool guarded, Say say);
  ~ScopedSettings();
  ScopedSettings(const ScopedSettings&) = delete;
  ScopedSettings& operator=(const ScopedSettings&) = delete;

  /// If any is refused, everything is put back and the Error is thrown.
  void apply(const std::vector<Setting>& settings);
  /// Throws an Error if one of the GPUs among `devices` is in use, or is known not to take the layout.
  void check(const MigRequest& layout, const std::vector<Device>& devices);
  /// Gives each of those GPUs the layout. Returns the value of CUDA_VISIBLE_DEVICES that names what they then offer.
  std::string apply(const MigRequest& layout, const std::vector<Device>& devices);
  /// Throws an Error if something could not be put back.
  void release();
  /// Lets the changes outlast this process.
  void keep();

  Knobs knobs;
  bool may_ask_daemon = true;

 private:
  void change(const Setting& setting);
  void change_directly(const Setting& setting);
  DeviceJournal& journal_of(const std::string& device, const std::string& uuid);
  void undo_when_free(DeviceJournal& journal);

  std::optional<RestoreWatchdog> watchdog_;
  Say say_;
  std::map<std::string, DeviceJournal> journals_;
  bool needs_watchdog_ = false;       // to wait for a GPU that is still in use
  std::optional<DaemonLink> daemon_;  // it holds caps for as long as this is open
};

}  // namespace truewatt

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>
#include "control/knobs.hpp"

namespace truewatt {

using Say = std::function<void(const std::string&)>;

/// The sole right to change one device, machine-wide, and the record on disk of what it had before.
/// Whoever gets the right and finds a record knows that its writer has died.
class DeviceJournal {
 public:
  /// Nothing if another process holds the device. Throws an Error.
  static std::optional<DeviceJournal> claim(const std::string& uuid);

  /// Returns once it is on disk. Only the first value of each knob is kept. Returns whether it was new.
  bool remember(const Setting& earlier);
  void forget_last();
  /// Puts everything back, the latest first. What cannot be put back stays on record, and its Error is thrown.
  void undo(Knobs& knobs, const Say& say);
  void discard();

 private:
  DeviceJournal(Descriptor lock, std::filesystem::path file) : lock_(std::move(lock)), file_(std::move(file)) {}
  void save() const;

  Descriptor lock_;
  std::filesystem::path file_;
  std::vector<Setting> earlier_;
};

struct Restored {
  int devices = 0;
  int in_use = 0;
};

/// Undoes the journals of this boot that no living process holds, and deletes this host's of earlier boots.
/// Throws the first Error once all have been tried.
Restored restore_abandoned(const Say& say);

}  // namespace truewatt

#pragma once

#include <functional>
#include <map>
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

  /// Changes a setting, once what it had at first is on disk. Throws a Refusal, or an Error if somebody else has
  /// changed it since this journal last did.
  void change(const Setting& setting, Knobs& knobs);
  /// Puts everything back, the latest first, but for what somebody else has changed since. What cannot be put back
  /// stays on record, and its Error is thrown.
  void undo(Knobs& knobs, const Say& say);
  /// Lets the changes stay. Clock locks cannot be read, so they are remembered until the next boot.
  void keep();

 private:
  struct Entry {
    Setting earlier;
    std::optional<double>
        ours;  ///< the value that was set last; unknown while it is being set, or if the device does not show it
  };
  DeviceJournal(Descriptor lock, std::filesystem::path file) : lock_(std::move(lock)), file_(std::move(file)) {}
  static std::vector<Entry> load(const std::filesystem::path& file, const std::string& uuid);
  static void save(const std::filesystem::path& file, const std::vector<Entry>& entries);
  [[nodiscard]] std::filesystem::path kept_locks_file() const;
  [[nodiscard]] double present_value(const Setting& setting, Knobs& knobs) const;

  Descriptor lock_;
  std::filesystem::path file_;
  std::vector<Entry> entries_;
  std::map<Knob, Setting> last_set_;
};

struct Restored {
  int devices = 0;
  int in_use = 0;
};

/// Undoes the journals of this boot that no living process holds, and deletes this host's of earlier boots.
/// Throws the first Error once all have been tried.
Restored restore_abandoned(const Say& say);

}  // namespace truewatt

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "control/knobs.hpp"
#include "control/mig_gpu.hpp"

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
  /// The same for the MIG layout. Returns what it is now.
  MigLayout change(const MigRequest& request, MigGpu& gpu);
  /// Puts everything back, the latest first, but for what somebody else has changed since. What cannot be put back
  /// stays on record, and its Error is thrown: a GpuInUse if waiting will help.
  void undo(Knobs& knobs, const Say& say);
  /// Lets the changes stay. Clock locks cannot be read, so they are remembered until the next boot.
  void keep();
  /// After a reset, which has wiped what was set: no value is then somebody else's, and no kept lock holds.
  void forget_what_was_set();

 private:
  struct Entry {
    Setting earlier;
    std::optional<double>
        ours;  ///< the value that was set last; unknown while it is being set, or if the device does not show it
  };
  struct LayoutEntry {
    std::string device;
    MigLayout earlier;
    std::optional<MigLayout> ours;  ///< unknown while it is being set or put back
  };
  DeviceJournal(Descriptor lock, std::filesystem::path file, std::string uuid)
      : lock_(std::move(lock)), file_(std::move(file)), uuid_(std::move(uuid)) {}
  static std::vector<Entry> load(const std::filesystem::path& file, const std::string& uuid);
  void save(const std::filesystem::path& file, const std::vector<Entry>& entries,
            const std::optional<LayoutEntry>& layout) const;
  void save() const { save(file_, entries_, layout_); }
  /// Until the layout is written, the journal also holds what a change of mode could lose.
  template <typename Wanted>
  MigLayout write_layout(const Wanted& wanted, bool changes_mode, MigGpu& gpu);
  /// Returns what was done, in words.
  std::string put_layout_back(LayoutEntry& entry, Knobs& knobs);
  [[nodiscard]] std::filesystem::path kept_locks_file() const;
  [[nodiscard]] double present_value(const Setting& setting, Knobs& knobs) const;

  Descriptor lock_;
  std::filesystem::path file_;
  std::string uuid_;
  std::vector<Entry> entries_;
  std::optional<LayoutEntry> layout_;
  std::map<Knob, Setting> last_set_;
};

struct Restored {
  int devices = 0;
  int in_use = 0;
};

/// Undoes the journals of this boot that no living process holds, and deletes this host's of earlier boots.
/// Throws an Error once all have been tried: a GpuInUse if there was one, and else the first.
Restored restore_abandoned(const Say& say);

}  // namespace truewatt

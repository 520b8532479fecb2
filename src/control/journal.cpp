#include "control/journal.hpp"
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <cstring>
#include "control/gpu_users.hpp"
#include "control/mig_json.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

constexpr const char* kJournalSchema = "truewatt.journal/1";
// A reader of the first would skip the layout, and delete the only record of it.
constexpr const char* kJournalSchemaWithLayout = "truewatt.journal/2";
constexpr const char* kKeptLocks = ".kept";

/// Root's is the same whoever called sudo, so that any administrator can restore.
std::filesystem::path journal_folder() {
  if (const std::string given = environment("TRUEWATT_STATE_DIR").value_or(""); !given.empty())
    return given + "/journal";
  return ::geteuid() == 0 ? "/var/lib/truewatt/journal"
                          : environment("HOME").value_or("/var/tmp") + "/.local/state/truewatt/journal";
}

std::string boot_id() {
  const std::string of_host = text_in(host_path("proc/sys/kernel/random/boot_id"));
  return of_host.empty() ? text_in("/proc/sys/kernel/random/boot_id") : of_host;
}

std::string as_file_name(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return text;
}

Descriptor open_lock(const std::string& uuid) {
  std::error_code ignored;
  std::filesystem::create_directories(host_path("run/lock"), ignored);
  for (const std::filesystem::path& folder : {host_path("run/lock"), std::filesystem::path("/tmp")}) {
    const std::filesystem::path path = folder / ("truewatt-" + as_file_name(uuid) + ".lock");
    // In a sticky folder, O_CREAT is refused for another user's file.
    for (const int create : {0, O_CREAT}) {
      Descriptor lock(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | create, 0644));
      if (lock.get() >= 0 && create != 0) ::fchmod(lock.get(), 0644);
      if (lock.get() >= 0) return lock;
    }
  }
  throw Error(std::string("cannot make a lock file: ") + std::strerror(errno), "make /run/lock or /tmp writable");
}

[[noreturn]] void reject_journal(const std::filesystem::path& file) {
  throw Error(printable(file.string()) + " is damaged, or from a later truewatt",
              "check the device's settings by hand, and delete the file");
}

/// A journal makes its reader write to devices, so only one's own is believed.
nlohmann::json read_journal(const std::filesystem::path& file) {
  struct stat about {};
  if (::lstat(file.c_str(), &about) != 0 || about.st_uid != ::geteuid()) return nullptr;
  nlohmann::json journal = parse_json(text_in(file));
  const std::string schema = json_string(journal, "/schema");
  if (schema != kJournalSchema && schema != kJournalSchemaWithLayout) reject_journal(file);
  return journal;
}

/// Returns what was done, in words.
std::string put_back(const Setting& earlier, std::optional<double> ours, Knobs& knobs) {
  const std::string subject = fmt::format("{}: {}", printable(earlier.device), name_of(earlier.knob));
  try {
    Setting present = earlier;
    if (is_lock(earlier.knob)) {
      present.value = ours.value_or(0);
      if (present.value > 0 && knobs.evidence_of(present) == LockEvidence::kGone)
        return subject + " is left as it is, since the clock shows that somebody else has changed it meanwhile";
      knobs.write(earlier);
    } else if (present.value = knobs.read(earlier); present.value != earlier.value) {
      if (ours && !present.agrees_with(*ours))
        return fmt::format("{} stays at {}, since somebody else has set that meanwhile", subject, present.value_text());
      knobs.write(earlier);
    }
  } catch (const Refusal& refusal) {
    if (refusal.why != Refusal::Why::kUnsupported) throw;  // then it was never set
  }
  return is_lock(earlier.knob) && earlier.value == 0
             ? subject + " is now unlocked; an earlier lock cannot be read, and is gone"
             : subject + " is back at " + earlier.value_text();
}

}  // namespace

std::optional<DeviceJournal> DeviceJournal::claim(const std::string& uuid) {
  Descriptor lock = open_lock(uuid);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return std::nullopt;
  DeviceJournal journal(std::move(lock), journal_folder() / (as_file_name(boot_id() + "-" + uuid) + ".json"), uuid);
  journal.entries_ = load(journal.file_, uuid);
  if (const nlohmann::json found = read_journal(journal.file_);
      json_string(found, "/schema") == kJournalSchemaWithLayout) {
    const std::optional<MigLayout> earlier = layout_from_json(json_at(found, "/mig/value"));
    if (!earlier) reject_journal(journal.file_);
    journal.layout_ = {json_string(found, "/mig/device"), *earlier, layout_from_json(json_at(found, "/mig/set"))};
  }
  return journal;
}

std::vector<DeviceJournal::Entry> DeviceJournal::load(const std::filesystem::path& file, const std::string& uuid) {
  const nlohmann::json found = read_journal(file);
  std::vector<Entry> entries;
  for (const nlohmann::json& entry : json_at(found, "/settings")) {
    const auto knob = from_name<Knob>(json_string(entry, "/knob"));
    const auto value = json_number(entry, "/value");
    if (knob && value)
      entries.push_back({{json_string(entry, "/device"), uuid, json_string(entry, "/file"), *knob, *value},
                         json_number(entry, "/set")});
  }
  return entries;
}

// A journal is void after a restart of the machine, so it need not wait for the disk.
void DeviceJournal::save(const std::filesystem::path& file, const std::vector<Entry>& entries,
                         const std::optional<LayoutEntry>& layout) const {
  std::error_code ignored;
  if (entries.empty() && !layout) {
    std::filesystem::remove(file, ignored);
    return;
  }
  nlohmann::json journal{{"schema", layout ? kJournalSchemaWithLayout : kJournalSchema},
                         {"boot", boot_id()},
                         {"host", host_name()},
                         {"uuid", uuid_}};
  if (layout) journal["mig"] = {{"device", layout->device}, {"value", layout_as_json(layout->earlier)}};
  if (layout && layout->ours) journal["mig"]["set"] = layout_as_json(*layout->ours);
  for (const auto& [one, ours] : entries) {
    nlohmann::json& entry = journal["settings"].emplace_back(
        nlohmann::json{{"device", one.device}, {"file", one.file}, {"knob", name_of(one.knob)}, {"value", one.value}});
    if (ours) entry["set"] = *ours;
  }
  const std::string text = journal.dump(1) + "\n";
  const std::string draft = file.string() + ".new";
  std::filesystem::create_directories(file.parent_path(), ignored);
  const Descriptor out(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0644));
  if (out.get() < 0 || ::write(out.get(), text.data(), text.size()) != std::ssize(text) ||
      ::rename(draft.c_str(), file.c_str()) != 0)
    throw Error(fmt::format("cannot write the undo journal {}: {}", printable(file.string()), std::strerror(errno)),
                "set TRUEWATT_STATE_DIR to a writable folder");
}

std::filesystem::path DeviceJournal::kept_locks_file() const {
  return std::filesystem::path(file_).replace_extension(kKeptLocks);
}

double DeviceJournal::present_value(const Setting& setting, Knobs& knobs) const {
  if (!is_lock(setting.knob)) return knobs.read(setting);
  for (const Entry& kept : load(kept_locks_file(), setting.uuid)) {
    if (kept.earlier.knob == setting.knob && knobs.evidence_of(kept.earlier) == LockEvidence::kHolds)
      return kept.earlier.value;
  }
  return 0;
}

void DeviceJournal::change(const Setting& setting, Knobs& knobs) {
  Setting present = setting;
  present.value = present_value(setting, knobs);
  const std::vector<Entry> before = entries_;
  std::vector<Entry> next = entries_;
  auto entry = std::ranges::find(next, setting.knob, [](const Entry& one) { return one.earlier.knob; });
  if (entry == next.end()) entry = next.insert(entry, {present});
  if (!is_lock(setting.knob) && entry->ours && !present.agrees_with(*entry->ours)) {
    throw Error(fmt::format("somebody else has set the {} of {} to {}", name_of(setting.knob),
                            printable(setting.device), present.value_text()),
                "ask who did, before you change it again");
  }
  entry->ours.reset();
  save(file_, next, layout_);
  entries_ = next;
  try {
    knobs.write(setting);
  } catch (const Refusal& refusal) {
    if (refusal.why != Refusal::Why::kOther) save(file_, entries_ = before, layout_);  // then nothing has changed
    throw;
  }
  // Only a clock that is seen to follow its lock can later show that the lock is gone.
  if (!is_lock(setting.knob) || knobs.evidence_of(setting) == LockEvidence::kHolds) entry->ours = setting.value;
  last_set_[setting.knob] = setting;
  save(file_, entries_ = next, layout_);
}

template <typename Wanted>
MigLayout DeviceJournal::write_layout(const Wanted& wanted, bool changes_mode, MigGpu& gpu) {
  const std::vector<Entry> before = entries_;
  for (const Setting& setting : changes_mode ? gpu.settings_at_risk() : std::vector<Setting>{}) {
    auto entry = std::ranges::find(entries_, setting.knob, [](const Entry& one) { return one.earlier.knob; });
    if (entry == entries_.end()) entry = entries_.insert(entry, {setting});
    entry->ours.reset();
  }
  save();
  MigLayout made = gpu.write(wanted);
  entries_ = before;
  return made;
}

MigLayout DeviceJournal::change(const MigRequest& request, MigGpu& gpu) {
  const MigLayout present = gpu.read();
  if (layout_ && layout_->ours && !present.is_like(*layout_->ours)) {
    throw Error(
        fmt::format("somebody else has set the MIG layout of {} to {}", printable(gpu.device()), present.text()),
        "ask who did, before you change it again");
  }
  gpu.check(request);
  layout_ = LayoutEntry{gpu.device(), layout_ ? layout_->earlier : present};
  MigLayout made = write_layout(request, present.is_on == request.instances.empty(), gpu);
  layout_->ours = made;
  save();
  return made;
}

std::string DeviceJournal::put_layout_back(LayoutEntry& entry, Knobs& knobs) {
  const std::string subject = printable(entry.device) + ": MIG layout";
  MigGpu gpu(knobs, entry.device, uuid_);
  MigLayout present = gpu.read();
  if (!present.is_like(entry.earlier)) {
    if (entry.ours && !present.is_like(*entry.ours))
      return fmt::format("{} stays at {}, since somebody else has set that meanwhile", subject, present.text());
    gpu.require_unused();
    entry.ours.reset();  // or a half-restored layout would pass for somebody else's
    present = write_layout(entry.earlier, present.is_on != entry.earlier.is_on, gpu);
  }
  const std::vector<std::string> before = entry.earlier.uuids();
  const std::vector<std::string> now = present.uuids();
  const bool has_same_uuids = std::is_permutation(before.begin(), before.end(), now.begin(), now.end());
  return fmt::format(
      "{} is back at {}{}", subject, entry.earlier.text(),
      has_same_uuids ? "" : "; instances were made anew and have other UUIDs, which truewatt sensors lists");
}

void DeviceJournal::undo(Knobs& knobs, const Say& say) {
  std::optional<std::string> failure;
  for (std::size_t i = entries_.size(); i-- > 0;) {
    try {
      say(put_back(entries_[i].earlier, entries_[i].ours, knobs));
      entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(i));
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  save();
  try {
    if (layout_) {
      say(put_layout_back(*layout_, knobs));
      layout_.reset();
      save();
    }
  } catch (const GpuInUse& busy) {
    throw GpuInUse(std::string("the MIG layout is not put back yet: ") + busy.what(),
                   "end that process, and if the layout does not come back then, run truewatt restore");
  } catch (const Error& error) {
    throw Error(std::string("the MIG layout is not put back: ") + error.what(),
                error.remedy() + "; then run truewatt restore, as the same user");
  }
  if (failure)
    throw Error("a setting is not put back: " + *failure,
                "run truewatt restore once the device answers, as the same user");
}

void DeviceJournal::keep() {
  for (const auto& entry : last_set_) {
    const Setting& lock = entry.second;
    if (!is_lock(lock.knob)) continue;
    std::vector<Entry> kept = load(kept_locks_file(), lock.uuid);
    std::erase_if(kept, [&](const Entry& old) { return old.earlier.knob == lock.knob; });
    kept.push_back({lock});
    save(kept_locks_file(), kept, std::nullopt);
  }
  entries_.clear();
  layout_.reset();
  save();
}

void DeviceJournal::forget_what_was_set() {
  for (Entry& entry : entries_) entry.ours.reset();
  if (layout_) layout_->ours.reset();
  save();
  save(kept_locks_file(), {}, std::nullopt);
}

Restored restore_abandoned(const Say& say) {
  Restored restored;
  std::exception_ptr failure;
  Knobs knobs;
  for (const std::filesystem::path& file : entries_of(journal_folder())) {
    try {
      const nlohmann::json found =
          file.extension() == ".json" || file.extension() == kKeptLocks ? read_journal(file) : nullptr;
      if (found.is_null()) continue;
      if (json_string(found, "/boot") != boot_id()) {
        if (std::error_code ignored; json_string(found, "/host") == host_name()) std::filesystem::remove(file, ignored);
      } else if (file.extension() == kKeptLocks) {
        continue;
      } else if (auto journal = DeviceJournal::claim(json_string(found, "/uuid"))) {
        journal->undo(knobs, say);
        ++restored.devices;
      } else {
        ++restored.in_use;
      }
    } catch (const GpuInUse&) {
      failure = std::current_exception();
    } catch (const Error&) {
      if (!failure && is_present(file)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return restored;
}

}  // namespace truewatt

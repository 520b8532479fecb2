#include "control/journal.hpp"
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <cstring>
#include "core/json_text.hpp"
#include "core/text.hpp"

namespace truewatt {
namespace {

constexpr const char* kJournalSchema = "truewatt.journal/1";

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

/// A journal makes its reader write to devices, so only one's own is believed.
nlohmann::json read_journal(const std::filesystem::path& file) {
  struct stat about {};
  if (::lstat(file.c_str(), &about) != 0 || about.st_uid != ::geteuid()) return nullptr;
  nlohmann::json journal = parse_json(text_in(file));
  if (json_string(journal, "/schema") != kJournalSchema)
    throw Error(printable(file.string()) + " is damaged, or from a later truewatt",
                "check the device's settings by hand, and delete the file");
  return journal;
}

}  // namespace

std::optional<DeviceJournal> DeviceJournal::claim(const std::string& uuid) {
  Descriptor lock = open_lock(uuid);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return std::nullopt;
  DeviceJournal journal(std::move(lock), journal_folder() / (as_file_name(boot_id() + "-" + uuid) + ".json"));
  const nlohmann::json found = read_journal(journal.file_);
  for (const nlohmann::json& entry : json_at(found, "/settings")) {
    const auto* name = std::ranges::find(Names<Knob>::kAll, json_string(entry, "/knob"));
    const auto value = json_number(entry, "/value");
    if (name != Names<Knob>::kAll.end() && value)
      journal.earlier_.push_back({json_string(entry, "/device"), uuid, json_string(entry, "/file"),
                                  static_cast<Knob>(name - Names<Knob>::kAll.begin()), *value});
  }
  return journal;
}

void DeviceJournal::save() const {
  std::error_code ignored;
  if (earlier_.empty()) {
    std::filesystem::remove(file_, ignored);
    return;
  }
  nlohmann::json journal{{"schema", kJournalSchema},
                         {"boot", boot_id()},
                         {"host", fact(host_facts(), "hostname")},
                         {"uuid", earlier_.front().uuid}};
  for (const Setting& one : earlier_)
    journal["settings"].push_back(
        {{"device", one.device}, {"file", one.file}, {"knob", name_of(one.knob)}, {"value", one.value}});
  const std::string text = journal.dump(1) + "\n";
  const std::string draft = file_.string() + ".new";
  std::filesystem::create_directories(file_.parent_path(), ignored);
  const Descriptor out(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0644));
  if (out.get() < 0 || ::write(out.get(), text.data(), text.size()) != std::ssize(text) || ::fsync(out.get()) != 0 ||
      ::rename(draft.c_str(), file_.c_str()) != 0)
    throw Error(fmt::format("cannot write the undo journal {}: {}", printable(file_.string()), std::strerror(errno)),
                "set TRUEWATT_STATE_DIR to a writable folder");
}

bool DeviceJournal::remember(const Setting& earlier) {
  if (std::ranges::count(earlier_, earlier.knob, &Setting::knob) > 0) return false;
  earlier_.push_back(earlier);
  try {
    save();
  } catch (const Error&) {
    earlier_.pop_back();
    throw;
  }
  return true;
}

void DeviceJournal::forget_last() {
  earlier_.pop_back();
  save();
}

void DeviceJournal::undo(Knobs& knobs, const Say& say) {
  std::optional<std::string> failure;
  for (std::size_t i = earlier_.size(); i-- > 0;) {
    const Setting one = earlier_[i];
    try {
      try {
        if (is_lock(one.knob) || knobs.read(one) != one.value) knobs.write(one);
      } catch (const Refusal& refusal) {
        if (refusal.why != Refusal::Why::kUnsupported) throw;  // then it was never set
      }
      say(fmt::format("{}: {} is {} {}", printable(one.device), name_of(one.knob),
                      is_lock(one.knob) ? "now" : "back at", one.value_text()) +
          (is_lock(one.knob) ? "; an earlier lock cannot be read, and is gone" : ""));
      earlier_.erase(earlier_.begin() + static_cast<std::ptrdiff_t>(i));
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  save();
  if (failure)
    throw Error("a setting is not put back: " + *failure,
                "run truewatt restore once the device answers, as the same user");
}

void DeviceJournal::discard() {
  earlier_.clear();
  save();
}

Restored restore_abandoned(const Say& say) {
  Restored restored;
  std::exception_ptr failure;
  Knobs knobs;
  for (const std::filesystem::path& file : entries_of(journal_folder())) {
    try {
      const nlohmann::json found = file.extension() == ".json" ? read_journal(file) : nullptr;
      if (found.is_null()) continue;
      if (json_string(found, "/boot") != boot_id()) {
        if (std::error_code ignored; json_string(found, "/host") == fact(host_facts(), "hostname"))
          std::filesystem::remove(file, ignored);
      } else if (auto journal = DeviceJournal::claim(json_string(found, "/uuid"))) {
        journal->undo(knobs, say);
        ++restored.devices;
      } else {
        ++restored.in_use;
      }
    } catch (const Error&) {
      if (!failure && is_present(file)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return restored;
}

}  // namespace truewatt

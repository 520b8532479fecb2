#include "store/scratch_file.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "store/sqlite.hpp"

namespace truewatt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRunning = "truewatt-running-";
constexpr std::string_view kUnsaved = "truewatt-unsaved-";
constexpr std::string_view kKept = "truewatt-kept-";

/// On a byte that SQLite does not lock. On NFS, flock would cover those that it does.
bool lock_first_byte(const Descriptor& file) {
  flock first{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
  return ::fcntl(file.get(), F_OFD_SETLK, &first) == 0;
}

/// Empty if that fails.
std::string rename_as(std::string_view state, const fs::path& running) {
  const fs::path path =
      running.parent_path() / (std::string(state) + running.filename().string().substr(kRunning.size()));
  remove_journal_of(running);
  return ::rename(running.c_str(), path.c_str()) == 0 ? path.string() : "";
}

/// Opening it also rolls back a commit that the kill cut short.
bool never_started(const fs::path& recording) try {
  const Database database(recording, Database::Use::kRead, "");
  return !Statement(database, "SELECT 1 FROM facts WHERE key = 'start_ns'").step();
} catch (const Error&) {
  return false;
}

/// Empty if its owner lives, or it holds nothing.
std::string adopt(const fs::path& running) {
  const Descriptor file(::open(running.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  if (!lock_first_byte(file)) return "";
  if (!never_started(running)) return rename_as(kUnsaved, running);
  remove_with_journal(running);
  return "";
}

}  // namespace

std::vector<std::string> scratch_folders() {
  // The last two often live in memory, where a long recording should not.
  std::vector<std::string> folders{"/var/tmp", "/tmp", "/dev/shm"};
  std::error_code ignored;
  if (const char* wanted = std::getenv("TMPDIR"); wanted != nullptr && *wanted != 0) {
    std::erase_if(folders, [&](const std::string& folder) { return fs::equivalent(folder, wanted, ignored); });
    folders.insert(folders.begin(), fs::absolute(wanted, ignored));
  }
  return folders;
}

ScratchFile::ScratchFile(const std::string& folder)
    : path_(fs::path(folder) /
            fmt::format("{}{:%Y%m%d-%H%M%S}-XXXXXX.twr", kRunning, fmt::localtime(std::time(nullptr)))),
      lock_(::mkostemps(path_.data(), 4, O_CLOEXEC)) {
  if (lock_.get() < 0)
    throw Error(fmt::format("cannot create a file in {}: {}", printable(folder), std::strerror(errno)),
                "set TMPDIR to a writable folder");
  lock_first_byte(lock_);
}

ScratchFile::~ScratchFile() {
  if (!path_.empty()) remove_with_journal(path_);
}

std::string ScratchFile::preserve(Keep how_long) {
  return rename_as(how_long == Keep::kForGood ? kKept : kUnsaved, std::exchange(path_, ""));
}

std::vector<KilledRun> collect_killed_runs() {
  std::multimap<std::pair<time_t, long>, KilledRun, std::greater<>> by_age;
  for (const std::string& folder : scratch_folders()) {
    std::vector<fs::path> ours;
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone), end; !gone && entry != end; entry.increment(gone)) {
      const std::string name = entry->path().filename();
      if ((name.starts_with(kRunning) || name.starts_with(kUnsaved)) && name.ends_with(".twr")) ours.push_back(*entry);
    }
    for (const fs::path& path : ours) {
      // An empty file may be about to get its lock.
      struct stat about {};
      if (::lstat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode) || about.st_uid != ::geteuid() ||
          about.st_size == 0)
        continue;
      const bool is_new = path.filename().string().starts_with(kRunning);
      if (std::string kept = is_new ? adopt(path) : path.string(); !kept.empty())
        by_age.insert({{about.st_mtim.tv_sec, about.st_mtim.tv_nsec}, {std::move(kept), is_new}});
    }
  }
  std::vector<KilledRun> runs;
  for (auto& [age, run] : by_age)
    runs.size() < kKilledRunsKept ? runs.push_back(std::move(run)) : remove_with_journal(run.path);
  return runs;
}

}  // namespace truewatt

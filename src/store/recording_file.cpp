#include "store/recording_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "core/base/text.hpp"
#include "platform/draft_file.hpp"

namespace truewatt {
namespace {

namespace fs = std::filesystem;

Database in_memory() { return {"", Database::Use::kWrite, "the readings in memory"}; }

Descriptor handle_on(const fs::path& file) { return Descriptor(::open(file.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)); }

[[noreturn]] void cannot_create(const std::string& name) {
  throw Error(fmt::format("cannot create {}: {}", name, std::strerror(errno)), "check the folder and its permissions");
}

void create_empty(const fs::path& file, const std::string& name) {
  if (Descriptor(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)).get() < 0) cannot_create(name);
}

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool succeeds(const auto& attempt) try {
  attempt();
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

RecordingFile::RecordingFile(const std::string& path, bool replace)
    : name_(printable(path)), shared_(std::make_shared<SharedDatabase>(in_memory())) {
  if (path.empty()) {
    std::ranges::any_of(scratch_folders(),
                        [&](auto& folder) { return succeeds([&] { move_to_scratch(folder, Content::kNone); }); });
    return;
  }
  std::error_code ignored;
  path_ = fs::absolute(path, ignored);  // the measured program may change its folder
  if (!is_taken(path_)) {
    move_to_path(Content::kNone);
    return;
  }
  if (!fs::is_regular_file(path_, ignored) && !fs::is_symlink(path_, ignored))
    throw Error(name_ + " is not a regular file", "give -o the name of a file");
  if (!replace) throw Error(name_ + " already exists", "choose another name, or replace it with --force");
  if (::access(path_.parent_path().c_str(), W_OK) != 0) cannot_create(name_);
  replaceable_ = handle_on(path_);
}

RecordingFile::~RecordingFile() {
  if (!is_kept_ && place_ == Place::kPath && path_is_ours()) remove_with_journal(path_);
}

bool RecordingFile::path_is_ours() const {
  struct stat ours {};
  struct stat there {};
  return ::fstat(replaceable_.get(), &ours) == 0 && ::lstat(path_.c_str(), &there) == 0 &&
         ours.st_dev == there.st_dev && ours.st_ino == there.st_ino;
}

bool RecordingFile::is_intact() const {
  const Database& database = shared_->database;
  bool is_whole = place_ == Place::kMemory;
  succeeds([&] {
    const Transaction reading(database);
    is_whole = is_whole || database.check_pages() == PageState::kWhole;
  });
  return is_whole;
}

Database RecordingFile::fill(const std::string& file, const std::string& name, Content content) const {
  try {
    Database database(file, Database::Use::kWrite, name);
    if (content == Content::kCopy) shared_->database.copy_to(database);
    return database;
  } catch (const Error&) {
    remove_with_journal(file);
    throw;
  }
}

void RecordingFile::move_to_path(Content content) {
  const bool replaces = path_is_ours();
  const fs::path file = replaces ? draft_name_beside(path_) : path_;
  create_empty(file, name_);
  Database filled = fill(file, name_, content);
  if (replaces) {
    remove_journal_of(path_);
    if (::rename(file.c_str(), path_.c_str()) != 0) {
      const int why = errno;
      remove_with_journal(file);
      errno = why;
      cannot_create(name_);
    }
    filled = Database(path_, Database::Use::kWrite, name_);
  }
  // So that it outlasts a power cut. For scratch files that would add a third to the cost of sampling.
  filled.execute("PRAGMA synchronous = NORMAL");
  shared_->database = std::move(filled);
  replaceable_ = handle_on(path_);
  scratch_.reset();
  place_ = Place::kPath;
}

void RecordingFile::move_to_scratch(const std::string& folder, Content content) {
  auto scratch = std::make_unique<ScratchFile>(folder);
  shared_->database = fill(scratch->path(), printable(scratch->path()), content);
  scratch_ = std::move(scratch);
  place_ = Place::kScratch;
}

bool RecordingFile::move_after(const Error& failure, std::size_t earlier_tries) {
  if (place_ == Place::kMemory) throw failure;
  const Content content = is_intact() ? Content::kCopy : Content::kNone;
  const fs::path file = place_ == Place::kPath || !scratch_ ? path_ : fs::path(scratch_->path());
  const bool was_removed = place_ == Place::kPath ? !path_is_ours() : !is_taken(file);
  if (trouble_.empty())
    trouble_ = was_removed ? printable(file.string()) + " was removed during the run" : failure.what();
  if (place_ == Place::kPath) {
    // What is there now may be somebody's own file.
    if (content == Content::kNone || was_removed) replaceable_ = Descriptor();
    may_return_ = was_removed;
    if (!path_is_ours()) remove_journal_of(path_);
  }

  if (earlier_tries == 0 && !path_.empty() && succeeds([&] { move_to_path(content); }))
    return content == Content::kCopy;
  const std::vector<std::string> folders = scratch_folders();
  for (std::size_t i = std::max<std::size_t>(earlier_tries, 1) - 1; i < folders.size(); ++i) {
    if (succeeds([&] { move_to_scratch(folders[i], content); })) return content == Content::kCopy;
  }
  Database memory = in_memory();
  if (content == Content::kCopy) shared_->database.copy_to(memory);
  shared_->database = std::move(memory);
  place_ = Place::kMemory;
  return content == Content::kCopy;
}

void RecordingFile::return_if_possible() {
  if (path_.empty() || place_ == Place::kPath || !is_kept_ || !may_return_) return;
  // A folder that the command has removed stays removed while it runs: its own mkdir would fail.
  if (!is_taken(path_.parent_path()) || (is_taken(path_) && !path_is_ours())) return;
  may_return_ = succeeds([&] { move_to_path(Content::kCopy); });
}

void RecordingFile::finish() {
  if (path_.empty()) return;
  try {
    if (place_ != Place::kPath || !path_is_ours()) {
      std::error_code ignored;
      fs::create_directories(path_.parent_path(), ignored);
      move_to_path(Content::kCopy);
    }
    remove_journal_of(path_);
    const Descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (::fdatasync(file.get()) != 0 && errno != EINVAL)
      throw Error(fmt::format("cannot write {}: {}", name_, std::strerror(errno)), "");
  } catch (const Error& failure) {
    if (path_is_ours()) remove_journal_of(path_);
    for (const std::string& folder : scratch_folders()) {
      if (place_ != Place::kScratch || !scratch_ || !is_taken(scratch_->path()))
        succeeds([&] { move_to_scratch(folder, Content::kCopy); });
    }
    const std::string kept = preserve_scratch(ScratchFile::Keep::kForGood);
    misplacement_.emplace(failure.what() + (kept.empty() ? "; no other folder would take the recording either"
                                                         : "; the recording is in " + printable(kept)),
                          kept.empty() ? "make room for it, or record elsewhere" : "move it to where you want it");
  }
}

std::string RecordingFile::preserve_scratch(ScratchFile::Keep how_long) {
  return place_ == Place::kScratch && scratch_ ? std::exchange(scratch_, nullptr)->preserve(how_long) : "";
}

}  // namespace truewatt

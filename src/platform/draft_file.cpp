#include "platform/draft_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <random>
#include <system_error>

namespace truewatt {
namespace {

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

}  // namespace

std::filesystem::path draft_name_beside(const std::filesystem::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".truewatt-draft-{:08x}{:08x}", random(), random());
}

DraftFile::DraftFile(std::filesystem::path target) : target_(std::move(target)) {
  const std::filesystem::path folder = std::filesystem::absolute(target_).parent_path();
  file_ = Descriptor(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (file_.get() < 0) {  // network file systems have no nameless files
    name_ = draft_name_beside(target_);
    file_ = Descriptor(::open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  }
  require(file_.get() >= 0);
  out_.open(path_of(file_), std::ios::binary);
  if (struct stat earlier{}; ::stat(target_.c_str(), &earlier) == 0) {
    // Only root may give a file away, but a member may keep its group.
    std::ignore = ::fchown(file_.get(), ::geteuid() == 0 ? earlier.st_uid : ::geteuid(), earlier.st_gid);
    ::fchmod(file_.get(), earlier.st_mode & ACCESSPERMS);
  }
}

DraftFile::~DraftFile() {
  if (!name_.empty()) ::unlink(name_.c_str());
}

std::string DraftFile::close() {
  if (out_.is_open()) out_.close();
  require(static_cast<bool>(out_));
  return path_of(file_);
}

void DraftFile::give_name() {
  close();
  require(::fdatasync(file_.get()) == 0 || errno == EINVAL);
  if (!name_.empty()) return;
  name_ = draft_name_beside(target_);
  require(::linkat(AT_FDCWD, path_of(file_).c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) == 0);
}

void DraftFile::replace_target() {
  give_name();
  if (::rename(name_.c_str(), target_.c_str()) == 0) return name_.clear();
  require(errno == EBUSY);  // a single file that is mounted into a container can only be written in place
  std::filesystem::copy_file(name_, target_, std::filesystem::copy_options::overwrite_existing);
}

std::filesystem::path DraftFile::take_free_name() {
  const std::filesystem::path wanted = target_;
  for (int number = 2; std::filesystem::exists(std::filesystem::symlink_status(target_)); ++number)
    target_.replace_filename(fmt::format("{}-{}{}", wanted.stem().string(), number, wanted.extension().string()));
  replace_target();
  return target_;
}

DraftFolder::DraftFolder(const std::filesystem::path& target) : path_(draft_name_beside(target)) {
  std::filesystem::create_directories(path_);
}

DraftFolder::~DraftFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace truewatt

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
  std::filesystem::path folder = std::filesystem::absolute(target_).parent_path();
  is_elsewhere_ = ::access(folder.c_str(), W_OK) != 0 && ::access(target_.c_str(), W_OK) == 0;
  if (is_elsewhere_) folder = std::filesystem::temp_directory_path();
  file_ = Descriptor(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (file_.get() < 0) {  // network file systems have no nameless files
    name_ = draft_name_beside(folder / target_.filename());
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
  if (!is_elsewhere_) {
    give_name();
    if (::rename(name_.c_str(), target_.c_str()) == 0) return name_.clear();
    require(errno == EBUSY || errno == EPERM);  // mounted into a container, or another user's in a sticky folder
  }
  std::ifstream content(close(), std::ios::binary);
  std::ofstream in_place(target_, std::ios::binary);
  if (content.peek() != EOF) in_place << content.rdbuf();
  require(static_cast<bool>(in_place.flush()));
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

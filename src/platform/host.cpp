#include "platform/host.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>

#include <malloc.h>
#include <sys/stat.h>
#include "core/base/text.hpp"

namespace truewatt {
namespace {

utsname system_names() {
  utsname system{};
  ::uname(&system);
  return system;
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::filesystem::path host_path(const std::filesystem::path& relative) {
  const std::string root = environment("TRUEWATT_SYSROOT").value_or("");
  return std::filesystem::path(root.empty() ? "/" : root) / relative;
}

std::optional<std::string> read_small_file(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 8192> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled by read
  const ssize_t size = file.get() < 0 ? -1 : ::read(file.get(), buffer.data(), buffer.size());
  if (size < 0) return std::nullopt;
  return std::string(trim({buffer.data(), static_cast<std::size_t>(size)}));
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone), end; !gone && entry != end; entry.increment(gone))
    entries.push_back(entry->path());
  std::ranges::sort(entries, [](const auto& a, const auto& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return entries;
}

std::string host_name() { return system_names().nodename; }
std::string kernel_release() { return system_names().release; }

std::string cpu_model() {
  for (const std::string& line : split(text_in(host_path("proc/cpuinfo")), '\n')) {
    if (line.starts_with("model name")) return split(line, ':').back();
  }
  return "";
}

void keep_freed_memory() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
}

void return_freed_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

HostInfo this_host() {
  Labels labels{{"truewatt", TRUEWATT_VERSION},
                {"cpus", std::to_string(::sysconf(_SC_NPROCESSORS_ONLN))},
                {"kernel", kernel_release()},
                {"machine", system_names().machine},
                {"cpu", cpu_model()}};
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return {.name = host_name(), .labels = std::move(labels)};
}

std::optional<std::string_view> PolledFile::read(std::span<char> buffer) {
  // Outside sysfs, as in a tree that a daemon mirrors into a container, the file may be replaced at any time.
  struct stat about {};
  if (file_.get() < 0 || (!in_sysfs_ && (::fstat(file_.get(), &about) != 0 || about.st_nlink == 0))) {
    file_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (file_.get() < 0) return std::nullopt;
    struct statfs system {};
    in_sysfs_ = ::fstatfs(file_.get(), &system) == 0 && system.f_type == SYSFS_MAGIC;
  }
  const ssize_t size = ::pread(file_.get(), buffer.data(), buffer.size(), 0);
  if (size >= 0) return std::string_view(buffer.data(), static_cast<std::size_t>(size));
  if (errno == ENODEV) file_ = Descriptor();  // its driver was reloaded, and the name now stands for a new file
  return std::nullopt;
}

std::optional<std::int64_t> PolledFile::number() {
  std::array<char, 32> buffer{};
  const auto content = read(buffer);
  if (!content) return std::nullopt;
  const std::string_view text = trim(*content);
  std::int64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{}) return value;
  errno = ENODATA;
  return std::nullopt;
}

std::string text_in(const std::filesystem::path& path) { return read_small_file(path).value_or(""); }

bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

SharedLibrary::SharedLibrary(const char* name) : handle_(::dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) failure_ = ::dlerror();
}

void* SharedLibrary::find(const char* name) const { return handle_ == nullptr ? nullptr : ::dlsym(handle_, name); }

}  // namespace truewatt

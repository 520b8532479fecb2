#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/data/host_info.hpp"
#include "platform/descriptor.hpp"

namespace truewatt {

/// A path of the measured host, such as "sys/class/powercap", under TRUEWATT_SYSROOT.
std::filesystem::path host_path(const std::filesystem::path& relative);
/// The trimmed content of a small file, or nothing if it cannot be read.
std::optional<std::string> read_small_file(const std::filesystem::path& path);
/// The same, but empty if it cannot be read.
std::string text_in(const std::filesystem::path& path);
bool is_present(const std::filesystem::path& path);
/// What a folder holds, with "card2" before "card10". Empty if it cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);
std::optional<std::string> environment(const char* name);
/// What identifies the machine and this program. Nothing else of the environment is kept.
HostInfo this_host();
std::string host_name();
std::string kernel_release();
std::string cpu_model();

/// Each device's fit takes and frees the same megabytes, and getting them afresh from the kernel costs a quarter of the
/// time. This changes the whole process, so it is for the program and not for the libraries.
void keep_freed_memory();
/// What the threads of a recording have freed is of no use to those of its analysis.
void return_freed_memory();

/// A file that is read again and again without opening it each time. Both reads set errno when they give nothing.
class PolledFile {
 public:
  explicit PolledFile(std::filesystem::path path) : path_(std::move(path)) {}
  std::optional<std::string_view> read(std::span<char> buffer);
  std::optional<std::int64_t> number();

 private:
  std::filesystem::path path_;
  Descriptor file_;
  bool in_sysfs_ = false;
};

/// A library opened at run time.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);
  /// Empty if it loaded.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  /// Leaves `function` null, and returns false, if the library lacks it.
  template <typename Function>
  bool bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(find(name));
    return function != nullptr;
  }

 private:
  [[nodiscard]] void* find(const char* name) const;
  void* handle_;  // never closed: drivers start threads that outlive their shutdown
  std::string failure_;
};

}  // namespace truewatt

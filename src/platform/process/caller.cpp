#include "platform/process/caller.hpp"
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <unistd.h>
#include <algorithm>
#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {

std::optional<Caller> Caller::behind_sudo() {
  const auto id_in = [](const char* name) {
    return static_cast<uid_t>(std::clamp(parse_number(environment(name).value_or("")).value_or(0), 0.0, 4e9));
  };
  Caller caller;
  caller.user_ = id_in("SUDO_UID");
  if (::geteuid() != 0 || caller.user_ == 0) return std::nullopt;
  const passwd* entry = ::getpwuid(caller.user_);
  caller.group_ = environment("SUDO_GID") ? id_in("SUDO_GID") : entry != nullptr ? entry->pw_gid : caller.user_;
  if (entry != nullptr) {
    caller.home_ = entry->pw_dir;
    caller.variables_ = {"HOME=" + caller.home_, std::string("USER=") + entry->pw_name,
                         std::string("LOGNAME=") + entry->pw_name};
    int count = 4096;
    caller.groups_.resize(count);
    caller.groups_.resize(std::max(::getgrouplist(entry->pw_name, caller.group_, caller.groups_.data(), &count), 0));
  }
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (entry == nullptr || !(text.starts_with("HOME=") || text.starts_with("USER=") || text.starts_with("LOGNAME=")))
      caller.variables_.emplace_back(text);
  }
  caller.pointers_.resize(caller.variables_.size() + 1);
  return caller;
}

void Caller::with_their_file_rights(const std::function<void()>& work) const {
  struct Earlier {
    ~Earlier() {
      ::setfsuid(user);
      ::setfsgid(group);
    }
    int group;
    int user;
  };
  const Earlier earlier{::setfsgid(group_), ::setfsuid(user_)};
  work();
}

void Caller::execute(char* const* argv) const {
  std::ranges::transform(variables_, pointers_.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  if (::setgroups(groups_.size(), groups_.data()) == 0 && ::setgid(group_) == 0 && ::setuid(user_) == 0)
    ::execvpe(argv[0], argv, pointers_.data());
}

}  // namespace truewatt

#include "platform/process/process_details.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

/// Fields of /proc that count the scheduler's ticks, added up. Nothing if one is missing.
std::optional<double> seconds_in_fields(const std::vector<std::string>& fields, std::initializer_list<std::size_t> at) {
  double ticks = 0;
  for (const std::size_t i : at) {
    if (i >= fields.size()) return std::nullopt;
    ticks += parse_number(fields[i]).value_or(0);
  }
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

std::string look_up_user(uid_t user) {
  // A container's own accounts are not the host's.
  const passwd* entry = environment("TRUEWATT_SYSROOT") ? nullptr : ::getpwuid(user);
  if (entry != nullptr) return entry->pw_name;
  std::ifstream accounts(host_path("etc/passwd"));
  for (std::string line; std::getline(accounts, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() > 2 && fields[2] == std::to_string(user)) return fields[0];
  }
  return std::to_string(user);
}

/// A look-up may go over the network, so each is made once.
const std::string& name_of_user(uid_t user) {
  thread_local std::map<uid_t, std::string> names;
  if (!names.contains(user)) names[user] = look_up_user(user);
  return names[user];
}

}  // namespace

ProcessDetails details_of_process(int process) {
  constexpr std::size_t kMostArguments = 64;
  const std::filesystem::path folder = host_path("proc") / std::to_string(process);
  ProcessDetails details;
  for (const std::string& line : split(text_in(folder / "status"), '\n')) {
    const std::vector<std::string> words = words_of(line);
    const auto number = words.size() > 1 ? parse_number(words[1]) : std::nullopt;
    if (number && words[0] == "Uid:") details.user = name_of_user(static_cast<uid_t>(std::clamp(*number, 0.0, 4e9)));
    if (number && words[0] == "VmRSS:") details.resident_mib = *number / 1024;
  }
  std::vector<std::string> arguments;
  std::ifstream file(folder / "cmdline");
  for (std::string argument; arguments.size() < kMostArguments && std::getline(file, argument, '\0');)
    arguments.push_back(argument);
  details.command = trim(join(mask_secrets(arguments), " "));
  const std::string stat = text_in(folder / "stat");
  details.cpu_s = seconds_in_fields(words_of(stat.substr(stat.rfind(')') + 1)), {11, 12});
  return details;
}

double machine_cpu_seconds() {
  std::string line;
  std::ifstream file("/proc/stat");
  std::getline(file, line);
  return seconds_in_fields(words_of(line), {1, 2, 3}).value_or(0);
}

}  // namespace truewatt

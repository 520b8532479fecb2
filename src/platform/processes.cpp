#include "platform/processes.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

std::set<pid_t> all_processes() {
  std::set<pid_t> found;
  for (const std::filesystem::path& folder : entries_of("/proc")) {
    if (const auto number = parse_number(folder.filename().string())) found.insert(static_cast<pid_t>(*number));
  }
  return found;
}

/// Counted from the field after the name, which may hold spaces.
std::optional<double> stat_field(pid_t process, std::size_t field) {
  const std::string stat = text_in(fmt::format("/proc/{}/stat", process));
  const auto fields = words_of(stat.substr(stat.rfind(')') + 1));
  return field < fields.size() ? parse_number(fields[field]) : std::nullopt;
}

std::optional<pid_t> parent_of(pid_t process) {
  const auto parent = stat_field(process, 1);
  return parent ? std::optional(static_cast<pid_t>(*parent)) : std::nullopt;
}

std::set<std::string> sockets_listening_on(int port) {
  constexpr std::size_t kAddress = 1, kState = 3, kInode = 9;
  std::set<std::string> sockets;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream lines(table);
    for (std::string line; std::getline(lines, line);) {
      const std::vector<std::string> fields = words_of(line);
      if (fields.size() > kInode && fields[kState] == "0A" && fields[kAddress].ends_with(fmt::format(":{:04X}", port)))
        sockets.insert("socket:[" + fields[kInode] + "]");
    }
  }
  return sockets;
}

}  // namespace

std::vector<pid_t> process_tree(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t process : all_processes()) {
    if (const auto parent = parent_of(process)) children.emplace(*parent, process);
  }
  std::vector<pid_t> tree{root};
  for (std::size_t i = 0; i < tree.size(); ++i) {
    const auto [first, last] = children.equal_range(tree[i]);
    for (auto child = first; child != last; ++child) tree.push_back(child->second);
  }
  return tree;
}

std::string program_of(pid_t process) { return text_in(fmt::format("/proc/{}/comm", process)); }

bool is_running(pid_t process) {
  const std::string status = text_in("/proc/" + std::to_string(process) + "/status");
  // A process whose first thread has ended shows as a zombie too.
  return !status.empty() && !(contains(status, "\nState:\tZ") && contains(status, "\nThreads:\t1\n"));
}

std::optional<double> start_of(pid_t process) {
  constexpr std::size_t kStartTime = 19;
  const auto ticks = stat_field(process, kStartTime);
  return ticks ? std::optional(*ticks / static_cast<double>(::sysconf(_SC_CLK_TCK))) : std::nullopt;
}

std::vector<int> open_descriptors() {
  std::vector<int> numbers;
  for (const std::filesystem::path& entry : entries_of("/proc/self/fd")) {
    const auto number = static_cast<int>(parse_number(entry.filename().string()).value_or(-1));
    if (::fcntl(number, F_GETFD) >= 0) numbers.push_back(number);  // the listing's own is closed by now
  }
  return numbers;
}

std::vector<pid_t> own_children() {
  std::vector<pid_t> children;
  for (const std::filesystem::path& thread : entries_of("/proc/self/task")) {
    std::ifstream list(thread / "children");
    for (pid_t child = 0; list >> child;) children.push_back(child);
  }
  if (is_present("/proc/thread-self/children")) return children;
  // Small kernels keep no such lists.
  for (const pid_t process : all_processes()) {
    if (parent_of(process) == ::getpid()) children.push_back(process);
  }
  return children;
}

std::vector<pid_t> drm_clients_of(const std::string& pci_address) {
  std::vector<pid_t> clients;
  for (const std::filesystem::path& process : entries_of(host_path("proc"))) {
    const auto number = parse_number(process.filename().string());
    const auto is_on_gpu = [&](const std::filesystem::path& descriptor) {
      std::error_code gone;
      if (!contains(std::filesystem::read_symlink(descriptor, gone).string(), "/dri/")) return false;
      const std::vector<std::string> words = words_of(text_in(process / "fdinfo" / descriptor.filename()));
      const std::array<std::string, 2> wanted{"drm-pdev:", pci_address};
      return std::search(words.begin(), words.end(), wanted.begin(), wanted.end()) != words.end();
    };
    if (number && std::ranges::any_of(entries_of(process / "fd"), is_on_gpu))
      clients.push_back(static_cast<pid_t>(*number));
  }
  return clients;
}

bool is_this_machine(const std::string& host) {
  addrinfo* found = nullptr;
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  if (::getaddrinfo(host.c_str(), "0", &hints, &found) != 0) return false;
  bool is_ours = false;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    const Descriptor probe(::socket(one->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    is_ours = is_ours || ::bind(probe.get(), one->ai_addr, one->ai_addrlen) == 0;
  }
  ::freeaddrinfo(found);
  return is_ours;
}

std::optional<pid_t> listener_on(int port) {
  const std::set<std::string> sockets = sockets_listening_on(port);
  for (const pid_t process : all_processes()) {
    for (const std::filesystem::path& descriptor : entries_of(fmt::format("/proc/{}/fd", process))) {
      if (std::error_code gone; sockets.contains(std::filesystem::read_symlink(descriptor, gone))) return process;
    }
  }
  return std::nullopt;
}

std::vector<pid_t> ancestry_of(pid_t process) {
  std::vector<pid_t> line;
  for (auto parent = parent_of(process); parent && line.size() < 1000; parent = parent_of(process))
    line.push_back(std::exchange(process, *parent));
  return line;
}

}  // namespace truewatt

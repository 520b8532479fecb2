#include "sensors/remote/daemon_link.hpp"
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <array>

namespace truewatt {

std::string daemon_socket_path() { return environment("TRUEWATT_SOCKET").value_or(host_path("run/truewatt/socket")); }

std::optional<DaemonLink> DaemonLink::open() {
  sockaddr_un address{AF_UNIX};
  daemon_socket_path().copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  constexpr timeval kPatience{2, 0};
  for (const int way : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket.get(), SOL_SOCKET, way, &kPatience, sizeof kPatience);
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      (peer.uid != 0 && peer.uid != ::geteuid()))
    return std::nullopt;
  return DaemonLink(std::move(socket));
}

std::string DaemonLink::ask(const std::string& request) {
  const std::string line = request + "\n";
  std::string answer;
  for (bool is_open = ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL) > 0; is_open;) {
    std::array<char, 4096> buffer{};
    const ssize_t size = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    is_open = size > 0;
    if (is_open) answer.append(buffer.data(), static_cast<std::size_t>(size));
    if (answer.ends_with('\n')) return answer.substr(0, answer.size() - 1);
  }
  socket_ = Descriptor();  // a late answer must not be taken for that of the next request
  return "";
}

}  // namespace truewatt

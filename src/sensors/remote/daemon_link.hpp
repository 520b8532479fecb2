#pragma once

#include <optional>
#include <string>

namespace truewatt {

/// TRUEWATT_SOCKET, or the host's /run/truewatt/socket.
std::string daemon_socket_path();

/// A connection to truewatt serve. Each request and each answer is one line.
class DaemonLink {
 public:
  /// Nothing unless a daemon of root's or of this user's listens.
  static std::optional<DaemonLink> open();
  /// Empty if it does not answer.
  std::string ask(const std::string& request);

 private:
  explicit DaemonLink(Descriptor socket) : socket_(std::move(socket)) {}
  Descriptor socket_;
};

}  // namespace truewatt

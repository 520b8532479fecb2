#include "serve/listener.hpp"
#include <fmt/format.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/clock.hpp"

namespace truewatt {

Descriptor listen_on(const std::string& host_and_port, std::string& bound) {
  const std::size_t colon = host_and_port.rfind(':');
  std::string host = colon == std::string::npos ? "" : host_and_port.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string port = host_and_port.substr(colon + 1);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (parse_number(port).value_or(1e9) > 65535 ||
      ::getaddrinfo(host.empty() ? "127.0.0.1" : host.c_str(), port.c_str(), &hints, &found) != 0)
    throw UsageError("--listen " + quote(host_and_port) + " is no address", "write HOST:PORT, such as 127.0.0.1:9743");
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    throw Error(fmt::format("cannot listen on {}: {}", quote(host_and_port), std::strerror(errno)),
                "give --listen another address");
  std::array<char, NI_MAXSERV> service{};
  ::getsockname(socket.get(), found->ai_addr, &found->ai_addrlen);
  ::getnameinfo(found->ai_addr, found->ai_addrlen, nullptr, 0, service.data(), service.size(), NI_NUMERICSERV);
  bound = fmt::format("{}:{}", host.empty() ? "127.0.0.1" : host_and_port.substr(0, colon), service.data());
  return socket;
}

Descriptor listen_at(const std::string& path) {
  sockaddr_un address{AF_UNIX};
  const auto* any = reinterpret_cast<const sockaddr*>(&address);
  const auto fail = [&](const char* why) {
    throw Error(fmt::format("cannot listen at {}: {}", quote(path), why), "give another --socket, or --no-socket");
  };
  if (path.copy(address.sun_path, sizeof address.sun_path - 1) < path.size()) fail("the path is too long");
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  const Descriptor probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::connect(probe.get(), any, sizeof address) == 0) fail("another daemon is there");
  if (errno == ECONNREFUSED && std::filesystem::is_socket(path, ignored)) ::unlink(path.c_str());
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::bind(socket.get(), any, sizeof address) != 0 || ::chmod(path.c_str(), 0666) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0)
    fail(std::strerror(errno));
  return socket;
}

void Listener::admit(Endpoint& endpoint) {
  constexpr long kMostPerKind = 400;  // both kinds together stay within the usual 1,024 descriptors
  constexpr int kPerTurn = 64;
  const bool is_timed = endpoint.timeout_s > 0;
  const auto is_alike = [&](const Client& one) { return (one.deadline_ns != 0) == is_timed; };
  for (int i = 0; i < kPerTurn; ++i) {
    Descriptor socket(::accept4(endpoint.socket.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (socket.get() < 0) return;
    if (std::ranges::count_if(clients_, is_alike) >= kMostPerKind) {
      if (!is_timed) continue;
      clients_.erase(std::ranges::find_if(clients_, is_alike));
    }
    if (auto connection = endpoint.greet(socket.get()))
      clients_.push_back(
          {std::move(socket), std::move(connection), is_timed ? now_ns() + std::llround(endpoint.timeout_s * 1e9) : 0});
  }
}

/// False once it is to be closed.
bool Listener::advance(Client& one) {
  if (!one.output) {
    std::array<char, 2048> buffer{};
    const ssize_t size = ::recv(one.socket.get(), buffer.data(), buffer.size(), 0);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    // What follows the last answer is read and dropped, as closing on it would reset the connection under that answer.
    if (one.connection->is_over) return true;
    one.input.append(buffer.data(), static_cast<std::size_t>(size));
    one.output = one.connection->answer(one.input);
    one.sent = 0;
    if (!one.output) return one.input.size() <= kLongestRequest;
  }
  const ssize_t size =
      ::send(one.socket.get(), one.output->data() + one.sent, one.output->size() - one.sent, MSG_NOSIGNAL);
  if (size < 0) return errno == EAGAIN;
  if ((one.sent += static_cast<std::size_t>(size)) < one.output->size()) return true;
  one.output.reset();
  if (one.connection->is_over) ::shutdown(one.socket.get(), SHUT_WR);
  return one.connection->is_over || one.input.size() <= kLongestRequest;
}

void Listener::serve(double seconds) {
  std::vector<pollfd> watched;
  for (const Client& one : clients_)
    watched.push_back({one.socket.get(), static_cast<short>(one.output ? POLLOUT : POLLIN)});
  for (const Endpoint& endpoint : endpoints_) watched.push_back({endpoint.socket.get(), POLLIN});
  ::poll(watched.data(), watched.size(), static_cast<int>(std::ceil(std::max(seconds, 0.0) * 1000)));
  auto event = watched.begin();
  const std::int64_t now = now_ns();
  clients_.remove_if([&](Client& one) {
    return ((event++)->revents != 0 && !advance(one)) || (one.deadline_ns != 0 && now > one.deadline_ns);
  });
  for (Endpoint& endpoint : endpoints_) {
    if ((event++)->revents != 0) admit(endpoint);
  }
}

}  // namespace truewatt

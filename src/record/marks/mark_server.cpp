#include "record/marks/mark_server.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>

#include <random>

#include "marks/handover.hpp"
#include "platform/host.hpp"
#include "platform/quiet_threads.hpp"

namespace truewatt {
namespace {

constexpr std::string_view kSocketPrefix = "truewatt-marks-";

std::string random_hex() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

Descriptor datagram_socket() { return above_standard(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

void remove_sockets_of_killed_runs() {
  for (const std::filesystem::path& path : entries_of(marks::kSocketFolder)) {
    const std::string name = path.filename();
    struct stat about {};
    if (!name.starts_with(kSocketPrefix) || ::lstat(path.c_str(), &about) != 0 || !S_ISSOCK(about.st_mode) ||
        about.st_uid != ::geteuid())
      continue;
    const marks::SocketAddress address(name.data(), name.size(), false);
    if (::connect(datagram_socket().get(), address.get(), address.size) != 0 && errno == ECONNREFUSED)
      ::unlink(path.c_str());
  }
}

}  // namespace

MarkServer::MarkServer(int memory)
    : memory_(memory), name_(std::string(kSocketPrefix) + random_hex()), key_(random_hex()) {
  remove_sockets_of_killed_runs();
  for (const bool is_abstract : {false, true}) {
    const marks::SocketAddress address(name_.data(), name_.size(), is_abstract);
    Descriptor& socket = sockets_.at(is_abstract ? 1 : 0) = datagram_socket();
    if (::bind(socket.get(), address.get(), address.size) == 0 && !is_abstract) ::chmod(address.address.sun_path, 0666);
  }
}

MarkServer::~MarkServer() {
  for (const Descriptor& socket : sockets_) ::shutdown(socket.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  ::unlink((marks::kSocketFolder + name_).c_str());
}

void MarkServer::start() {
  const QuietThreads quiet;
  if (sockets_[0].get() >= 0) thread_ = std::thread([this] { serve(); });
}

void MarkServer::serve() const {
  std::array<pollfd, 2> watched{{{sockets_[0].get(), POLLIN}, {sockets_[1].get(), POLLIN}}};
  while (::poll(watched.data(), watched.size(), -1) < 0 || (watched[0].revents & POLLHUP) == 0) {
    for (const Descriptor& socket : sockets_) {
      marks::Parcel request;
      const Descriptor reply(request.receive(socket.get(), MSG_DONTWAIT));
      if (request.text == key_) marks::Parcel::send(reply.get(), "memory", memory_, MSG_DONTWAIT);
    }
  }
}

}  // namespace truewatt

#include "record/node_ranks.hpp"
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <cerrno>
#include "core/time/interval.hpp"
#include "marks/handover.hpp"
#include "platform/clock.hpp"
#include "platform/process/child.hpp"

namespace truewatt {
namespace {

constexpr int kMostRanksHere = 4096;

marks::SocketAddress abstract_address(const std::string& name) { return {name.data(), name.size(), true}; }

Descriptor local_socket() { return Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

class Patience {
 public:
  explicit Patience(double seconds) : until_ns_(static_cast<double>(now_ns()) + seconds * 1e9) {}
  [[nodiscard]] bool lasts() const { return static_cast<double>(now_ns()) < until_ns_ && Child::pending_stop() == 0; }

 private:
  double until_ns_;
};

}  // namespace

NodeRanks::NodeRanks(const std::string& folder, const LaunchInfo& launch) {
  constexpr double kArrivalS = 5;
  std::error_code ignored;
  const std::string place =
      fmt::format("{}\n{}\n{}", launch.node, launch.restart, std::filesystem::canonical(folder, ignored).string());
  prefix_ = fmt::format("truewatt/{}/{:x}/", ::geteuid(), std::hash<std::string>{}(place));
  int slot = 0;
  while (slot < kMostRanksHere && (present_ = raise(fmt::format("present{}", slot))).get() < 0) ++slot;
  preparing_ = raise(fmt::format("preparing{}", slot));
  recording_ = raise(fmt::format("recording{}", slot));
  running_ = raise(fmt::format("running{}", slot));
  slots_ = std::min(std::max(launch.ranks_here, slot + 1), kMostRanksHere);
  // Nobody's work can end before all have passed this point, so no flag is missed.
  const Patience patience(kArrivalS);
  for (int other = 0; other < slots_; ++other) {
    pid_t owner = 0;
    while (watch(fmt::format("running{}", other), &owner).get() < 0 && other < launch.ranks_here && patience.lasts())
      ::poll(nullptr, 0, 5);
    if (owner > 0) fellows_.push_back(owner);
  }
}

Descriptor NodeRanks::raise(const std::string& flag) const {
  const marks::SocketAddress address = abstract_address(prefix_ + flag);
  Descriptor socket = local_socket();
  const bool is_up =
      ::bind(socket.get(), address.get(), address.size) == 0 && ::listen(socket.get(), kMostRanksHere) == 0;
  return is_up ? std::move(socket) : Descriptor();
}

Descriptor NodeRanks::watch(const std::string& flag, pid_t* owner) const {
  const marks::SocketAddress address = abstract_address(prefix_ + flag);
  Descriptor socket = local_socket();
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::connect(socket.get(), address.get(), address.size) != 0 ||
      ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != ::geteuid())
    return Descriptor();
  if (owner != nullptr) *owner = peer.pid;
  return socket;
}

bool NodeRanks::claim(const Source& source) {
  Descriptor flag = raise(fmt::format("device{:x}", std::hash<std::string>{}(source.devices.front().key())));
  // Where sockets fail, every rank samples, and the analysis still counts the device once.
  if (flag.get() < 0 && errno == EADDRINUSE) return false;
  claims_.push_back(std::move(flag));
  if (claims_.size() == 1) claims_.push_back(raise("sampled"));
  return true;
}

void NodeRanks::wait_while_any(const std::string& kind, double most_s) const {
  const Patience patience(most_s);
  for (bool waited = true; waited && patience.lasts();) {
    waited = false;
    for (int slot = 0; slot < slots_ || watch(fmt::format("present{}", slot)).get() >= 0; ++slot) {
      const Descriptor flag = watch(fmt::format("{}{}", kind, slot));
      pollfd fall{flag.get(), POLLIN};
      while (flag.get() >= 0 && patience.lasts() && ::poll(&fall, 1, 50) <= 0) waited = true;
    }
  }
}

bool NodeRanks::wait_until_all_are_ready() {
  constexpr double kSlowestSensorS = 120;
  preparing_ = Descriptor();
  wait_while_any("preparing", kSlowestSensorS);
  return !claims_.empty() || watch("sampled").get() >= 0;
}

bool NodeRanks::any_is_up(const std::string& kind) const {
  for (int slot = 0; slot < slots_ || watch(fmt::format("present{}", slot)).get() >= 0; ++slot) {
    if (watch(fmt::format("{}{}", kind, slot)).get() >= 0) return true;
  }
  return false;
}

void NodeRanks::wait_for_the_others() const { wait_while_any("running", kForever); }

void NodeRanks::recording_ended() {
  constexpr double kSlowestSensorS = 60;
  recording_ = Descriptor();
  // Once the last rank has ended, the launcher kills what is left, and the user reads the folder.
  for (const Patience patience(kSlowestSensorS); patience.lasts() && !others_are_running() && any_is_up("recording");)
    ::poll(nullptr, 0, 20);
}

}  // namespace truewatt

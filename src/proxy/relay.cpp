#include "proxy/relay.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "platform/clock.hpp"
#include "serve/metrics_page.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kBufferBytes = 64U << 10U;
constexpr double kConnectS = 10;
constexpr double kIdleS = 120;
/// Closing on bytes that have not been read would reset the connection under the last answer.
constexpr double kLingerS = 2;
constexpr std::size_t kMostTurnedAway = 64;

void tune(const Descriptor& socket) {
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

bool is_loopback(const sockaddr_storage& peer) {
  if (peer.ss_family == AF_INET)
    return ntohl(reinterpret_cast<const sockaddr_in&>(peer).sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
  const in6_addr& address = reinterpret_cast<const sockaddr_in6&>(peer).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&address) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

/// False if the peer is gone.
bool send_some(const Descriptor& socket, std::string& unsent) {
  if (unsent.empty()) return true;
  const ssize_t size = ::send(socket.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL);
  if (size < 0) return errno == EAGAIN;
  unsent = unsent.substr(size);
  return true;
}

}  // namespace

struct Relay::Link {
  enum class Stage { kNew, kConnecting, kConnected, kLastAnswer, kClosed };

  Link(const Listening& listening, bool has_metrics) : conversation(listening, has_metrics) {}
  void enter(Stage next) { std::tie(stage, since_ns) = std::pair(next, now_ns()); }

  Side client;
  Side upstream;
  Conversation conversation;
  Stage stage = Stage::kNew;
  std::int64_t since_ns = now_ns();
  const addrinfo* address = nullptr;  // the next to try
  std::list<Link>::iterator place;
};

Relay::Relay(const Url& upstream, const Listening& listening, std::function<std::string()> metrics,
             std::size_t most_clients)
    : addresses_(nullptr, ::freeaddrinfo),
      listening_(listening),
      metrics_(std::move(metrics)),
      most_clients_(most_clients),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      buffer_(kBufferBytes) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = ::getaddrinfo(upstream.host.c_str(), std::to_string(upstream.port).c_str(), &hints, &found))
    throw Error(fmt::format("cannot find {}: {}", quote(upstream.host), ::gai_strerror(failure)), "check --upstream");
  addresses_.reset(found);
}

Relay::~Relay() {
  while (!links_.empty()) close(links_.front());
}

void Relay::watch(Side& side, std::optional<std::uint32_t> events) {
  if (events == side.watched || side.socket.get() < 0) return;
  epoll_event event{events.value_or(0), {&side}};
  ::epoll_ctl(epoll_.get(),
              !events        ? EPOLL_CTL_DEL
              : side.watched ? EPOLL_CTL_MOD
                             : EPOLL_CTL_ADD,
              side.socket.get(), &event);
  side.watched = events;
}

void Relay::listen(Descriptor socket, Offer offer) {
  watch(doors_.emplace_back(Side{std::move(socket), nullptr, offer}), EPOLLIN);
}

void Relay::stop_listening() {
  doors_.clear();
  for (auto next = links_.begin(); next != links_.end();) settle(*next++);
}

void Relay::admit(Side& door) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  Descriptor socket(
      ::accept4(door.socket.get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket.get() < 0 || links_.size() >= most_clients_ + kMostTurnedAway) return;
  tune(socket);
  const bool has_metrics =
      door.offer == Offer::kMetrics || (door.offer == Offer::kUpstreamAndLocalMetrics && is_loopback(peer));
  Link& link = links_.emplace_back(listening_, has_metrics);
  link.place = std::prev(links_.end());
  link.client = {std::move(socket), &link, door.offer};
  link.address = addresses_.get();
  if (links_.size() > most_clients_ && door.offer != Offer::kMetrics) {
    listening_.turned_away();
    refuse(link, "503 Service Unavailable", fmt::format("it is at its limit of {} connections", most_clients_));
  }
  read_client(link);
  settle(link);
}

void Relay::connect(Link& link) {
  for (; link.address != nullptr; link.address = link.address->ai_next) {
    link.upstream = {Descriptor(::socket(link.address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
                     &link,
                     {},
                     std::move(link.upstream.unsent)};
    tune(link.upstream.socket);
    if (::connect(link.upstream.socket.get(), link.address->ai_addr, link.address->ai_addrlen) != 0 &&
        errno != EINPROGRESS)
      continue;
    link.address = link.address->ai_next;
    return link.enter(Link::Stage::kConnecting);
  }
  refuse(link, "502 Bad Gateway", "its upstream server does not answer");
}

/// In place of the upstream's, and the last on this connection.
void Relay::answer(Link& link, const std::string& text) {
  link.conversation.end(link.stage == Link::Stage::kConnected && link.client.has_ended);
  link.client.unsent += text;
  link.upstream = {Descriptor(), &link};
  link.enter(Link::Stage::kLastAnswer);
}

void Relay::refuse(Link& link, std::string_view status, std::string_view why) {
  answer(link,
         http_answer(status,
                     fmt::format(R"({{"error": {{"message": "truewatt proxy: {}", "type": "proxy_error"}}}})", why),
                     "application/json"));
}

void Relay::read_client(Link& link) {
  const ssize_t size = ::recv(link.client.socket.get(), buffer_.data(), buffer_.size(), 0);
  if (size < 0 && errno != EAGAIN) return close(link);
  if (size == 0) link.client.has_ended = true;
  if (size <= 0 || link.stage == Link::Stage::kLastAnswer) return;
  const auto turn =
      link.conversation.from_client({buffer_.data(), static_cast<std::size_t>(size)}, link.upstream.unsent);
  if (turn == Conversation::Turn::kAsksForMetrics) return answer(link, http_answer("200 OK", metrics_()));
  if (turn == Conversation::Turn::kHeaderTooLong)
    return refuse(link, "431 Request Header Fields Too Large", "the limit for a header is 64 KiB");
  if (link.stage == Link::Stage::kConnected && !link.upstream.unsent.empty()) link.since_ns = now_ns();
  if (link.stage != Link::Stage::kNew || link.upstream.unsent.empty()) return;
  link.client.offer == Offer::kMetrics ? refuse(link, "404 Not Found", "its metrics are at /metrics") : connect(link);
}

void Relay::read_upstream(Link& link) {
  const ssize_t size = ::recv(link.upstream.socket.get(), buffer_.data(), buffer_.size(), 0);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) return answer(link, "");
  const std::string_view bytes(buffer_.data(), size);
  link.since_ns = now_ns();
  // The client has them before they are looked at.
  const bool is_there = send_some(link.client.socket, link.client.unsent += bytes);
  link.conversation.from_server(bytes);
  if (!is_there) close(link);
}

void Relay::on_event(Side& side, std::uint32_t events) {
  if (side.link == nullptr) return admit(side);
  Link& link = *side.link;
  const bool has_failed = (events & (EPOLLERR | EPOLLHUP)) != 0;
  if (link.stage == Link::Stage::kClosed) return;
  if (&side == &link.client) {
    if (has_failed) return close(link);
    if ((events & EPOLLIN) != 0) read_client(link);
  } else if (link.stage == Link::Stage::kConnecting) {
    has_failed ? connect(link) : link.enter(Link::Stage::kConnected);
  } else if (link.stage == Link::Stage::kConnected && link.client.unsent.empty() &&
             (has_failed || (events & EPOLLIN) != 0)) {
    read_upstream(link);
  }
  settle(link);
}

/// Sends what can be sent, passes an end on, and chooses what to wait for.
void Relay::settle(Link& link) {
  using enum Link::Stage;
  if (link.stage == kClosed) return;
  if (!send_some(link.client.socket, link.client.unsent)) return close(link);
  // A server that has refused a long request may still have an answer.
  if (link.stage == kConnected && !send_some(link.upstream.socket, link.upstream.unsent)) link.upstream.unsent.clear();
  const auto shut = [](Side& side) {
    if (side.unsent.empty() && !std::exchange(side.is_shut, true)) ::shutdown(side.socket.get(), SHUT_WR);
  };
  // Once it has stopped listening, a connection ends with its answer.
  if (doors_.empty() && link.stage != kLastAnswer && !link.conversation.awaits_answer()) answer(link, "");
  if (link.stage == kLastAnswer) shut(link.client);
  // The server sees the client hang up just as it would without the proxy.
  if (link.stage == kConnected && link.client.has_ended) shut(link.upstream);
  if (link.client.has_ended && (link.stage == kNew || link.client.is_shut)) return close(link);

  const auto wanted = [](const Side& side, const Side& other) -> std::uint32_t {
    return (side.unsent.empty() ? 0U : EPOLLOUT) | (side.has_ended || !other.unsent.empty() ? 0U : EPOLLIN);
  };
  watch(link.client, wanted(link.client, link.upstream));
  const std::uint32_t of_upstream = wanted(link.upstream, link.client);
  watch(link.upstream, of_upstream != 0 ? std::optional(of_upstream) : std::nullopt);
}

void Relay::close(Link& link) {
  link.conversation.end(link.stage == Link::Stage::kConnected);
  link.stage = Link::Stage::kClosed;
  link.client.socket = Descriptor();
  link.upstream.socket = Descriptor();
  closed_.splice(closed_.end(), links_, link.place);
}

void Relay::serve(double seconds) {
  std::array<epoll_event, 64> events{};
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(),
                                 static_cast<int>(std::ceil(std::max(seconds, 0.0) * 1000)));
  for (int i = 0; i < count; ++i) on_event(*static_cast<Side*>(events.at(i).data.ptr), events.at(i).events);
  closed_.clear();
}

void Relay::close_overdue() {
  for (auto next = links_.begin(); next != links_.end();) {
    Link& link = *next++;
    const double waited_s = seconds_since(link.since_ns);
    if (link.stage == Link::Stage::kConnecting && waited_s > kConnectS) {
      connect(link);
      settle(link);
    } else if (link.client.is_shut ? waited_s > kLingerS
                                   : waited_s > kIdleS && (link.client.has_ended || link.conversation.is_in_request() ||
                                                           !link.conversation.awaits_answer())) {
      close(link);
    }
  }
}

void Relay::each_open(const std::function<void(const Exchange&)>& visit) const {
  for (const Link& link : links_) link.conversation.each_open(visit);
}

bool Relay::is_busy() const {
  return std::ranges::any_of(
      links_, [](const Link& link) { return link.conversation.awaits_answer() || !link.client.unsent.empty(); });
}

}  // namespace truewatt

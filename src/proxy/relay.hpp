#pragma once

#include <netdb.h>

#include <list>
#include <memory>
#include <vector>

#include "platform/descriptor.hpp"
#include "platform/http.hpp"
#include "proxy/conversation.hpp"

namespace truewatt {

/// Gives each client a connection of its own to the one upstream, and copies bytes both ways, on one thread.
/// It reads from a side only while the other takes what it is given, so a slow client holds one buffer.
class Relay {
 public:
  enum class Offer { kUpstream, kUpstreamAndLocalMetrics, kMetrics };

  /// Looks the upstream's name up, once. Throws an Error.
  Relay(const Url& upstream, const Listening& listening, std::function<std::string()> metrics,
        std::size_t most_clients);
  ~Relay();
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  void listen(Descriptor socket, Offer offer);
  /// Takes no further request either.
  void stop_listening();
  /// Returns after at most that long.
  void serve(double seconds);
  void close_overdue();
  void each_open(const std::function<void(const Exchange&)>& visit) const;
  [[nodiscard]] bool is_busy() const;

 private:
  struct Link;
  /// What epoll watches: a side of a link, or a listening socket.
  struct Side {
    Descriptor socket;
    Link* link = nullptr;
    Offer offer = Offer::kUpstream;
    std::string unsent;
    std::optional<std::uint32_t> watched;
    bool has_ended = false;  // nothing more comes from it
    bool is_shut = false;    // nothing more goes to it
  };

  void watch(Side& side, std::optional<std::uint32_t> events);
  void admit(Side& door);
  void connect(Link& link);
  void answer(Link& link, const std::string& text);
  void refuse(Link& link, std::string_view status, std::string_view why);
  void read_client(Link& link);
  void read_upstream(Link& link);
  void on_event(Side& side, std::uint32_t events);
  void settle(Link& link);
  void close(Link& link);

  std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses_;
  const Listening& listening_;
  std::function<std::string()> metrics_;
  std::size_t most_clients_;
  Descriptor epoll_;
  std::list<Side> doors_;
  std::list<Link> links_;
  std::list<Link> closed_;  // until no event can point to them
  std::vector<char> buffer_;
};

}  // namespace truewatt

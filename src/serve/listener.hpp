#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>
#include "platform/descriptor.hpp"

namespace truewatt {

/// One connection's side of a protocol.
class Connection {
 public:
  virtual ~Connection() = default;
  /// Takes a whole request off the front of `input` and answers it; null if there is none yet.
  virtual std::shared_ptr<const std::string> answer(std::string& input) = 0;
  bool is_over = false;  ///< close once the answer is sent
};

struct Endpoint {
  Descriptor socket;
  double timeout_s = 0;                                          ///< for a whole connection; 0 for no limit
  std::function<std::unique_ptr<Connection>(int socket)> greet;  ///< null turns it away
};

/// Throws an Error. An empty host is loopback.
Descriptor listen_on(const std::string& host_and_port, std::string& bound);
Descriptor listen_at(const std::string& path);

/// Serves all connections on one thread, and never waits for any. Their number, their requests and their time are
/// limited, so slow or greedy clients cost bounded memory and cannot keep others out.
class Listener {
 public:
  static constexpr std::size_t kLongestRequest = 8192;
  void add(Endpoint endpoint) { endpoints_.push_back(std::move(endpoint)); }
  /// Returns after at most that long.
  void serve(double seconds);

 private:
  struct Client {
    Descriptor socket;
    std::unique_ptr<Connection> connection;
    std::int64_t deadline_ns = 0;  ///< 0 for none
    std::string input;
    std::shared_ptr<const std::string> output;
    std::size_t sent = 0;
  };
  void admit(Endpoint& endpoint);
  static bool advance(Client& one);

  std::vector<Endpoint> endpoints_;
  std::list<Client> clients_;
};

}  // namespace truewatt

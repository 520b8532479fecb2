#pragma once

#include <functional>
#include <memory>
#include <string>

#include "proxy/exchange.hpp"
#include "proxy/tenants.hpp"

namespace truewatt {

/// Who hears of the requests that pass.
struct Listening {
  const TenantNames& tenants;
  std::function<double()> now;
  std::function<void(const Exchange&)> finished;
  std::function<void()> lost_track;  ///< of a connection, whose bytes still pass
  std::function<void()> turned_away;
};

/// Follows the HTTP/1 on one connection. It changes no byte, and where it cannot follow, it only stops looking.
class Conversation {
 public:
  static constexpr std::size_t kLongestHeader = 64U << 10U;
  enum class Turn { kPass, kAsksForMetrics, kHeaderTooLong };

  /// Without `has_metrics`, a request for them is passed on as any other.
  Conversation(const Listening& listening, bool has_metrics);
  ~Conversation();
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;

  /// Appends to `onward` what is for the server. A request's header is held back until it is whole.
  Turn from_client(std::string_view bytes, std::string& onward);
  void from_server(std::string_view bytes);
  /// The connection is over. A request with no answer is billed only if its client has hung up on a server at work.
  void end(bool is_hang_up);

  [[nodiscard]] bool awaits_answer() const;
  [[nodiscard]] bool is_in_request() const;
  void each_open(const std::function<void(const Exchange&)>& visit) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace truewatt

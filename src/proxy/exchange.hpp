#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/data/request.hpp"
#include "llm/usage.hpp"

namespace truewatt {

/// One request for inference and its answer, as far as they have passed. It holds none of their text.
struct Exchange {
  std::string tenant;
  std::string model;  ///< as the client names it, and so never kept unless the server has named it too
  JsonSkimmer prompt;
  std::optional<double> start;        ///< once the whole request has passed
  std::optional<ReplyWatcher> reply;  ///< once the answer has begun
  bool has_failed = false;
  bool is_streamed = false;  ///< as the client has asked
};

/// Turns exchanges into requests. What a server does not say is estimated from the requests of which it did.
class RequestMaker {
 public:
  /// As it stands at `now`.
  [[nodiscard]] NamedRequest request_of(const Exchange& exchange, double now) const;
  void learn_from(const Exchange& exchange, const NamedRequest& finished);

 private:
  /// A mean in which the past fades.
  struct Ratio {
    double above;
    double below;
    void add(double more_above, double more_below);
    [[nodiscard]] double times(double amount) const {
      return std::min(std::round(amount * above / below), kMostTokens);
    }
  };

  Ratio tokens_per_byte_{1, 4};  // as for English
  Ratio tokens_per_second_{3, 0.1};
  std::set<std::string> models_;
};

}  // namespace truewatt

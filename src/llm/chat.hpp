#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/time/interval.hpp"
#include "llm/questions.hpp"
#include "platform/http.hpp"
#include "platform/process/stop_signals.hpp"

namespace truewatt {

/// What came of one request.
struct Reply {
  Interval time;
  std::vector<double> chunk_times;  ///< of those that held output
  std::optional<double> input_tokens;
  std::optional<double> output_tokens;  ///< both as the server counts them
  double cached_tokens = 0;
  std::string error;
  bool is_short = false;         ///< of the length that was asked for
  bool may_be_starting = false;  ///< it failed as a server does that is not ready yet

  [[nodiscard]] double tokens() const { return output_tokens.value_or(static_cast<double>(chunk_times.size())); }
};

/// The streaming chat endpoint of an OpenAI-compatible server.
class Chat {
 public:
  /// Reads the prompts, and the key in OPENAI_API_KEY. Throws an Error.
  explicit Chat(ServerOptions options);
  /// The reply's times count from `origin_ns`. Several threads may call it.
  [[nodiscard]] Reply ask(HttpClient& client, const Question& question, std::int64_t origin_ns,
                          const StopSignals& signals) const;
  /// Asks the server for its model's name, unless that is known. Throws an HttpError, or an Error if it has not just
  /// one.
  void find_model(HttpClient& client);
  [[nodiscard]] const Url& url() const { return url_; }
  [[nodiscard]] const ServerOptions& options() const { return options_; }

  Questions questions;

 private:
  [[nodiscard]] std::string body_for(const Question& question) const;

  ServerOptions options_;
  Url url_;
  std::string key_;
};

}  // namespace truewatt

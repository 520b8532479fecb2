#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/time/interval.hpp"
#include "platform/http.hpp"
#include "platform/process/stop_signals.hpp"

namespace truewatt {

struct ServerOptions {
  std::string url;
  std::string model;
  std::string prompts_file;
  std::vector<double> concurrencies;
  std::vector<double> rates;  ///< of requests per second
  std::size_t most_tokens = 256;
  bool vary_prompts = true;
  double timeout_s = 120;
};

/// What came of one request.
struct Reply {
  Interval time;
  std::vector<double> chunk_times;  ///< of those that held output
  std::optional<double> input_tokens;
  std::optional<double> output_tokens;  ///< both as the server counts them
  double cached_tokens = 0;
  std::string error;
  bool may_be_starting = false;  ///< it failed as a server does that is not ready yet

  [[nodiscard]] double tokens() const { return output_tokens.value_or(static_cast<double>(chunk_times.size())); }
};

/// The streaming chat endpoint of an OpenAI-compatible server.
class Chat {
 public:
  /// Reads the prompts, and the key in OPENAI_API_KEY. Throws an Error.
  explicit Chat(ServerOptions options);
  /// Sends the prompt of this number, counting round the file. The reply's times count from `origin_ns`. Several
  /// threads may call it.
  [[nodiscard]] Reply ask(HttpClient& client, std::size_t prompt, std::int64_t origin_ns,
                          const StopSignals& signals) const;
  [[nodiscard]] const Url& url() const { return url_; }
  [[nodiscard]] const ServerOptions& options() const { return options_; }

 private:
  [[nodiscard]] std::string body_for(std::size_t prompt) const;

  ServerOptions options_;
  Url url_;
  std::string key_;
  std::vector<std::string> prompts_;
};

}  // namespace truewatt

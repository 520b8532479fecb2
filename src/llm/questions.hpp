#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "llm/traffic_trace.hpp"

namespace truewatt {

struct ServerOptions {
  std::string url;
  std::string model;  ///< empty to ask the server
  std::string prompts_file;
  std::string trace_file;
  std::size_t input_tokens = 0;  ///< 0 for each of these three if it is not given
  std::size_t output_tokens = 0;
  std::size_t most_tokens = 0;
  std::vector<double> concurrencies;
  std::vector<double> rates;   ///< of requests per second
  std::vector<double> speeds;  ///< at which the trace is replayed
  bool vary_prompts = true;
  double timeout_s = 120;
  std::optional<double> most_first_token_s;
  std::optional<double> most_per_token_s;
};

struct Question {
  std::string messages;  ///< as JSON
  std::size_t most_tokens = 0;
  bool is_length_fixed = false;
};

/// What to ask a server: the prompts of a file, or made-up ones of given lengths.
class Questions {
 public:
  /// Reads the files. Throws an Error.
  explicit Questions(const ServerOptions& options);

  /// The one of this number, counting round the file. Those of another `series` share no prefix with it.
  [[nodiscard]] Question operator()(std::size_t number, std::uint32_t series) const;
  /// From that one's arrival to the next one's, in the trace.
  [[nodiscard]] double gap_after(std::size_t number) const;
  /// The trace's mean; 0 if it has no length in time.
  [[nodiscard]] double rate() const;
  /// Nothing if it differs between requests.
  [[nodiscard]] std::optional<std::size_t> most_tokens() const;

  [[nodiscard]] bool are_made_up() const { return prompts_.empty(); }
  /// A made-up prompt, to find how many tokens the server makes of it.
  [[nodiscard]] static Question probe(std::size_t words);
  /// tokens = overhead + per_word words
  void calibrate(double overhead, double per_word);

 private:
  ServerOptions options_;
  std::vector<std::string> prompts_;
  std::vector<TracedRequest> trace_;
  double overhead_tokens_ = 0;
  double tokens_per_word_ = 1;
};

}  // namespace truewatt

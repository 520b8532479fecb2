#pragma once

#include <optional>
#include <string>
#include <vector>

#include "llm/json_skimmer.hpp"

namespace truewatt {

/// What a server has said of one request so far.
struct StatedUsage {
  std::optional<double> input_tokens;
  std::optional<double> output_tokens;
  double cached_tokens = 0;
  std::optional<double> decode_s;

  /// Takes in a whole answer, or one event of a stream.
  void read(const nlohmann::json& chunk);
};

/// Whether an event of a stream holds generated tokens.
bool holds_output(const nlohmann::json& chunk);

/// Follows the body of an answer, streamed or whole, and keeps none of its text.
class ReplyWatcher {
 public:
  explicit ReplyWatcher(bool is_stream) : is_stream_(is_stream) {}
  void take(std::string_view piece, double now);
  void finish(double now);
  /// For an answer with no usage figures.
  [[nodiscard]] double text_bytes() const { return is_stream_ ? 0 : skimmer_.text_bytes; }

  StatedUsage usage;
  std::string id;
  std::string model;
  std::optional<double> first_token;
  double output_events = 0;
  std::optional<double> ready_at;  ///< when an answer that is not streamed began; a slow reader delays only the rest

 private:
  void read_value(double now);

  bool is_stream_;
  JsonSkimmer skimmer_;
  std::string line_start_;  // up to the length of "data:"
};

}  // namespace truewatt

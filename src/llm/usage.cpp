#include "llm/usage.hpp"

#include "core/base/text.hpp"
#include "core/data/request.hpp"

namespace truewatt {
namespace {

constexpr std::string_view kDataField = "data:";

/// Quicker than a path, for what every event of every stream goes through.
const nlohmann::json& member(const nlohmann::json& object, const char* key) {
  static const nlohmann::json kNothing;
  const auto found = object.find(key);
  return found == object.end() ? kNothing : *found;
}

bool has_content(const nlohmann::json& value) {
  return value.is_string() ? !value.get_ref<const std::string&>().empty() : value.is_structured() && !value.empty();
}

std::optional<double> count_at(const nlohmann::json& object, std::initializer_list<const char*> paths) {
  for (const char* path : paths) {
    if (const auto count = json_number(object, path); count && *count >= 0 && *count <= kMostTokens) return count;
  }
  return std::nullopt;
}

}  // namespace

void StatedUsage::read(const nlohmann::json& chunk) {
  // llama.cpp gives these whether or not usage was asked for.
  if (const nlohmann::json& timings = member(chunk, "timings"); timings.is_object()) {
    cached_tokens = count_at(timings, {"/cache_n"}).value_or(0);
    if (const auto prefilled = count_at(timings, {"/prompt_n"})) input_tokens = *prefilled + cached_tokens;
    if (const auto output = count_at(timings, {"/predicted_n"})) output_tokens = output;
    if (const auto millis = count_at(timings, {"/predicted_ms"})) decode_s = *millis / 1e3;
  }
  const nlohmann::json& usage = member(chunk.contains("response") ? member(chunk, "response") : chunk, "usage");
  if (!usage.is_object()) return;
  if (const auto input = count_at(usage, {"/prompt_tokens", "/input_tokens"})) input_tokens = input;
  if (const auto output = count_at(usage, {"/completion_tokens", "/output_tokens"})) output_tokens = output;
  cached_tokens = count_at(usage, {"/prompt_tokens_details/cached_tokens", "/input_tokens_details/cached_tokens"})
                      .value_or(cached_tokens);
}

bool holds_output(const nlohmann::json& chunk) {
  const nlohmann::json& choices = member(chunk, "choices");
  const nlohmann::json& choice = choices.is_array() && !choices.empty() ? choices.front() : chunk;
  const nlohmann::json& delta = choice.contains("delta") ? member(choice, "delta") : choice;
  return (delta.is_string() && has_content(delta)) ||
         std::ranges::any_of(std::array{"content", "text", "reasoning_content", "reasoning", "tool_calls"},
                             [&](const char* key) { return has_content(member(delta, key)); });
}

void ReplyWatcher::read_value(double now) {
  const nlohmann::json chunk = skimmer_.finish();
  usage.read(chunk);
  if (id.empty()) id = json_string(chunk, "/id");
  if (model.empty()) model = json_string(chunk, "/model");
  if (!is_stream_ || !holds_output(chunk)) return;
  ++output_events;
  first_token = first_token.value_or(now);
}

void ReplyWatcher::take(std::string_view piece, double now) {
  if (!is_stream_ && !ready_at && !trim(piece).empty()) ready_at = now;
  if (!is_stream_) return skimmer_.take(piece);
  while (!piece.empty()) {
    std::string_view line = piece.substr(0, piece.find('\n'));
    const bool ends = line.size() < piece.size();
    piece.remove_prefix(line.size() + (ends ? 1 : 0));
    const std::string_view start = line.substr(0, kDataField.size() - line_start_.size());
    line_start_ += start;
    if (line_start_ == kDataField) skimmer_.take(line.substr(start.size()));
    if (ends && std::exchange(line_start_, {}) == kDataField) read_value(now);
  }
}

void ReplyWatcher::finish(double now) {
  if (!is_stream_ || line_start_ == kDataField) read_value(now);
}

}  // namespace truewatt

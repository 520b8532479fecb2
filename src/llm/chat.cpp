#include "llm/chat.hpp"

#include <fmt/format.h>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "llm/endpoint.hpp"
#include "llm/usage.hpp"
#include "platform/clock.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kLongestEvent = 4U << 20U;

std::string complaint_in(const nlohmann::json& answer, std::string_view text) {
  for (const char* path : {"/error/message", "/error", "/message", "/detail"}) {
    if (std::string found = json_string(answer, path); !found.empty()) return found;
  }
  return std::string(trim(text));
}

/// Reads server-sent events. A reply counts only if the server says that it is whole.
class ChatStream {
 public:
  ChatStream(Reply& reply, std::int64_t origin_ns) : reply_(reply), origin_ns_(origin_ns) {}

  bool take(long status, std::string_view piece) {
    rest_ += piece;
    std::size_t start = 0;
    for (std::size_t end = 0; status == 200 && (end = rest_.find('\n', start)) != std::string::npos; start = end + 1)
      take_line(trim(std::string_view(rest_).substr(start, end - start)));
    rest_.erase(0, start);
    return rest_.size() < kLongestEvent && reply_.error.empty();
  }

  void finish(const HttpOutcome& outcome) {
    if (outcome.status == 200) take_line(trim(rest_));
    reply_.may_be_starting = !outcome.connected || outcome.status == 503;
    if (!reply_.error.empty()) return;
    if (outcome.status != 200 && outcome.status != 0) {
      reply_.error = fmt::format("HTTP {} {}", outcome.status, complaint_in(parse_json(rest_), rest_));
    } else if (!outcome.failure.empty()) {
      reply_.error = outcome.failure;
    } else if (!is_whole_) {
      reply_.error = has_events_ ? "the stream was cut short" : "the answer is not a stream of events";
    } else if (!(reply_.tokens() > 0)) {
      reply_.error = "the answer is empty";
    }
  }

 private:
  void take_line(std::string_view line) {
    if (line == "event: error" || line.starts_with("error:")) is_error_ = true;
    if (!line.starts_with("data:") && !line.starts_with("error:")) return;
    has_events_ = true;
    const std::string_view data = trim(line.substr(line.find(':') + 1));
    const nlohmann::json chunk = parse_json(data);
    const std::string finish = json_string(chunk, "/choices/0/finish_reason");
    if (is_error_ || !json_at(chunk, "/error").is_null() || json_string(chunk, "/object") == "error") {
      reply_.error = "error in the stream: " + complaint_in(chunk, data);
    } else if (finish == "error" || finish == "abort") {
      reply_.error = "the server finished with " + finish;
    } else if (chunk.is_discarded() && data != "[DONE]" && !data.empty()) {
      reply_.error = "the stream was cut short or garbled";
    }
    is_whole_ = is_whole_ || data == "[DONE]" || !finish.empty();
    if (holds_output(chunk)) reply_.chunk_times.push_back(seconds_since(origin_ns_));
    usage_.read(chunk);
    std::tie(reply_.input_tokens, reply_.output_tokens) = std::tie(usage_.input_tokens, usage_.output_tokens);
    reply_.cached_tokens = usage_.cached_tokens;
  }

  Reply& reply_;
  std::int64_t origin_ns_;
  std::string rest_;
  StatedUsage usage_;
  bool has_events_ = false;
  bool is_error_ = false;
  bool is_whole_ = false;
};

}  // namespace

Chat::Chat(ServerOptions options)
    : questions(options), options_(std::move(options)), url_(parse_url(options_.url, "--openai")), key_(api_key()) {}

void Chat::find_model(HttpClient& client) {
  if (!options_.model.empty()) return;
  const nlohmann::json list = parse_json(client.fetch({.url = api_of(url_) + "/models", .headers = key_headers()}));
  std::vector<std::string> names;
  for (const nlohmann::json& model : json_at(list, "/data")) {
    if (!json_string(model, "/id").empty()) names.push_back(json_string(model, "/id"));
  }
  if (names.size() != 1)
    throw Error(
        url_.text + (names.empty() ? " names no model" : " has several models: " + printable(describe_some(names))),
        "choose with --model");
  options_.model = names.front();
}

std::string Chat::body_for(const Question& question) const {
  nlohmann::json body{{"model", options_.model},
                      {"messages", nlohmann::json::parse(question.messages)},
                      {"max_tokens", question.most_tokens},
                      {"stream", true},
                      {"stream_options", {{"include_usage", true}}}};
  if (question.is_length_fixed) body["ignore_eos"] = true;
  return body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Reply Chat::ask(HttpClient& client, const Question& question, std::int64_t origin_ns,
                const StopSignals& signals) const {
  HttpRequest request{.url = api_of(url_) + "/chat/completions",
                      .body = body_for(question),
                      .headers = key_headers(),
                      .timeout_s = options_.timeout_s};
  request.headers.emplace_back("Content-Type: application/json");
  Reply reply{{seconds_since(origin_ns), 0}};
  // A server that keeps the line alive and gives no tokens has timed out too.
  const auto is_silent = [&] {
    return seconds_since(origin_ns) - (reply.chunk_times.empty() ? reply.time.start : reply.chunk_times.back()) >
           options_.timeout_s;
  };
  request.is_cancelled = [&] { return signals.pending() != 0 || is_silent(); };
  ChatStream stream(reply, origin_ns);
  HttpOutcome outcome = client.send(request, [&](long status, std::string_view piece) {
    constexpr std::size_t kMostChunksPerToken = 8;
    if (reply.chunk_times.size() > 100 + kMostChunksPerToken * question.most_tokens)
      reply.error = "the server ignores max_tokens";
    return stream.take(status, piece);
  });
  reply.time.end = seconds_since(origin_ns);
  if (!outcome.failure.empty() && is_silent())
    outcome.failure = fmt::format("timed out after {:g} s", options_.timeout_s);
  stream.finish(outcome);
  reply.is_short = question.is_length_fixed && reply.error.empty() &&
                   reply.output_tokens.value_or(kForever) < static_cast<double>(question.most_tokens);
  for (std::size_t at = 0; !key_.empty() && (at = reply.error.find(key_, at)) != std::string::npos; at += 3)
    reply.error.replace(at, key_.size(), "***");
  reply.error = shortened(trim(reply.error), 160);
  return reply;
}

}  // namespace truewatt

#include "llm/chat.hpp"

#include <fmt/format.h>

#include <random>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "llm/prompts.hpp"
#include "platform/clock.hpp"
#include "platform/host.hpp"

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
    const nlohmann::json& delta = json_at(chunk, "/choices/0/delta");
    const auto holds = [&](const char* path) { return !json_string(delta, path).empty(); };
    if (holds("/content") || holds("/reasoning_content") || holds("/reasoning") ||
        !json_at(delta, "/tool_calls").empty())
      reply_.chunk_times.push_back(seconds_since(origin_ns_));
    if (const auto output = json_number(chunk, "/usage/completion_tokens")) {
      reply_.output_tokens = output;
      reply_.input_tokens = json_number(chunk, "/usage/prompt_tokens");
    }
    for (const char* path : {"/timings/cache_n", "/usage/prompt_tokens_details/cached_tokens"})
      reply_.cached_tokens = json_number(chunk, path).value_or(reply_.cached_tokens);
  }

  Reply& reply_;
  std::int64_t origin_ns_;
  std::string rest_;
  bool has_events_ = false;
  bool is_error_ = false;
  bool is_whole_ = false;
};

std::string chat_endpoint(const Url& url) {
  if (url.path.ends_with("/chat/completions")) return url.text;
  return url.text + (contains(url.path, "/v1") ? "" : "/v1") + "/chat/completions";
}

}  // namespace

Chat::Chat(ServerOptions options)
    : options_(std::move(options)),
      url_(parse_url(options_.url, "--openai")),
      key_(trim(environment("OPENAI_API_KEY").value_or(""))),
      prompts_(read_prompts(options_.prompts_file)) {
  if (printable(key_) != key_)
    throw UsageError("OPENAI_API_KEY holds a line break or another control character", "set it to the key alone");
}

std::string Chat::body_for(std::size_t prompt) const {
  nlohmann::json messages = nlohmann::json::parse(prompts_[prompt % prompts_.size()]);
  if (options_.vary_prompts) {
    // A cache matches from the start, so a few digits there keep it from serving the rest.
    const std::string nonce = fmt::format("[{:06}] ", std::random_device()() % 1'000'000);
    nlohmann::json& content = messages[0]["content"];
    if (content.is_string()) content = nonce + content.get<std::string>();
    if (content.is_array()) content.insert(content.begin(), nlohmann::json{{"type", "text"}, {"text", nonce}});
  }
  return nlohmann::json{{"model", options_.model},
                        {"messages", messages},
                        {"max_tokens", options_.most_tokens},
                        {"stream", true},
                        {"stream_options", {{"include_usage", true}}}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Reply Chat::ask(HttpClient& client, std::size_t prompt, std::int64_t origin_ns, const StopSignals& signals) const {
  HttpRequest request{.url = chat_endpoint(url_),
                      .body = body_for(prompt),
                      .headers = {"Content-Type: application/json"},
                      .timeout_s = options_.timeout_s};
  if (!key_.empty()) request.headers.push_back("Authorization: Bearer " + key_);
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
    if (reply.chunk_times.size() > 100 + kMostChunksPerToken * options_.most_tokens)
      reply.error = "the server ignores max_tokens";
    return stream.take(status, piece);
  });
  reply.time.end = seconds_since(origin_ns);
  if (!outcome.failure.empty() && is_silent())
    outcome.failure = fmt::format("timed out after {:g} s", options_.timeout_s);
  stream.finish(outcome);
  for (std::size_t at = 0; !key_.empty() && (at = reply.error.find(key_, at)) != std::string::npos; at += 3)
    reply.error.replace(at, key_.size(), "***");
  reply.error = shortened(trim(reply.error), 160);
  return reply;
}

}  // namespace truewatt

#include "llm/questions.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "llm/prompts.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kUsualMostTokens = 256;

/// Each is one token in the usual vocabularies.
constexpr std::array kWords{"time", "year",  "way",  "day",   "man",   "world", "life",  "hand",
                            "part", "child", "eye",  "place", "work",  "week",  "case",  "point",
                            "home", "water", "room", "area",  "money", "story", "fact",  "month",
                            "book", "job",   "word", "side",  "kind",  "head",  "house", "game"};

void append_words(std::size_t count, std::initializer_list<std::uint64_t> seed, std::string& text) {
  std::seed_seq sequence(seed);
  std::mt19937 random(sequence);
  for (std::size_t i = 0; i < count; ++i)
    text.append(text.empty() ? "" : " ").append(kWords.at(random() % kWords.size()));
}

std::string as_messages(const std::string& text) { return R"([{"role":"user","content":")" + text + "\"}]"; }

/// A cache matches from the start, so a few digits there keep it from serving the rest.
std::string varied(const std::string& json) {
  nlohmann::json messages = nlohmann::json::parse(json);
  const std::string nonce = fmt::format("[{:06}] ", std::random_device()() % 1'000'000);
  nlohmann::json& content = messages[0]["content"];
  if (content.is_string()) content = nonce + content.get<std::string>();
  if (content.is_array()) content.insert(content.begin(), nlohmann::json{{"type", "text"}, {"text", nonce}});
  return messages.dump();
}

}  // namespace

Questions::Questions(const ServerOptions& options) : options_(options) {
  if (!options.prompts_file.empty()) prompts_ = read_prompts(options.prompts_file);
  trace_ = options.trace_file.empty() ? std::vector<TracedRequest>{{0, options.input_tokens, options.output_tokens}}
                                      : read_traffic_trace(options.trace_file);
  const bool is_replayed = !options.speeds.empty() || (options.rates.empty() && options.concurrencies.empty());
  if (!options.trace_file.empty() && is_replayed && rate() == 0)
    throw Error("all requests of " + printable(options.trace_file) + " arrive at once",
                "choose their times with --request-rate or --concurrency");
}

std::optional<std::size_t> Questions::most_tokens() const {
  if (!options_.trace_file.empty()) return std::nullopt;
  return options_.output_tokens > 0 ? options_.output_tokens
         : options_.most_tokens > 0 ? options_.most_tokens
                                    : kUsualMostTokens;
}

Question Questions::operator()(std::size_t number, std::uint32_t series) const {
  const TracedRequest& traced = trace_[number % trace_.size()];
  Question question{{}, most_tokens().value_or(traced.output_tokens), traced.output_tokens > 0};
  if (options_.most_tokens > 0) question.most_tokens = std::min(question.most_tokens, options_.most_tokens);
  if (!are_made_up()) {
    const std::string& own = prompts_[number % prompts_.size()];
    question.messages = options_.vary_prompts ? varied(own) : own;
    return question;
  }
  const std::uint64_t round = options_.vary_prompts ? series + number / trace_.size() : 0;
  const auto words_for = [&](double tokens) {
    return static_cast<std::size_t>(std::max(std::round(tokens / tokens_per_word_), 1.0));
  };
  std::size_t left = words_for(static_cast<double>(traced.input_tokens) - overhead_tokens_);
  std::string text;
  for (const std::int64_t block : traced.blocks) {
    const std::size_t count = std::min(left, words_for(TracedRequest::kBlockTokens));
    append_words(count, {round, static_cast<std::uint64_t>(block)}, text);
    left -= count;
  }
  append_words(left, {round, number % trace_.size(), 0}, text);
  question.messages = as_messages(text);
  return question;
}

double Questions::rate() const {
  return trace_.back().arrival_s > 0 ? static_cast<double>(trace_.size() - 1) / trace_.back().arrival_s : 0;
}

double Questions::gap_after(std::size_t number) const {
  const std::size_t at = number % trace_.size();
  return at + 1 < trace_.size() ? trace_[at + 1].arrival_s - trace_[at].arrival_s : 1 / rate();
}

Question Questions::probe(std::size_t words) {
  std::string text;
  append_words(words, {std::random_device()()}, text);
  return {as_messages(text), 2, true};
}

void Questions::calibrate(double overhead, double per_word) {
  std::tie(overhead_tokens_, tokens_per_word_) = std::pair(overhead, per_word);
}

}  // namespace truewatt

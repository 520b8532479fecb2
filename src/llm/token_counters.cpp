#include "llm/token_counters.hpp"

#include "core/base/text.hpp"
#include "core/formats/prometheus_text.hpp"
#include "llm/endpoint.hpp"

namespace truewatt {
namespace {

enum class Counts { kInput, kCached, kCachedInput, kOutput, kUncountedRequests };

/// vLLM counts output tokens at every pass, so none of its requests is uncounted.
const std::map<std::string, Counts, std::less<>> kServerMetrics{
    {"vllm:prompt_tokens_total", Counts::kInput},
    {"vllm:prefix_cache_hits_total", Counts::kCached},
    {"vllm:generation_tokens_total", Counts::kOutput},
    {"sglang:prompt_tokens_total", Counts::kInput},
    {"sglang:cached_tokens_total", Counts::kCached},
    {"sglang:generation_tokens_total", Counts::kOutput},
    {"sglang:num_running_reqs", Counts::kUncountedRequests},
    {"llamacpp:prompt_tokens_total", Counts::kInput},
    {"llamacpp:prompt_tokens_cached_total", Counts::kCachedInput},
    {"llamacpp:tokens_predicted_total", Counts::kOutput},
    {"llamacpp:requests_processing", Counts::kUncountedRequests},
};

}  // namespace

TokenCounters::TokenCounters(const std::string& url) : url_(parse_url(url, "--tokens-from")) {
  if (!url_.path.ends_with("/metrics")) url_.text = root_of(url_) + "/metrics";
  const char* remedy = "give the address of vLLM, of SGLang with --enable-metrics, or of llama.cpp with --metrics";
  try {
    read();
  } catch (const HttpError& error) {
    if (error.outcome.status != 404 && error.outcome.status != 501) throw;
    throw Error(error.what(), remedy);
  }
  if (last_.empty()) throw Error(url_.text + " has no token counters", remedy);
}

event::Counted TokenCounters::read(const std::function<bool()>& is_cancelled) {
  event::Counted counted;
  const std::string page = client_.fetch({.url = url_.text, .headers = key_headers(), .is_cancelled = is_cancelled});
  for (const std::string& line : split(page, '\n')) {
    const auto known = kServerMetrics.find(std::string_view(line).substr(0, line.find_first_of("{ ")));
    const auto metric = known == kServerMetrics.end() ? std::nullopt : parse_metric_line(line);
    if (!metric || !metric->value) continue;
    std::string series = metric->name;
    for (const auto& [label, text] : metric->labels) series += '\n' + label + '=' + text;
    const double value = *metric->value;
    const double before = std::exchange(last_[series], value);
    const double rise = value >= before ? value - before : value;  // a server that restarts counts from 0
    const Counts counts = known->second;
    if (counts == Counts::kUncountedRequests) counted.uncounted += value;
    if (counts == Counts::kInput || counts == Counts::kCachedInput) counted.tokens.input += rise;
    if (counts == Counts::kCached || counts == Counts::kCachedInput) counted.tokens.cached += rise;
    if (counts == Counts::kOutput) counted.tokens.output += rise;
  }
  return counted;
}

}  // namespace truewatt

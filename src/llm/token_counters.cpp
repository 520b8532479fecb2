#include "llm/token_counters.hpp"

#include "core/base/text.hpp"
#include "core/formats/prometheus_text.hpp"
#include "llm/endpoint.hpp"

namespace truewatt {
namespace {

enum class Counts {
  kInput,
  kCached,
  kCachedInput,
  kOutput,
  kUncountedRequests,
  kWaiting,
  kDecodeSeconds,
  kFirstToken,
  kPerToken,
  kOldPerToken
};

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
    {"llamacpp:requests_deferred", Counts::kWaiting},
    {"llamacpp:tokens_predicted_seconds_total", Counts::kDecodeSeconds},
    {"vllm:num_requests_waiting", Counts::kWaiting},
    {"sglang:num_queue_reqs", Counts::kWaiting},
    // Histograms.
    {"vllm:time_to_first_token_seconds", Counts::kFirstToken},
    {"vllm:inter_token_latency_seconds", Counts::kPerToken},
    {"vllm:time_per_output_token_seconds", Counts::kOldPerToken},
    {"sglang:time_to_first_token_seconds", Counts::kFirstToken},
    {"sglang:inter_token_latency_seconds", Counts::kPerToken},
    {"sglang:time_per_output_token_seconds", Counts::kOldPerToken},
};

std::string_view family_of(std::string_view line) {
  const std::string_view name = line.substr(0, line.find_first_of("{ "));
  return name.ends_with("_sum") || name.ends_with("_count") || name.ends_with("_bucket")
             ? name.substr(0, name.rfind('_'))
             : name;
}

void add_to_histogram(const MetricLine& metric, double rise, TokenCounters::Latencies& times) {
  if (metric.name.ends_with("_sum")) times.seconds += rise;
  if (metric.name.ends_with("_count")) times.count += rise;
  if (const auto bound = parse_number(fact(metric.labels, "le"))) times.within[*bound] += rise;
}

}  // namespace

double TokenCounters::Latencies::later_than(double limit_s) const {
  const auto above = within.upper_bound(limit_s * (1 + 1e-9));
  return count - (above == within.begin() ? 0 : std::prev(above)->second);
}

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

TokenCounters::Rise TokenCounters::read(const std::function<bool()>& is_cancelled) {
  Rise all;
  event::Counted& counted = all.counted;
  Latencies old_per_token;  // some versions have it under both names
  double decode_s = 0;
  const std::string page = client_.fetch({.url = url_.text, .headers = key_headers(), .is_cancelled = is_cancelled});
  for (const std::string& line : split(page, '\n')) {
    const auto known = kServerMetrics.find(family_of(line));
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
    if (counts == Counts::kWaiting) all.waiting += value;
    if (counts == Counts::kDecodeSeconds) decode_s += rise;
    if (counts >= Counts::kFirstToken)
      add_to_histogram(*metric, rise,
                       counts == Counts::kFirstToken ? all.first_token
                       : counts == Counts::kPerToken ? all.per_token
                                                     : old_per_token);
  }
  if (all.per_token.within.empty()) all.per_token = old_per_token;
  if (decode_s > 0) all.per_token = {decode_s, counted.tokens.output};
  return all;
}

}  // namespace truewatt

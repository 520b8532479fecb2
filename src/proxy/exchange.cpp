#include "proxy/exchange.hpp"

namespace truewatt {

void RequestMaker::Ratio::add(double more_above, double more_below) {
  constexpr double kKept = 0.99;
  *this = {kKept * above + more_above, kKept * below + more_below};
}

NamedRequest RequestMaker::request_of(const Exchange& exchange, double now) const {
  static const ReplyWatcher kNoReply(false);
  const ReplyWatcher& reply = exchange.reply ? *exchange.reply : kNoReply;
  const StatedUsage& usage = reply.usage;
  now = std::max(reply.ready_at.value_or(now), exchange.start.value_or(-kForever));
  Request request{reply.id, {exchange.start.value_or(now), now}, reply.first_token};
  if (!reply.first_token && usage.decode_s) request.first_token = now - *usage.decode_s;
  if (request.first_token) request.first_token = std::clamp(*request.first_token, request.time.start, now);
  // An embedding's usage names no output.
  request.estimated = !usage.input_tokens || (!usage.output_tokens && reply.output_events > 0);
  const double unseen =
      !exchange.reply ? tokens_per_second_.times(request.time.length()) : tokens_per_byte_.times(reply.text_bytes());
  request.tokens.input = std::min(
      usage.input_tokens.value_or(tokens_per_byte_.times(exchange.prompt.text_bytes) + exchange.prompt.listed_numbers),
      kMostTokens);
  request.tokens.cached = std::min(usage.cached_tokens, request.tokens.input);
  request.tokens.output =
      usage.output_tokens.value_or(reply.output_events + (usage.input_tokens || exchange.is_streamed ? 0 : unseen));
  const std::string known = models_.contains(exchange.model) ? exchange.model
                            : models_.size() == 1            ? *models_.begin()
                                                             : "";
  return {std::move(request), exchange.tenant, reply.model.empty() ? known : reply.model};
}

void RequestMaker::learn_from(const Exchange& exchange, const NamedRequest& finished) {
  const Request& request = finished.request;
  constexpr std::size_t kMostModels = 1000;
  if (!finished.model.empty() && models_.size() < kMostModels) models_.insert(finished.model);
  if (request.estimated) return;
  // No token of text is shorter than a byte, so more of them are of pictures or of ids.
  if (request.tokens.input <= exchange.prompt.text_bytes && exchange.prompt.listed_numbers == 0)
    tokens_per_byte_.add(request.tokens.input, exchange.prompt.text_bytes);
  if (request.tokens.output > 0) tokens_per_second_.add(request.tokens.output, request.time.length());
}

}  // namespace truewatt

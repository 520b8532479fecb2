// The only file that knows the HTTP parser, which is slow to compile.
#include "proxy/conversation.hpp"

#include <zlib.h>

#include <boost/beast/http/parser.hpp>
#include <list>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

namespace http = boost::beast::http;
using ParseError = boost::beast::error_code;
using Take = std::function<void(std::string_view)>;

/// A body that is shown to a function, and not kept.
struct ShownBody {
  using value_type = Take;
  struct reader {  // NOLINT(readability-identifier-naming): Beast's name
    reader(auto& /*header*/, Take& its_take) : take(its_take) {}
    static void init(const boost::optional<std::uint64_t>& /*length*/, ParseError& error) { error = {}; }
    std::size_t put(boost::asio::const_buffer piece, ParseError& error) {
      error = {};
      if (take) take({static_cast<const char*>(piece.data()), piece.size()});
      return piece.size();
    }
    static void finish(ParseError& error) { error = {}; }
    Take& take;
  };
};

/// The messages that go one way.
template <bool kIsRequest>
struct Messages {
  Messages() { next(); }
  void next() {
    parser.emplace();
    parser->header_limit(Conversation::kLongestHeader);
    parser->body_limit(std::numeric_limits<std::uint64_t>::max());
  }
  /// Takes a header, or a piece of a body, off the front of `unread`.
  std::string_view advance(std::string_view& rest, ParseError& error) {
    const std::string_view taken = rest.substr(0, current().put(boost::asio::buffer(rest.data(), rest.size()), error));
    rest.remove_prefix(taken.size());
    return taken;
  }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it is optional only as it cannot be assigned
  http::parser<kIsRequest, ShownBody>& current() { return *parser; }
  std::string_view field(const std::string& name) {
    const auto value = current().get()[name];
    return {value.data(), value.size()};
  }

  std::optional<http::parser<kIsRequest, ShownBody>> parser;
  std::string unread;
};

/// For gzip and zlib. One that does not unpack shows nothing.
Take inflating(Take take) {
  const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* own) {
    inflateEnd(own);
    delete own;
  });
  inflateInit2(stream.get(), MAX_WBITS + 32);
  return [stream, take = std::move(take)](std::string_view piece) {
    std::array<char, 16384> plain{};
    stream->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
    stream->avail_in = piece.size();
    for (int status = Z_OK; status == Z_OK;) {
      stream->next_out = reinterpret_cast<Bytef*>(plain.data());
      stream->avail_out = plain.size();
      status = inflate(stream.get(), Z_SYNC_FLUSH);
      take({plain.data(), plain.size() - stream->avail_out});
    }
  };
}

/// Besides OpenAI's, there are those that servers have of their own, which use the device all the same.
bool runs_model(std::string_view path) {
  static constexpr std::array kEndings{"completions", "embeddings", "responses", "messages", "completion", "embedding",
                                       "infill",      "generate",   "chat",      "embed",    "rerank",     "score"};
  while (path.ends_with('/')) path.remove_suffix(1);
  return std::ranges::count(kEndings, path.substr(path.rfind('/') + 1)) > 0;
}

}  // namespace

class Conversation::State {
 public:
  State(const Listening& listening, bool has_metrics) : listening_(listening), has_metrics_(has_metrics) {}

  Turn from_client(std::string_view bytes, std::string& onward) {
    std::string_view rest = asking_.unread += bytes;
    for (ParseError error; !is_lost_ && !rest.empty() && error != http::error::need_more;) {
      const bool had_header = asking_.current().is_header_done();
      header_ += asking_.advance(rest, error);
      if (error == http::error::header_limit || (!had_header && header_.size() > kLongestHeader))
        return Turn::kHeaderTooLong;
      if ((error && error != http::error::need_more) || (error && rest.size() > kLongestHeader)) lose_track();
      if (is_lost_ || !asking_.current().is_header_done()) continue;
      if (!had_header && !begin_request()) return Turn::kAsksForMetrics;
      onward += std::exchange(header_, {});
      if (asking_.current().is_done()) end_request();
    }
    if (is_lost_) onward += std::exchange(header_, {}).append(std::exchange(rest, {}));
    asking_.unread = std::string(rest);
    return Turn::kPass;
  }

  void from_server(std::string_view bytes) {
    if (open_.empty()) return;
    std::string_view rest = answering_.unread += bytes;
    for (ParseError error; !open_.empty() && !rest.empty() && error != http::error::need_more;) {
      const bool had_header = answering_.current().is_header_done();
      if (!answering_.current().got_some()) answering_.current().skip(open_.front().is_head);
      answering_.advance(rest, error);
      if ((error && error != http::error::need_more) || (error && rest.size() > kLongestHeader)) return lose_track();
      if (!answering_.current().is_header_done()) continue;
      if (!had_header) begin_answer();
      if (answering_.current().is_done()) end_answer();
    }
    answering_.unread = std::string(rest);
  }

  void end(bool is_hang_up) {
    while (!open_.empty()) {
      if (auto& exchange = open_.front().exchange)
        exchange->has_failed = exchange->has_failed || (!is_hang_up && !exchange->reply);
      finish_first();
    }
  }

  [[nodiscard]] bool awaits_answer() const { return !open_.empty() || is_lost_; }
  [[nodiscard]] bool is_in_request() { return !is_lost_ && asking_.current().got_some(); }

  void each_open(const std::function<void(const Exchange&)>& visit) const {
    for (const Open& one : open_) {
      if (one.exchange && one.exchange->start && !one.exchange->has_failed) visit(*one.exchange);
    }
  }

 private:
  struct Open {
    bool is_head = false;
    std::shared_ptr<Exchange> exchange;  // null unless it runs the model
  };

  /// False if it is the proxy's to answer.
  bool begin_request() {
    constexpr std::size_t kMostOpen = 64;
    auto& request = asking_.current().get();
    const std::string target(request.target().data(), request.target().size());
    const std::string path = target.substr(0, target.find('?'));
    if (has_metrics_ && open_.empty() && request.method() == http::verb::get && path == "/metrics") return false;
    if (open_.size() == kMostOpen) return lose_track(), true;
    open_.push_back({request.method() == http::verb::head});
    if (request.method() != http::verb::post || !runs_model(path)) return true;
    asked_ = open_.back().exchange = std::make_shared<Exchange>();
    asked_->tenant = listening_.tenants.of([&](const std::string& name) { return asking_.field(name); });
    request.body() = [exchange = asked_](std::string_view piece) { exchange->prompt.take(piece); };
    return true;
  }

  void end_request() {
    asking_.next();
    if (const auto exchange = std::exchange(asked_, {})) {
      exchange->start = listening_.now();
      const nlohmann::json asked = exchange->prompt.finish();
      exchange->is_streamed = json_at(asked, "/stream") == true;
      exchange->model = json_string(asked, "/model");
    }
  }

  void begin_answer() {
    auto& answer = answering_.current().get();
    const std::shared_ptr<Exchange>& exchange = open_.front().exchange;
    if (!exchange || answer.result_int() < 200) return;
    exchange->has_failed = answer.result_int() >= 300;
    if (exchange->has_failed) return;
    const std::string type = lower(answering_.field("content-type"));
    ReplyWatcher& reply =
        exchange->reply.emplace(contains(type, "event-stream") || (exchange->is_streamed && !contains(type, "json")));
    Take take = [this, exchange, &reply](std::string_view piece) { reply.take(piece, listening_.now()); };
    const std::string encoding = lower(answering_.field("content-encoding"));
    answer.body() = encoding == "gzip" || encoding == "deflate" ? inflating(std::move(take)) : std::move(take);
  }

  void end_answer() {
    const unsigned status = answering_.current().get().result_int();
    answering_.next();
    if (status == 101) lose_track();
    if (status >= 200) finish_first();
  }

  void finish_first() {
    const std::shared_ptr<Exchange> exchange = std::move(open_.front().exchange);
    open_.pop_front();
    if (!exchange || !(exchange->start || exchange->reply || exchange->has_failed)) return;
    if (exchange->reply) exchange->reply->finish(listening_.now());
    listening_.finished(*exchange);
  }

  void lose_track() {
    if (!std::exchange(is_lost_, true)) listening_.lost_track();
    end(true);
  }

  const Listening& listening_;
  bool has_metrics_;
  bool is_lost_ = false;
  Messages<true> asking_;
  Messages<false> answering_;
  std::string header_;
  std::shared_ptr<Exchange> asked_;  // whose request is still coming
  std::list<Open> open_;
};

Conversation::Conversation(const Listening& listening, bool has_metrics)
    : state_(std::make_unique<State>(listening, has_metrics)) {}
Conversation::~Conversation() = default;
Conversation::Turn Conversation::from_client(std::string_view bytes, std::string& onward) {
  return state_->from_client(bytes, onward);
}
void Conversation::from_server(std::string_view bytes) { state_->from_server(bytes); }
void Conversation::end(bool is_hang_up) { state_->end(is_hang_up); }
bool Conversation::is_in_request() const { return state_->is_in_request(); }
bool Conversation::awaits_answer() const { return state_->awaits_answer(); }
void Conversation::each_open(const std::function<void(const Exchange&)>& visit) const { state_->each_open(visit); }

}  // namespace truewatt

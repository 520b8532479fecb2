#include "experiment/server_workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <future>
#include <list>
#include <random>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "platform/clock.hpp"

namespace truewatt {
namespace {

constexpr double kBackOffS = 0.2;

void note_request(const Reply& reply, int subject, int trial, const WorkloadContext& context) {
  event::Request request{{reply.time, subject, trial}, reply.error,          reply.tokens(),
                         reply.cached_tokens,          !reply.output_tokens, reply.input_tokens};
  if (!reply.chunk_times.empty()) request.first_token_s = reply.chunk_times.front() - reply.time.start;
  request.is_short = reply.is_short;
  context.recorder.writer().note_event(request);
}

/// Credits the interval with the part of a successful request that lies within it.
void credit(const Reply& reply, WorkInterval& stretch) {
  if (!reply.error.empty()) return;
  const double share =
      std::max(std::min(reply.time.end, stretch.time.end) - std::max(reply.time.start, stretch.time.start), 0.0) /
      reply.time.length();
  const auto chunks = static_cast<double>(
      std::ranges::count_if(reply.chunk_times, [&](double time) { return stretch.time.contains(time); }));
  stretch.iterations += share;
  stretch.output_tokens +=
      reply.tokens() * (reply.chunk_times.empty() ? share : chunks / static_cast<double>(reply.chunk_times.size()));
}

/// Whole requests, one after another.
class OneAtATime final : public Workload {
 public:
  OneAtATime(const Chat& chat, const WorkloadContext& context) : chat_(chat), context_(context) {}

  WorkInterval work(const Goal& goal, int subject, int trial) override {
    WorkInterval stretch{{context_.now(), 0}};
    do {
      const Reply reply =
          chat_.ask(client_, chat_.questions(sent_++, series_), context_.recorder.start_ns(), context_.signals);
      context_.signals.sleep(reply.error.empty() ? 0 : kBackOffS);
      note_request(reply, subject, trial, context_);
      stretch.time.end = context_.now();
      credit(reply, stretch);
      ++stretch.repeats;
      stretch.done = {stretch.time.length(), stretch.output_tokens};
    } while (stretch.repeats < goal.repeats || !goal.is_met(stretch.done));
    return stretch;
  }

 private:
  const Chat& chat_;
  WorkloadContext context_;
  HttpClient client_;
  std::size_t sent_ = 0;
  std::uint32_t series_ = std::random_device()();
};

/// When the next request is sent.
struct Arrivals {
  std::size_t concurrency = 0;  ///< whenever fewer than these are in flight; or else
  double rate = 0;              ///< so many a second,
  double speed = 0;             ///< as in the trace at this speed, or without one at Poisson times
};

/// Requests that overlap. Only the steady state counts, which starts when
/// the first wave has been answered: all that were sent before the first answer. Those in flight at its end are left to
/// finish, for their usage figures.
class Overlapping final : public Workload {
 public:
  Overlapping(const Chat& chat, const WorkloadContext& context, Arrivals arrivals)
      : chat_(chat),
        context_(context),
        concurrency_(arrivals.concurrency),
        rate_(arrivals.rate),
        speed_(arrivals.speed) {}

  [[nodiscard]] bool can_pause() const override { return false; }

  WorkInterval work(const Goal& goal, int subject, int trial) override {
    replies_.clear();
    answered_ = 0;
    next_arrival_ = context_.now();
    std::list<std::future<void>> flying;
    // Requests of one length move in waves, so the interval holds whole waves, lest it cut out their prefill.
    const std::size_t wave = std::max<std::size_t>(concurrency_, 1);
    keep_up_load(flying, [&] { return answered_ >= wave; });
    const std::size_t first_wave = rate_ > 0 ? sent_ : 0;
    const double start = keep_up_load(flying, [&] { return in_flight_.empty() || *in_flight_.begin() >= first_wave; });
    const std::size_t backlog = flying.size();
    std::size_t enough = 0;
    const double end = keep_up_load(flying, [&] {
      if (enough == 0 && context_.now() - start >= goal.seconds) enough = (answered_ / wave + 1) * wave;
      return enough > 0 && answered_ >= enough;
    });
    if (trial >= 0) warn_if_overloaded(backlog, flying.size(), end - start);
    // A full wave follows the end as one follows the start, so that a sensor's lag moves as much across both.
    keep_up_load(flying, [&] { return in_flight_.size() >= concurrency_; });
    for (auto& request : flying) request.get();
    context_.signals.check();
    WorkInterval stretch{{start, end}};
    for (const Reply& reply : replies_) {
      note_request(reply, subject, reply.time.end > start && reply.time.start < end ? trial : -1, context_);
      credit(reply, stretch);
    }
    stretch.done = {stretch.time.length(), stretch.output_tokens};
    return stretch;
  }

 private:
  static constexpr std::size_t kMostInFlight = 1024;

  /// Returns the time at which `is_over`, which is called under the lock.
  double keep_up_load(std::list<std::future<void>>& flying, const std::function<bool()>& is_over) {
    std::unique_lock lock(mutex_);
    while (!is_over()) {
      context_.signals.check();
      flying.remove_if([](auto& request) {
        return request.wait_for(std::chrono::seconds(0)) == std::future_status::ready && (request.get(), true);
      });
      if (rate_ > 0 ? context_.now() >= next_arrival_ && in_flight_.size() < kMostInFlight
                    : in_flight_.size() < concurrency_) {
        if (rate_ > 0)
          next_arrival_ +=
              speed_ > 0 ? chat_.questions.gap_after(sent_) / speed_ : std::exponential_distribution(rate_)(random_);
        in_flight_.insert(sent_);
        flying.push_back(std::async(std::launch::async, [this, prompt = sent_++] { send(prompt); }));
      } else {
        answer_came_.wait_for(lock, std::chrono::duration<double>(
                                        rate_ > 0 ? std::clamp(next_arrival_ - context_.now(), 1e-4, 0.02) : 0.02));
      }
    }
    return context_.now();
  }

  void send(std::size_t prompt) {
    HttpClient client;
    Reply reply = chat_.ask(client, chat_.questions(prompt, series_), context_.recorder.start_ns(), context_.signals);
    if (!reply.error.empty() && rate_ == 0) Clock::system().sleep(kBackOffS);
    const std::lock_guard lock(mutex_);
    replies_.push_back(std::move(reply));
    ++answered_;
    in_flight_.erase(prompt);
    answer_came_.notify_one();
  }

  void warn_if_overloaded(std::size_t before, std::size_t after, double seconds) {
    const double growth = static_cast<double>(after) - static_cast<double>(before);
    const bool fell_behind = growth > std::max(0.2 * rate_ * seconds, 4 + 4 * std::sqrt(static_cast<double>(before))) ||
                             after >= kMostInFlight;
    if (rate_ == 0 || !fell_behind || std::exchange(warned_, true)) return;
    context_.recorder.writer().note_warning(
        {WarningCode::kOverloaded, label,
         fmt::format("requests in flight grew from {} to {}, so there was no steady state", before, after),
         "lower the rate, as the latencies depend on the trial's length"});
  }

  const Chat& chat_;
  WorkloadContext context_;
  std::size_t concurrency_;
  double rate_;
  double speed_;
  std::mt19937 random_{std::random_device()()};
  std::uint32_t series_ = random_();
  double next_arrival_ = 0;
  std::size_t sent_ = 0;
  bool warned_ = false;
  std::mutex mutex_;
  std::condition_variable answer_came_;
  std::vector<Reply> replies_;
  std::set<std::size_t> in_flight_;
  std::size_t answered_ = 0;
};

/// Returns the server's count of its input.
std::optional<double> ask_until_answered(Chat& chat, const std::function<Question(int)>& question,
                                         const WorkloadContext& context, double timeout_s) {
  constexpr int kTries = 6;
  HttpClient client;
  const double start = context.now();
  for (int tries = 1;; ++tries) {
    Reply reply;
    try {
      chat.find_model(client);
      reply = chat.ask(client, question(tries - 1), context.recorder.start_ns(), context.signals);
      context.signals.check();
      note_request(reply, 0, -1, context);
    } catch (const HttpError& error) {
      reply.error = error.what();
      reply.may_be_starting = !error.outcome.connected || error.outcome.status == 503;
    }
    if (reply.error.empty()) return reply.input_tokens;
    if (tries >= kTries && !(reply.may_be_starting && context.now() - start < timeout_s)) {
      throw Error(fmt::format("all {} requests to {} failed, so there is no figure; the last: {}", tries,
                              chat.url().text, reply.error),
                  "check that the server is up, and the address, --model and OPENAI_API_KEY");
    }
    context.signals.sleep(kBackOffS);
  }
}

}  // namespace

void prime_server(Chat& chat, const WorkloadContext& context, double timeout_s) {
  if (!chat.questions.are_made_up()) {
    ask_until_answered(
        chat, [&](int number) { return chat.questions(number, 0); }, context, timeout_s);
    return;
  }
  constexpr std::size_t kFew = 8;
  constexpr std::size_t kMany = 136;
  const auto tokens_of = [&](std::size_t words) {
    return ask_until_answered(
        chat, [&](int) { return Questions::probe(words); }, context, timeout_s);
  };
  const auto few = tokens_of(kFew);
  const auto many = tokens_of(kMany);
  if (!few || !many || *many <= *few) return;
  const double per_word = (*many - *few) / (kMany - kFew);
  chat.questions.calibrate(*few - kFew * per_word, per_word);
}

std::vector<std::unique_ptr<Workload>> server_workloads(const Chat& chat, const WorkloadContext& context) {
  const ServerOptions& options = chat.options();
  std::vector<std::unique_ptr<Workload>> loads;
  const auto add = [&](std::unique_ptr<Workload> load, const std::string& key, double value, const std::string& words) {
    load->label = options.model + ", " + words;
    load->settings = {{key, value}};
    if (const auto most = chat.questions.most_tokens()) load->settings["max_tokens"] = static_cast<double>(*most);
    loads.push_back(std::move(load));
  };
  const bool has_load = !options.concurrencies.empty() || !options.rates.empty() || !options.speeds.empty();
  for (const double count : !has_load && options.trace_file.empty() ? std::vector{1.0} : options.concurrencies) {
    if (count == 1) {
      add(std::make_unique<OneAtATime>(chat, context), "concurrency", 1, "one request at a time");
    } else {
      add(std::make_unique<Overlapping>(chat, context, Arrivals{static_cast<std::size_t>(count)}), "concurrency", count,
          fmt::format("{:g} requests at a time", count));
    }
  }
  for (const double rate : options.rates)
    add(std::make_unique<Overlapping>(chat, context, Arrivals{0, rate}), "request_rate", rate,
        fmt::format("{:g} requests per second", rate));
  for (const double speed : !has_load && !options.trace_file.empty() ? std::vector{1.0} : options.speeds) {
    const double rate = speed * chat.questions.rate();
    add(std::make_unique<Overlapping>(chat, context, Arrivals{0, rate, speed}), "request_rate",
        parse_number(significant(rate, 3)).value_or(rate), fmt::format("the trace at {:g} times its speed", speed));
  }
  return loads;
}

}  // namespace truewatt

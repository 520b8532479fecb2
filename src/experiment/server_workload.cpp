#include "experiment/server_workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <future>
#include <list>
#include <random>

#include "core/base/error.hpp"

namespace truewatt {
namespace {

constexpr double kBackOffS = 0.2;

void note_request(const Reply& reply, int subject, int trial, const Stage& stage) {
  Event event{"request", reply.time, subject, trial};
  if (reply.error.empty()) {
    event.numbers = {{"output_tokens", reply.tokens()},
                     {"cached_tokens", reply.cached_tokens},
                     {"estimated", reply.output_tokens ? 0 : 1}};
    if (reply.input_tokens) event.numbers["input_tokens"] = *reply.input_tokens;
    if (!reply.chunk_times.empty()) event.numbers["first_token_s"] = reply.chunk_times.front() - reply.time.start;
  } else {
    event.texts["error"] = reply.error;
  }
  stage.recorder.writer().note_event(std::move(event));
}

/// Credits the stint with the part of a successful request that lies within it.
void credit(const Reply& reply, Stint& stint) {
  if (!reply.error.empty()) return;
  const double share =
      std::max(std::min(reply.time.end, stint.time.end) - std::max(reply.time.start, stint.time.start), 0.0) /
      reply.time.length();
  const auto chunks = static_cast<double>(
      std::ranges::count_if(reply.chunk_times, [&](double time) { return stint.time.contains(time); }));
  stint.iterations += share;
  stint.output_tokens +=
      reply.tokens() * (reply.chunk_times.empty() ? share : chunks / static_cast<double>(reply.chunk_times.size()));
}

/// Whole requests, one after another.
class OneAtATime final : public Workload {
 public:
  OneAtATime(const Chat& chat, const Stage& stage) : chat_(chat), stage_(stage) {}

  Stint work(const Goal& goal, int subject, int trial) override {
    Stint stint{{stage_.now(), 0}};
    do {
      const Reply reply = chat_.ask(client_, sent_++, stage_.recorder.start_ns(), stage_.signals);
      stage_.signals.sleep(reply.error.empty() ? 0 : kBackOffS);
      note_request(reply, subject, trial, stage_);
      stint.time.end = stage_.now();
      credit(reply, stint);
      ++stint.repeats;
      stint.done = {stint.time.length(), stint.output_tokens};
    } while (stint.repeats < goal.repeats || !goal.is_met(stint.done));
    return stint;
  }

 private:
  const Chat& chat_;
  Stage stage_;
  HttpClient client_;
  std::size_t sent_ = 0;
};

/// Requests that overlap: a set number of them, or arrivals at random. Only the steady state counts, which starts when
/// the first wave has been answered. Those in flight at its end are left to finish, for their usage figures.
class Overlapping final : public Workload {
 public:
  Overlapping(const Chat& chat, const Stage& stage, std::size_t concurrency, double rate)
      : chat_(chat), stage_(stage), concurrency_(concurrency), rate_(rate) {}

  [[nodiscard]] bool can_pause() const override { return false; }

  Stint work(const Goal& goal, int subject, int trial) override {
    replies_.clear();
    answered_ = 0;
    next_arrival_ = stage_.now();
    std::list<std::future<void>> flying;
    // Requests of one length move in waves, so the stint holds whole waves, lest it cut out their prefill.
    const std::size_t wave = std::max<std::size_t>(concurrency_, 1);
    const double start = keep_up_load(flying, [&] { return answered_ >= wave; });
    const std::size_t backlog = flying.size();
    std::size_t enough = 0;
    const double end = keep_up_load(flying, [&] {
      if (enough == 0 && stage_.now() - start >= goal.seconds)
        enough = std::max((answered_ + wave - 1) / wave, std::size_t{2}) * wave;
      return enough > 0 && answered_ >= enough;
    });
    if (trial >= 0) warn_if_overloaded(backlog, flying.size(), end - start);
    for (auto& request : flying) request.get();
    stage_.signals.check();
    Stint stint{{start, end}};
    for (const Reply& reply : replies_) {
      note_request(reply, subject, reply.time.end > start && reply.time.start < end ? trial : -1, stage_);
      credit(reply, stint);
    }
    stint.done = {stint.time.length(), stint.output_tokens};
    return stint;
  }

 private:
  static constexpr std::size_t kMostInFlight = 1024;

  /// Returns the time at which `is_over`, which is called under the lock.
  double keep_up_load(std::list<std::future<void>>& flying, const std::function<bool()>& is_over) {
    std::unique_lock lock(mutex_);
    while (!is_over()) {
      stage_.signals.check();
      flying.remove_if([](auto& request) {
        return request.wait_for(std::chrono::seconds(0)) == std::future_status::ready && (request.get(), true);
      });
      if (rate_ > 0 ? stage_.now() >= next_arrival_ && in_flight_ < kMostInFlight : in_flight_ < concurrency_) {
        next_arrival_ += rate_ > 0 ? std::exponential_distribution(rate_)(random_) : 0;
        ++in_flight_;
        flying.push_back(std::async(std::launch::async, [this, prompt = sent_++] { send(prompt); }));
      } else {
        answer_came_.wait_for(lock, std::chrono::duration<double>(
                                        rate_ > 0 ? std::clamp(next_arrival_ - stage_.now(), 1e-4, 0.02) : 0.02));
      }
    }
    return stage_.now();
  }

  void send(std::size_t prompt) {
    HttpClient client;
    Reply reply = chat_.ask(client, prompt, stage_.recorder.start_ns(), stage_.signals);
    if (!reply.error.empty() && rate_ == 0) std::this_thread::sleep_for(std::chrono::duration<double>(kBackOffS));
    const std::lock_guard lock(mutex_);
    replies_.push_back(std::move(reply));
    ++answered_;
    --in_flight_;
    answer_came_.notify_one();
  }

  void warn_if_overloaded(std::size_t before, std::size_t after, double seconds) {
    const double growth = static_cast<double>(after) - static_cast<double>(before);
    const bool fell_behind = growth > std::max(0.2 * rate_ * seconds, 4 + 4 * std::sqrt(static_cast<double>(before))) ||
                             after >= kMostInFlight;
    if (rate_ == 0 || !fell_behind || std::exchange(warned_, true)) return;
    stage_.recorder.writer().note_warning(
        {WarningCode::kOverloaded, label,
         fmt::format("requests in flight grew from {} to {}, so there was no steady state", before, after),
         "lower the rate, as the latencies depend on the trial's length"});
  }

  const Chat& chat_;
  Stage stage_;
  std::size_t concurrency_;
  double rate_;
  std::mt19937 random_{std::random_device()()};
  double next_arrival_ = 0;
  std::size_t sent_ = 0;
  bool warned_ = false;
  std::mutex mutex_;
  std::condition_variable answer_came_;
  std::vector<Reply> replies_;
  std::size_t in_flight_ = 0;
  std::size_t answered_ = 0;
};

}  // namespace

void prime_server(const Chat& chat, const Stage& stage, double patience_s) {
  constexpr int kTries = 6;
  HttpClient client;
  const double start = stage.now();
  for (int tries = 1;; ++tries) {
    const Reply reply = chat.ask(client, tries - 1, stage.recorder.start_ns(), stage.signals);
    stage.signals.check();
    note_request(reply, 0, -1, stage);
    if (reply.error.empty()) return;
    if (tries >= kTries && !(reply.may_be_starting && stage.now() - start < patience_s)) {
      throw Error(fmt::format("all {} requests to {} failed, so there is no figure; the last: {}", tries,
                              chat.url().text, reply.error),
                  "check that the server is up, and the address, --model and OPENAI_API_KEY");
    }
    stage.signals.sleep(kBackOffS);
  }
}

std::vector<std::unique_ptr<Workload>> server_workloads(const Chat& chat, const Stage& stage) {
  const ServerOptions& options = chat.options();
  std::vector<std::unique_ptr<Workload>> loads;
  const auto add = [&](std::unique_ptr<Workload> load, const std::string& key, double value, const std::string& words) {
    load->label = options.model + ", " + words;
    load->settings = {{key, value}, {"max_tokens", static_cast<double>(options.most_tokens)}};
    loads.push_back(std::move(load));
  };
  for (const double count :
       options.concurrencies.empty() && options.rates.empty() ? std::vector{1.0} : options.concurrencies) {
    if (count == 1) {
      add(std::make_unique<OneAtATime>(chat, stage), "concurrency", 1, "one request at a time");
    } else {
      add(std::make_unique<Overlapping>(chat, stage, static_cast<std::size_t>(count), 0), "concurrency", count,
          fmt::format("{:g} requests at a time", count));
    }
  }
  for (const double rate : options.rates)
    add(std::make_unique<Overlapping>(chat, stage, 0, rate), "request_rate", rate,
        fmt::format("{:g} requests per second", rate));
  return loads;
}

}  // namespace truewatt

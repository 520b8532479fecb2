#include "proxy/live_billing.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analysis/measurement_analysis.hpp"

namespace truewatt {
namespace {

constexpr double kShortestStretchS = 1;
constexpr double kLongestWaitS = 60;
/// So that billing takes at most about this share of a core.
constexpr double kShareOfCore = 0.02;
// What the prices are fitted to: the shorter of these.
constexpr double kMemoryS = 300;
constexpr std::ptrdiff_t kMemoryRequests = 2000;

}  // namespace

void LiveBilling::take_samples(const std::vector<RawSample>& samples) {
  const std::lock_guard lock(mutex_);
  if (!is_stopping_) news_.samples.insert(news_.samples.end(), samples.begin(), samples.end());
}

void LiveBilling::start(Recorder& recorder) {
  recorder.flush();
  blank_ = recorder.read();
  start_ns_ = recorder.start_ns();
  catch_up_s_ = recorder.wait_after_s(kLongestWaitS);
  samples_.resize(blank_.tracks.size());
  thread_ = std::thread([this] { run(); });
}

void LiveBilling::update(std::vector<NamedRequest> finished, std::vector<NamedRequest> in_flight, double now) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(finished, std::back_inserter(news_.finished));
  news_.in_flight = std::move(in_flight);
  news_.now = now;
  news_came_.notify_one();
}

void LiveBilling::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  news_came_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void LiveBilling::take_in(News& news) {
  for (const RawSample& raw : news.samples) {
    if (raw.count == RawSample::kFailed) continue;
    std::deque<Sample>& own = samples_.at(raw.channel);
    const double time = static_cast<double>(raw.read_ns - raw.age_ns - start_ns_) * 1e-9;
    if (own.empty() || time > own.back().time)
      own.push_back({time, static_cast<double>(raw.count) * blank_.tracks[raw.channel].channel.scale});
  }
  std::ranges::move(news.finished, std::back_inserter(requests_));
  std::ranges::sort(requests_, {}, [](const NamedRequest& one) { return one.request.time.end; });
}

void LiveBilling::forget_before(double time) {
  while (!requests_.empty() && requests_.front().request.time.end < time - catch_up_s_) requests_.pop_front();
  for (std::deque<Sample>& own : samples_) {
    while (own.size() > 2 && own[1].time < time) own.pop_front();
  }
}

void LiveBilling::bill(Interval stretch, const std::vector<NamedRequest>& in_flight) {
  const double until = stretch.end + catch_up_s_;
  Measurement recent = blank_;
  recent.command = {{}, stretch, 0, false};
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    // A counter that is read once a second needs its next reading.
    const auto end = std::ranges::upper_bound(samples_[i], until, {}, &Sample::time);
    recent.tracks[i].series =
        std::make_shared<MemorySeries>(Samples(samples_[i].begin(), end + (end != samples_[i].end() ? 1 : 0)));
  }
  Requests requests;
  const auto add = [&](const NamedRequest& one) { requests.add(one.request, one.tenant, one.model); };
  std::ranges::for_each(requests_, add);
  std::ranges::for_each(in_flight, add);
  recent.requests = std::make_shared<const Requests>(std::move(requests));
  bool is_measured = false;
  try {
    const Result result = analyze_measurement(recent, options_);
    if (result.bill) {
      ledger_.add(result, *result.bill);
      options_.resting_w = result.bill->resting_w;
      is_measured = result.complete;
    }
  } catch (const std::exception&) {
    is_measured = false;  // the requests go on, and a counter shows that this time is missing
  }
  if (!is_measured) ledger_.count(Ledger::Mishap::kUnmeasuredSecond, stretch.length());
}

void LiveBilling::run() {
  ::setpriority(PRIO_PROCESS, static_cast<id_t>(::syscall(SYS_gettid)), 10);
  double billed_until = 0;
  double pause_s = kShortestStretchS;
  for (double now = 0;;) {
    News news;
    {
      std::unique_lock lock(mutex_);
      news_came_.wait(lock, [&] { return is_stopping_ || news_.now > now; });
      if (is_stopping_) return;
      news = std::exchange(news_, {});
    }
    now = news.now;
    take_in(news);
    const auto ended_by = [&](double time) {
      return std::ranges::upper_bound(requests_, time, {}, [](auto& one) { return one.request.time.end; });
    };
    const bool is_backed_up = requests_.end() - ended_by(billed_until) > kMemoryRequests;
    double known_until = now - catch_up_s_;
    for (const NamedRequest& one : news.in_flight) known_until = std::min(known_until, one.request.time.start);
    known_until = std::max(known_until, now - kLongestWaitS);
    if (known_until - billed_until < (is_backed_up ? kShortestStretchS : pause_s)) continue;

    const std::int64_t began_ns = now_ns();
    bill({std::exchange(billed_until, known_until), known_until}, news.in_flight);
    pause_s = std::clamp(seconds_since(began_ns) / kShareOfCore, kShortestStretchS, kLongestWaitS);
    const auto billed = ended_by(billed_until);
    const double by_count =
        billed - requests_.begin() > kMemoryRequests ? (billed - kMemoryRequests)->request.time.end : -kForever;
    forget_before(std::min(std::max(billed_until - kMemoryS, by_count), billed_until - catch_up_s_));
  }
}

}  // namespace truewatt

#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "analysis/options.hpp"
#include "proxy/ledger.hpp"
#include "record/recorder.hpp"

namespace truewatt {

/// Bills one stretch of time after another, on a thread of its own, with prices fitted to the last few minutes.
/// A stretch waits for its requests to end, since only then are their tokens known.
class LiveBilling {
 public:
  explicit LiveBilling(Ledger& ledger) : ledger_(ledger) {}
  ~LiveBilling() { stop(); }
  LiveBilling(const LiveBilling&) = delete;
  LiveBilling& operator=(const LiveBilling&) = delete;

  /// The recorder's watcher.
  void take_samples(const std::vector<RawSample>& samples);
  /// Once its work has started.
  void start(Recorder& recorder);
  /// The requests that have ended since the last call, and those in flight at `now`.
  void update(std::vector<NamedRequest> finished, std::vector<NamedRequest> in_flight, double now);
  void stop();

 private:
  struct News {
    std::vector<RawSample> samples;
    std::vector<NamedRequest> finished;
    std::vector<NamedRequest> in_flight;
    double now = 0;
  };
  void run();
  void take_in(News& news);
  void bill(Interval stretch, const std::vector<NamedRequest>& in_flight);
  void forget_before(double time);

  Ledger& ledger_;
  std::mutex mutex_;
  std::condition_variable news_came_;
  News news_;
  bool is_stopping_ = false;
  std::thread thread_;

  // The thread's own.
  Measurement blank_;  // the devices and channels
  std::int64_t start_ns_ = 0;
  double catch_up_s_ = 0;
  std::vector<std::deque<Sample>> samples_;
  std::deque<NamedRequest> requests_;  // in the order of their ends
  AnalysisOptions options_{.one_thread = true, .effort = Effort::kFast};
};

}  // namespace truewatt

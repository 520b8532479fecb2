#pragma once

#include <functional>

#include "core/data/event.hpp"
#include "platform/http.hpp"

namespace truewatt {

/// The token counters on the metrics page of vLLM, SGLang or llama.cpp.
class TokenCounters {
 public:
  /// Reads them once. Throws an Error if there are none.
  explicit TokenCounters(const std::string& url);
  /// Of what was timed: the sum and the count, and how many took at most each bound.
  struct Latencies {
    double seconds = 0;
    double count = 0;
    std::map<double, double> within;

    /// Those in the bucket that holds the limit count too.
    [[nodiscard]] double later_than(double limit_s) const;
  };
  struct Rise {
    event::Counted counted;  ///< with no time set
    Latencies first_token;
    Latencies per_token;
    double waiting = 0;  ///< requests in the queue now
  };
  /// What they have risen by since the last call. Throws an Error.
  Rise read(const std::function<bool()>& is_cancelled = {});
  [[nodiscard]] const Url& url() const { return url_; }

 private:
  Url url_;
  HttpClient client_;
  std::map<std::string, double> last_;  // by series
};

}  // namespace truewatt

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
  /// What they have risen by since the last call, with no time set. Throws an Error.
  event::Counted read(const std::function<bool()>& is_cancelled = {});
  [[nodiscard]] const Url& url() const { return url_; }

 private:
  Url url_;
  HttpClient client_;
  std::map<std::string, double> last_;  // by series
};

}  // namespace truewatt

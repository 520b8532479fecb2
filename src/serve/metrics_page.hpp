#pragma once

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "core/base/text.hpp"

namespace truewatt {

using MetricLabels = std::vector<std::pair<std::string_view, std::string>>;

/// A page in Prometheus's text format.
class MetricsPage {
 public:
  void family(std::string_view name, std::string_view help, bool is_counter = false) {
    name_ = name;
    heading_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                           is_counter || name.ends_with("_total") ? "counter" : "gauge");
  }

  void sample(const MetricLabels& labels, std::optional<double> value) {
    if (!value) return;
    std::vector<std::string> pairs;
    for (const auto& [key, raw] : labels) {
      std::string& pair = pairs.emplace_back(std::string(key) + "=\"");
      for (const char c : printable(raw)) pair += c == '\\' || c == '"' ? std::string{'\\', c} : std::string(1, c);
      pair += '"';
    }
    text += fmt::format("{}{}{} {}\n", std::exchange(heading_, {}), name_,
                        pairs.empty() ? "" : "{" + join(pairs, ",") + "}", *value);
  }

  std::string text;

 private:
  std::string_view name_;
  std::string heading_;
};

constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

/// A whole answer, after which the connection closes.
inline std::string http_answer(std::string_view status, std::string_view body, std::string_view type = kMetricsType) {
  return fmt::format("HTTP/1.1 {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}", status,
                     type, body.size(), body);
}

}  // namespace truewatt

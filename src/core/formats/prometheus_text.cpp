#include "core/formats/prometheus_text.hpp"

#include <algorithm>
#include <cctype>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

std::string take_name(std::string_view& text) {
  const auto end =
      std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != ':'; });
  std::string name(text.begin(), end);
  text = trim(text.substr(name.size()));
  return name;
}

bool take_mark(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text = trim(text.substr(1));
  return true;
}

bool take_labels(std::string_view& text, Facts& labels) {
  while (!take_mark(text, '}')) {
    std::string& value = labels[take_name(text)];
    if (!take_mark(text, '=') || !text.starts_with('"')) return false;
    std::size_t at = 1;
    for (; at < text.size() && text[at] != '"'; ++at) {
      const bool escaped = text[at] == '\\' && at + 1 < text.size();
      at += escaped ? 1 : 0;
      value += escaped && text[at] == 'n' ? '\n' : text[at];
    }
    if (at == text.size()) return false;
    text = trim(text.substr(at + 1));
    take_mark(text, ',');
  }
  return true;
}

}  // namespace

std::optional<MetricLine> parse_metric_line(std::string_view line) {
  line = trim(line);
  MetricLine metric{take_name(line)};
  if (metric.name.empty() || std::isalpha(static_cast<unsigned char>(metric.name.front())) == 0) return std::nullopt;
  if (take_mark(line, '{') && !take_labels(line, metric.labels)) return std::nullopt;
  const std::vector<std::string> words = words_of(line);
  if (words.empty() || words.size() > 2) return std::nullopt;
  metric.value = parse_number(words[0]);
  if (!metric.value && words[0] != "NaN" && !words[0].ends_with("Inf")) return std::nullopt;
  if (const auto millis = words.size() == 2 ? parse_number(words[1]) : std::nullopt) metric.time_s = *millis / 1000;
  return metric;
}

}  // namespace truewatt

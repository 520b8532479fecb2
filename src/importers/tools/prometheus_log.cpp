#include <map>
#include "core/base/text.hpp"
#include "core/formats/prometheus_text.hpp"
#include "importers/common/metric_meaning.hpp"
#include "importers/readers.hpp"

namespace truewatt {

void read_prometheus_text(LogBuilder& builder) {
  MetricNames names(builder);
  for (const std::string& line : split(builder.lines.opening(), '\n'))
    names.announce(line.substr(0, line.find_first_of("{ ")));
  std::map<const LogColumn*, std::string> instance_of;
  while (const auto line = builder.next_line()) {
    if (trim(*line).starts_with('#')) continue;
    const auto metric = parse_metric_line(*line);
    if (!metric) builder.skip(quote(*line) + " is no sample", "keep other output out of the log");
    const auto meaning = metric ? names.meaning_of(metric->name, metric->labels) : std::nullopt;
    LogColumn* column = meaning ? builder.column(meaning->device, meaning->spec) : nullptr;
    if (!metric || !meaning || column == nullptr) continue;
    // Each MIG instance, and each pod that shares a GPU, repeats the whole card's figures.
    const std::string instance = fact(metric->labels, "GPU_I_ID");
    if (instance_of.try_emplace(column, instance).first->second != instance) continue;
    if (builder.lines.unterminated() && column->rows > 0) return builder.skip_cut_row();
    // OpenMetrics has seconds where Prometheus has milliseconds.
    if (metric->time_s &&
        !builder.take_stamp({.whole_s = *metric->time_s < kYear2001S / 10 ? *metric->time_s * 1000 : *metric->time_s}))
      continue;
    if (metric->labels.contains("pod") && builder.now() == column->last_time) continue;
    builder.put(column, metric->value ? std::optional(*metric->value * meaning->size) : std::nullopt);
  }
}

}  // namespace truewatt

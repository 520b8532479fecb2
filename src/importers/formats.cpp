#include "importers/formats.hpp"
#include <algorithm>
#include <array>
#include "core/base/text.hpp"
#include "core/formats/prometheus_text.hpp"

namespace truewatt {
namespace {

using Text = std::string_view;

bool has_line(Text text, const auto& matches) {
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find('\n'), text.size());
    if (matches(trim(text.substr(0, end)))) return true;
  }
  return false;
}

/// A line of a table that has all of these, and no commas as a CSV header would.
bool has_words(Text text, std::initializer_list<Text> parts) {
  return has_line(text, [&](Text line) {
    return line.find_first_of(",;") == Text::npos &&
           std::ranges::all_of(parts, [&](Text part) { return contains(line, part); });
  });
}

bool is_json(Text text) {
  constexpr std::size_t kNearStart = 2048;
  const auto opens = [&](Text line) {
    const Text after =
        trim(text.substr(static_cast<std::size_t>(line.data() - text.data()) + std::min<std::size_t>(line.size(), 1)));
    return (line.starts_with('{') && after.starts_with('"')) ||
           (line.starts_with('[') && (after.starts_with('{') || after.starts_with('[')));
  };
  return has_line(text.substr(0, kNearStart), opens) || (contains(text, "\"@odata.id\"") && contains(text, "watts\""));
}

bool is_prometheus(Text text) {
  return has_line(text, [](Text line) {
    if (line.starts_with("# type ")) return line.ends_with(" gauge") || line.ends_with(" counter");
    const auto metric =
        contains(line, "_") && (contains(line, "=\"") || contains(line, "_watts ") || contains(line, "_joules_total "))
            ? parse_metric_line(line)
            : std::nullopt;
    return metric.has_value();
  });
}

constexpr auto kFormats = std::to_array<LogFormat>({
    {"nvidia-smi-xml",
     [](Text t) { return contains(t, "<nvidia_smi_log") || contains(t, "<gpu id=") || trim(t).starts_with("<?xml"); },
     read_nvidia_xml},
    {"perf-stat", [](Text t) { return contains(t, "power/energy-") && contains(t, "joules"); }, read_perf_stat},
    {"json", is_json, read_json},
    {"nvidia-smi-q",
     [](Text t) {
       return contains(t, "=nvsmi log=") || (contains(t, "power readings") && has_words(t, {"power draw ", ":"}));
     },
     read_nvidia_query},
    {"nvidia-smi-table", [](Text t) { return contains(t, "pwr:usage/cap"); }, read_nvidia_table},
    {"nvidia-smi-pmon",
     [](Text t) {
       return has_words(t, {"#", "gpu ", " pid ", " type ", " sm "});
     },
     read_pmon},
    {"dcgmi-dmon", [](Text t) { return has_words(t, {"#entity"}) || has_words(t, {"# entity"}); }, read_dcgmi},
    {"nvidia-smi-dmon",
     [](Text t) {
       return has_words(t, {"#", "gpu ", " pwr "}) || has_words(t, {"#", "gpu ", " sm ", " enc "});
     },
     read_dmon},
    {"prometheus-text", is_prometheus, read_prometheus_text},
    {"tegrastats", [](Text t) { return contains(t, "ram ") && contains(t, "mb (lfb"); }, read_tegrastats},
    {"turbostat",
     [](Text t) {
       return has_words(t, {"pkgwatt"}) || has_words(t, {"pkg_j"}) || has_words(t, {"avg_mhz", "busy%"});
     },
     read_turbostat},
    {"amd-text",
     [](Text t) {
       return has_words(t, {"socket_power:"}) || has_words(t, {"gpu[", "power (w)"}) ||
              has_words(t, {"sclk", "mclk", "pwrcap"}) || has_words(t, {"gpu ", " power ", "gpu_t"});
     },
     read_amd_text},
    {"ipmi",
     [](Text t) {
       return contains(t, "instantaneous power reading") || has_words(t, {"current power ", ":", "watts"}) ||
              has_words(t, {"|", " watts", "| ok"});
     },
     read_ipmi},
    {"mlperf-spl",
     [](Text t) {
       return has_line(t, [](Text line) {
         return line.starts_with("time,") && line.find(",watts,") > 14 && contains(line, ",watts,") &&
                contains(line, ":");
       });
     },
     read_spl},
    {"csv", [](Text) { return true; }, read_csv},
});

}  // namespace

std::span<const LogFormat> log_formats() { return kFormats; }

Measurement read_log(LineReader& lines, const LogOptions& options, const LogFormat* format) {
  if (format == nullptr && !options.columns.empty()) format = &kFormats.back();
  if (format == nullptr) {
    const std::string opening = lower(lines.opening().substr(0, std::size_t{1} << 16U));
    format = &*std::ranges::find_if(kFormats, [&](const LogFormat& one) { return one.recognises(opening); });
  }
  LogBuilder builder(lines, options);
  builder.log.format = format->name;
  format->read(builder);
  return std::move(builder).finish();
}

}  // namespace truewatt

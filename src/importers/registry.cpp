#include "importers/registry.hpp"
#include <algorithm>
#include <cstring>
#include "core/base/text.hpp"
#include "core/formats/prometheus_text.hpp"
#include "importers/readers.hpp"
#include "importers/recording.hpp"
#include "importers/traces/otf2_trace.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

using Text = std::string_view;

/// In a long text this is several times as quick as `contains`.
bool has(Text text, Text part) { return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr; }

bool has_line(Text text, const auto& matches) {
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find('\n'), text.size());
    if (matches(trim(text.substr(0, end)))) return true;
  }
  return false;
}

/// A line of a table that has all of these, and no commas as a CSV header would.
bool has_words(Text text, std::initializer_list<Text> parts) {
  const auto has_all = [&](Text within) {
    return std::ranges::all_of(parts, [&](Text part) { return has(within, part); });
  };
  return has_all(text) &&
         has_line(text, [&](Text line) { return !contains(line, ",") && !contains(line, ";") && has_all(line); });
}

bool is_json(Text text) {
  constexpr std::size_t kNearStart = 2048;
  const auto opens = [&](Text line) {
    const Text after =
        trim(text.substr(static_cast<std::size_t>(line.data() - text.data()) + std::min<std::size_t>(line.size(), 1)));
    return (line.starts_with('{') && after.starts_with('"')) ||
           (line.starts_with('[') && (after.starts_with('{') || after.starts_with('[')));
  };
  return has_line(text.substr(0, kNearStart), opens) || (has(text, "\"@odata.id\"") && has(text, "watts\""));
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

Importer text_format(std::string_view name, bool (*recognises)(Text opening), void (*read)(LogBuilder&)) {
  return {name, [=](InputFile& file) { return recognises(file.opening()); },
          [=](InputFile& file, const LogOptions& options) {
            LogBuilder builder(file.lines(), options);
            builder.log.format = name;
            read(builder);
            return std::move(builder).finish();
          }};
}

}  // namespace

const std::vector<Importer>& importers() {
  static const std::vector<Importer> kAll{
      {"recording", [](InputFile& file) { return looks_like_recording(file.path()); },
       [](InputFile& file, const LogOptions& options) { return import_recording(file.path(), options); }},
      {"otf2", [](InputFile& file) { return !otf2_anchor_at(file.path()).empty(); },
       [](InputFile& file, const LogOptions& options) { return read_otf2(otf2_anchor_at(file.path()), options); }},
      text_format(
          "nvidia-smi-xml",
          [](Text t) { return has(t, "<nvidia_smi_log") || has(t, "<gpu id=") || trim(t).starts_with("<?xml"); },
          read_nvidia_xml),
      text_format(
          "perf-stat", [](Text t) { return has(t, "power/energy-") && has(t, "joules"); }, read_perf_stat),
      text_format(
          "powermetrics",
          [](Text t) { return has(t, "*** sampled system activity") || has(t, "*** summary system activity"); },
          read_powermetrics),
      text_format(
          "powerstat",
          [](Text t) {
            return has_words(t, {"time ", "ctxt/s", "irq/s", "watts"});
          },
          read_powerstat),
      text_format(
          "pyjoules", [](Text t) { return has(t, "begin timestamp : ") && has(t, "; duration : "); },
          read_pyjoules_lines),
      text_format("json", is_json, read_json),
      text_format(
          "nvidia-smi-q",
          [](Text t) {
            return has(t, "=nvsmi log=") || (has(t, "power readings") && has_words(t, {"power draw ", ":"}));
          },
          read_nvidia_query),
      text_format(
          "nvidia-smi-table", [](Text t) { return has(t, "pwr:usage/cap"); }, read_nvidia_table),
      text_format(
          "nvidia-smi-pmon",
          [](Text t) {
            return has_words(t, {"#", "gpu ", " pid ", " type ", " sm "});
          },
          read_pmon),
      text_format(
          "dcgmi-dmon", [](Text t) { return has_words(t, {"#entity"}) || has_words(t, {"# entity"}); }, read_dcgmi),
      text_format(
          "nvidia-smi-dmon",
          [](Text t) {
            return has_words(t, {"#", "gpu ", " pwr "}) || has_words(t, {"#", "gpu ", " sm ", " enc "});
          },
          read_dmon),
      text_format("prometheus-text", is_prometheus, read_prometheus_text),
      text_format(
          "tegrastats", [](Text t) { return has(t, "ram ") && has(t, "mb (lfb"); }, read_tegrastats),
      text_format(
          "turbostat",
          [](Text t) {
            return has_words(t, {"pkgwatt"}) || has_words(t, {"pkg_j"}) || has_words(t, {"avg_mhz", "busy%"});
          },
          read_turbostat),
      text_format(
          "amd-text",
          [](Text t) {
            return has_words(t, {"socket_power:"}) || has_words(t, {"gpu[", "power (w)"}) ||
                   has_words(t, {"sclk", "mclk", "pwrcap"}) || has_words(t, {"gpu ", " power ", "gpu_t"});
          },
          read_amd_text),
      text_format(
          "ipmi",
          [](Text t) {
            return has(t, "instantaneous power reading") || has_words(t, {"current power ", ":", "watts"}) ||
                   has_words(t, {"|", " watts", "| ok"});
          },
          read_ipmi),
      text_format(
          "mlperf-spl",
          [](Text t) {
            return has_line(t, [](Text line) {
              return line.starts_with("time,") && line.find(",watts,") > 14 && contains(line, ",watts,") &&
                     contains(line, ":");
            });
          },
          read_spl),
      text_format(
          "csv", [](Text) { return true; }, read_csv),
  };
  return kAll;
}

const Importer& importer_for(InputFile& file, const LogOptions& options) {
  const Importer& found = *std::ranges::find_if(importers(), [&](const Importer& one) { return one.recognises(file); });
  return file.is_text() && !options.columns.empty() ? importers().back() : found;
}

std::string_view InputFile::opening() {
  constexpr std::size_t kLongest = std::size_t{1} << 16U;
  if (opening_.empty()) opening_ = lower(lines().opening().substr(0, kLongest));
  return opening_;
}

InputFile InputFile::sample() const {
  return lines_ ? InputFile(LineReader(lines_->name(), memory_bytes(std::string(lines_->opening()))))
                : InputFile(path_);
}

}  // namespace truewatt

#include <algorithm>

#include <fmt/format.h>
#include <map>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

/// The report that nvidia-smi -q gives as text, and with -x as XML.
class QueryReport {
 public:
  explicit QueryReport(LogBuilder& builder) : builder_(builder) {}

  void start_gpu(std::string_view bus_id) {
    board_ = bus_id;
    gpu_ = logged_gpu(std::to_string(bus_ids_.intern(bus_id)), "",
                      {{"pci_bus_id", std::string(bus_id)}, {"driver", driver_}});
  }

  void take(std::string_view its_section, std::string_view its_key, std::string_view value) {
    const std::string section = plain(its_section);
    const std::string key = plain(its_key);
    if (key == "timestamp" && section.empty()) {
      gpu_.reset();
      is_dated_ = builder_.take_stamp(value);
    }
    if ((key == "driver_version" || key == "kmd_version") && section.empty()) driver_ = value;
    if (!gpu_ || (!is_dated_ && has_timestamps)) return;
    if (key == "product_name" && section.empty()) gpu_->name = value;
    if ((key == "serial" || key == "serial_number") && section.empty() &&
        value.find_first_of("123456789") != std::string_view::npos)
      board_ = value;
    if (key == "product_architecture") gpu_->architecture = lower(value);
    if ((key == "uuid" || key == "gpu_uuid") && section.empty()) gpu_->identity.uuid = value;
    if (section == "temperature" && (key == "gpu_temp" || key == "gpu_current_temp"))
      status(its_key, Quantity::kTemperature, value);
    if (section == "utilization" && (key == "gpu" || key == "gpu_util")) status(its_key, Quantity::kUtilization, value);
    if (key.ends_with("power_draw")) power(section, its_key, value);
  }

  bool has_timestamps = false;  ///< then what comes before the first is the end of a report that was cut

 private:
  static std::string plain(std::string_view text) {
    std::string word = lower(text);
    std::ranges::replace(word, ' ', '_');
    return word;
  }

  void status(std::string_view name, Quantity quantity, std::string_view value) {
    if (const auto number = leading_number(value); number && gpu_)
      builder_.put(*gpu_, {std::string(name), quantity}, number->number);
  }

  /// Memory is part of the GPU's figure, and the GPU is part of its module's.
  void power(const std::string& section, std::string_view name, std::string_view value) {
    if (!gpu_) return;
    const std::string key = lower(name);
    const Quantity quantity = key.starts_with("instant")   ? Quantity::kInstantPower
                              : key.starts_with("average") ? Quantity::kAveragePower
                                                           : Quantity::kDefaultPower;
    const auto watts = read_amount(value, "");
    if (section == "power_readings" || section == "gpu_power_readings") {
      builder_.put(*gpu_, {std::string(name), quantity}, watts);
    } else if (section == "module_power_readings" && watts) {
      // The GPUs of one board each give its module, so the first speaks for all.
      const Device module{fmt::format("module{}", boards_.intern(board_)), DeviceKind::kModule, gpu_->name};
      if (speaker_of_.try_emplace(board_, gpu_->id).first->second == gpu_->id)
        builder_.put(module, {std::string(name), quantity}, watts);
      builder_.device(*gpu_).parent = module.id;
    }
  }

  LogBuilder& builder_;
  NameTable bus_ids_;
  NameTable boards_;
  std::string board_;  // its serial number, or else the GPU's address
  std::map<std::string, std::string> speaker_of_;
  std::string driver_;
  std::optional<Device> gpu_;
  bool is_dated_ = false;
};

/// A log is many documents in a row, often cut at both ends, which no XML library takes. Its tags are scanned instead,
/// so entities are never expanded.
class TagScanner {
 public:
  TagScanner(QueryReport& report, const LineReader& lines) : report_(report), lines_(lines) {}

  void scan(std::string_view piece) {
    for (const char c : piece) {
      if (c == '<') {
        text_ = std::exchange(pending_, {});
      } else if (c == '>') {
        take_tag(std::exchange(pending_, {}));
      } else if (pending_.size() < kLongestText) {
        pending_ += c;
      }
    }
  }

 private:
  static constexpr std::size_t kLongestText = 256;
  static constexpr std::size_t kDeepest = 64;

  void take_tag(std::string_view tag) {
    if (tag.starts_with("!ENTITY"))
      throw Error(lines_.place() + ": the file defines XML entities, which are never expanded",
                  "give the output of nvidia-smi -q -x as it is");
    if (tag.empty() || tag.front() == '?' || tag.front() == '!' || tag.back() == '/') return;
    if (tag.starts_with('/')) {
      if (open_.empty() || open_.back() != trim(tag.substr(1))) return;
      open_.pop_back();
      if (open_.size() <= 1) report_.take(open_.empty() ? "" : open_.back(), tag.substr(1), trim(text_));
      return;
    }
    const std::string_view name = tag.substr(0, tag.find(' '));
    if (name == "gpu" && contains(tag, "\"")) report_.start_gpu(split(tag, '"').at(1));
    if (name == "gpu" || name == "nvidia_smi_log") return open_.clear();
    open_.emplace_back(name);
    if (open_.size() > kDeepest)
      throw Error(lines_.place() + ": XML is nested deeper than the limit of 64",
                  "give the output of nvidia-smi -q -x as it is");
  }

  QueryReport& report_;
  const LineReader& lines_;
  std::vector<std::string> open_;  // within the GPU's element
  std::string pending_;
  std::string text_;
};

}  // namespace

void read_nvidia_xml(LogBuilder& builder) {
  QueryReport report(builder);
  report.has_timestamps = contains(builder.lines.opening(), "<timestamp>");
  TagScanner scanner(report, builder.lines);
  while (const auto piece = builder.lines.next_piece()) scanner.scan(*piece);
}

void read_nvidia_query(LogBuilder& builder) {
  constexpr std::size_t kIndent = 4;
  QueryReport report(builder);
  report.has_timestamps = contains(builder.lines.opening(), "\nTimestamp ");
  std::string section;
  while (const auto line = builder.lines.next()) {
    const std::size_t depth = std::min(line->find_first_not_of(' '), line->size()) / kIndent;
    const std::size_t colon = line->find(" : ");
    if (colon != std::string_view::npos) {
      if (depth <= 2)
        report.take(depth == 2 ? section : "", trim(line->substr(0, colon)), trim(line->substr(colon + 3)));
    } else if (line->starts_with("GPU ")) {
      report.start_gpu(trim(line->substr(4)));
    } else if (depth == 1) {
      section = trim(*line);
    } else if (!report.has_timestamps) {
      builder.take_stamp_line(*line);
    }
  }
}

}  // namespace truewatt

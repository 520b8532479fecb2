#include <algorithm>
#include <array>
#include <map>
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/sensor/device_parts.hpp"
#include "core/sensor/presets.hpp"
#include "importers/common/metric_meaning.hpp"
#include "importers/readers.hpp"
#include "importers/tools/json_table.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

/// A number, a number in a string, or amd-smi's object of value and unit.
std::optional<double> amount_in(const Json& value, const std::string& unit) {
  if (value.is_object())
    return value.contains("value")
               ? amount_in(value["value"], value.contains("unit") ? json_string(value, "/unit") : unit)
               : std::nullopt;
  if (value.is_string()) return read_amount(value.get<std::string>(), unit);
  return value.is_number() ? read_amount(value.dump(), unit) : std::nullopt;
}

std::string text_of_json(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "";
}

constexpr std::array kListPaths{"/data/result", "/result", "/gpu_data", "/Members"};
constexpr std::array kRedfishPaths{"/PowerControl/0/PowerConsumedWatts", "/PowerControl/PowerConsumedWatts",
                                   "/PowerConsumedWatts", "/PowerWatts/Reading", "/Reading"};
constexpr std::array kAmdPaths{"/power/socket_power", "/power/average_socket_power", "/power/current_socket_power",
                               "/power_usage", "/energy/total_energy_consumption"};

bool is_scaphandre(const Json& item) {
  return item.contains("host") && item.contains("sockets") && item.contains("consumers");
}

/// Whether it is what one of the known tools writes, and not a user's own record.
bool is_of_a_tool(const Json& item) {
  if (item.is_array()) return std::any_of(item.begin(), item.end(), is_of_a_tool);
  if (!item.is_object()) return false;
  const auto has = [&](const char* path) { return !json_at(item, path).is_null(); };
  const auto is_card = [](const auto& entry) { return entry.key().starts_with("card") && entry.value().is_object(); };
  const auto items = item.items();
  return json_string(item, "/schema").starts_with("truewatt.") || json_at(item, "/metric").is_object() ||
         has("/data/resultType") || is_scaphandre(item) || item.contains("@odata.id") || item.contains("ReadingType") ||
         std::any_of(kRedfishPaths.begin(), kRedfishPaths.end() - 1, has) ||
         (item.contains("gpu") && std::ranges::any_of(kAmdPaths, has)) ||
         std::any_of(items.begin(), items.end(), is_card) || std::ranges::any_of(kListPaths, [&](const char* path) {
           return json_at(item, path).is_array() && is_of_a_tool(json_at(item, path));
         });
}

/// Python writes a failed reading so, though JSON has no such number.
std::string without_nan(std::string text) {
  for (std::size_t at = text.find(": NaN"); at != std::string::npos; at = text.find(": NaN", at))
    text.replace(at, 5, ":null");
  return text;
}

class JsonLog {
 public:
  explicit JsonLog(LogBuilder& builder) : builder_(builder), names_(builder) {}

  /// Documents follow each other, and a shell loop may have put the time between them.
  void read() {
    constexpr std::size_t kLargestDocument = std::size_t{128} << 20U;
    while (const auto piece = builder_.lines.next_piece()) {
      if (depth_ == 0 && LogBuilder::stamp_of_line(trim(*piece))) {
        stamp_line_ = trim(*piece);
        continue;
      }
      for (const char c : *piece) scan(c);
      if (text_.size() > kLargestDocument)
        throw Error(builder_.lines.place() + ": a JSON document is larger than the limit of 128 MiB",
                    "query a shorter range, and put the answers in one file");
    }
    if (depth_ > 0) builder_.skip("the JSON document is cut off", "save it again, whole");
    flush_series();
    if (table_.empty() || is_of_known_tool_) return;
    builder_.lines.replace_text(std::move(table_).to_csv(), 1);
    read_csv(builder_);
    builder_.log.format = "json";
  }

 private:
  struct Gathered {
    MetricMeaning meaning;
    std::map<double, std::optional<double>> values;
  };

  void scan(char c) {
    if (c == '\0') {
      if (!std::exchange(is_in_hole_, true)) builder_.lines.count_hole();
      std::tie(text_, depth_, in_string_) = std::tuple("", 0, false);
      return;
    }
    is_in_hole_ = false;
    if (depth_ == 0 && c != '{' && c != '[') return;
    text_ += c;
    if (in_string_) {
      in_string_ = (escaped_ || c != '"') && c != '\n';
      escaped_ = !escaped_ && c == '\\';
      return;
    }
    in_string_ = c == '"';
    depth_ += c == '{' || c == '[' ? 1 : c == '}' || c == ']' ? -1 : 0;
    if (depth_ > kDeepestJson)
      throw Error(builder_.lines.place() + ": JSON is nested deeper than the limit of 64",
                  "give a tool's output as it is");
    if (depth_ > 0) return;
    const std::string text = without_nan(std::exchange(text_, {}));
    const Json document = parse_json(text);
    if (document.is_discarded()) return builder_.skip("this is not valid JSON", "give a tool's output as it is");
    if (!is_of_a_tool(document)) return take_records(nlohmann::ordered_json::parse(text));
    is_of_known_tool_ = true;
    if (!stamp_line_.empty()) builder_.take_stamp_line(std::exchange(stamp_line_, {}));
    take(document);
  }

  void take_records(const nlohmann::ordered_json& item) {
    if (item.is_array()) std::for_each(item.begin(), item.end(), [&](const auto& one) { take_records(one); });
    if (item.is_object()) table_.add(item, stamp_line_, builder_.lines.number());
  }

  void take(const Json& item) {
    if (item.is_array()) std::for_each(item.begin(), item.end(), [&](const Json& one) { take(one); });
    if (!item.is_object()) return;
    if (json_string(item, "/schema").starts_with("truewatt."))
      throw Error(builder_.lines.name() + " is one of truewatt's results, not a log",
                  "give the recording or log that it came from, or use truewatt compare");
    if (is_scaphandre(item)) return take_scaphandre(item);
    if (item.contains("metric")) return take_series(item);
    if (!take_time(item)) return;
    for (const char* path : kListPaths) {
      if (json_at(item, path).is_array()) return take(json_at(item, path));
    }
    if (!take_redfish(item) && !take_rocm(item)) take_amd(item);
  }

  bool take_time(const Json& item) {
    for (const char* key : {"timestamp", "Timestamp", "time", "Time", "ReadingTime", "DateTime", "ts"}) {
      if (item.contains(key) && !text_of_json(item[key]).empty()) return builder_.take_stamp(text_of_json(item[key]));
    }
    return true;
  }

  void take_series(const Json& series) {
    builder_.log.format = "prometheus-json";
    Facts labels;
    if (!series["metric"].is_object()) return;
    for (const auto& [key, value] : series["metric"].items()) labels[key] = text_of_json(value);
    names_.announce(fact(labels, "__name__"));
    auto& values = series_[labels];
    const auto take_point = [&](const Json& point) {
      if (point.is_array() && point.size() == 2 && point[0].is_number())
        values.emplace_back(point[0].get<double>(), parse_number(text_of_json(point[1])));
    };
    take_point(json_at(series, "/value"));
    const Json& points = json_at(series, "/values");
    std::for_each(points.begin(), points.end(), take_point);
  }

  /// One device's readings are spread over several series when a label such as its pod changes, and repeated in
  /// several when it is shared.
  void flush_series() {
    std::map<std::pair<std::string, std::string>, Gathered> all;
    double first = kForever;
    for (const auto& [labels, points] : series_) {
      const auto meaning = names_.meaning_of(fact(labels, "__name__"), labels);
      if (!meaning) continue;
      Gathered& gathered = all.try_emplace({meaning->device.id, meaning->spec.name}, Gathered{*meaning}).first->second;
      gathered.values.insert(points.begin(), points.end());
      if (!points.empty()) first = std::min(first, gathered.values.begin()->first);
    }
    if (first < kForever) builder_.take_stamp({.whole_s = first});
    for (const auto& entry : all) {
      const MetricMeaning& meaning = entry.second.meaning;
      LogColumn* column = builder_.column(meaning.device, meaning.spec);
      for (const auto& [time, value] : entry.second.values) {
        if (builder_.take_stamp({.whole_s = time}))
          builder_.put(column, value ? std::optional(*value * meaning.size) : std::nullopt);
      }
    }
  }

  /// Further entries of PowerControl are parts of the first, and the supplies' figures are ratings.
  bool take_redfish(const Json& item) {
    const bool is_power_sensor = json_string(item, "/ReadingType") == "Power";
    for (const std::string path : kRedfishPaths) {
      if (!item.contains(Json::json_pointer(path)) || (path == "/Reading" && !is_power_sensor)) continue;
      builder_.log.format = "redfish";
      const std::string resource = json_string(item, "/@odata.id");
      Device node{"node" + std::to_string(resources_.intern(resource)), DeviceKind::kNode, json_string(item, "/Name")};
      node.labels["resource"] = resource;
      const std::string name = path == "/PowerWatts/Reading" ? "PowerWatts.Reading" : path.substr(path.rfind('/') + 1);
      builder_.put(node, {.name = name, .model = bmc_guess()}, amount_in(json_at(item, path), "W"));
      return true;
    }
    return item.contains("@odata.id");
  }

  bool take_rocm(const Json& item) {
    bool found = false;
    for (const auto& [card, fields] : item.items()) {
      if (!card.starts_with("card") || !fields.is_object()) continue;
      found = true;
      builder_.log.format = "rocm-smi-json";
      const Device gpu =
          logged_gpu(card.substr(4), json_string(fields, "/Card series") + json_string(fields, "/Card Series"));
      for (const auto& [key, value] : fields.items()) {
        if (key == "Average Graphics Package Power (W)" || key == "Current Socket Graphics Package Power (W)")
          builder_.put(gpu, {key}, amount_in(value, "W"));
        if (key == "Accumulated Energy (uJ)") builder_.put(gpu, {key, Quantity::kEnergy, "uJ"}, amount_in(value, "uJ"));
      }
    }
    return found;
  }

  void take_amd(const Json& item) {
    for (const std::string path : kAmdPaths) {
      if (!item.contains("gpu") || json_at(item, path).is_null()) continue;
      builder_.log.format = "amd-smi-json";
      const bool is_counter = path.starts_with("/energy");
      const ColumnSpec spec{path.substr(path.rfind('/') + 1), is_counter ? Quantity::kEnergy : Quantity::kPower,
                            is_counter ? "J" : "W"};
      builder_.put(logged_gpu(text_of_json(item["gpu"])), spec, amount_in(json_at(item, path), spec.unit));
    }
  }

  /// In microwatts, as a mean since the report before. The host holds its sockets, their domains and its processes.
  void take_scaphandre(const Json& report) {
    builder_.log.format = "scaphandre";
    const Json& host = report["host"];
    const std::string stamp = text_of_json(json_at(host, "/timestamp"));
    if (!stamp.empty() && !builder_.take_stamp(stamp)) return;
    const auto put = [&](const Device& device, const std::string& name, const Json& value) {
      builder_.put(device, {name, Quantity::kPower, "uW", true, device.kind != DeviceKind::kModule},
                   amount_in(value, "uW"));
    };
    put({"host", DeviceKind::kModule}, "host", host.is_object() ? json_at(host, "/consumption") : host);
    builder_.note_column("consumers", ColumnUse::kRepeats);
    for (const Json& socket : report["sockets"]) {
      const std::string number = text_of_json(json_at(socket, "/id"));
      put({"cpu" + number, DeviceKind::kCpu}, "sockets", json_at(socket, "/consumption"));
      for (const Json& domain : json_at(socket, "/domains")) {
        const std::string name = json_string(domain, "/name");
        put({name + number, kind_of_device(name)}, name, json_at(domain, "/consumption"));
      }
    }
  }

  LogBuilder& builder_;
  MetricNames names_;
  NameTable resources_;
  std::map<Facts, std::vector<std::pair<double, std::optional<double>>>> series_;
  std::string text_;
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool is_in_hole_ = false;
  bool is_of_known_tool_ = false;
  std::string stamp_line_;
  JsonTable table_;
};

}  // namespace

void read_json(LogBuilder& builder) { JsonLog(builder).read(); }

}  // namespace truewatt

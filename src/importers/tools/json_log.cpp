#include <algorithm>
#include <map>
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "importers/common/metric_meaning.hpp"
#include "importers/csv/columns.hpp"
#include "importers/readers.hpp"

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

class JsonLog {
 public:
  explicit JsonLog(LogBuilder& builder) : builder_(builder), names_(builder) {}

  /// Documents follow each other, and a shell loop may have put the time between them.
  void read() {
    constexpr std::size_t kLargestDocument = std::size_t{128} << 20U;
    while (const auto piece = builder_.lines.next_piece()) {
      if (depth_ == 0 && builder_.take_stamp_line(trim(*piece))) continue;
      for (const char c : *piece) scan(c);
      if (text_.size() > kLargestDocument)
        throw Error(builder_.lines.place() + ": a JSON document is larger than the limit of 128 MiB",
                    "query a shorter range, and put the answers in one file");
    }
    if (depth_ > 0) builder_.skip("the JSON document is cut off", "save it again, whole");
    flush_series();
  }

 private:
  struct Gathered {
    MetricMeaning meaning;
    std::map<double, std::optional<double>> values;
  };

  void scan(char c) {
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
    const Json document = parse_json(std::exchange(text_, {}));
    document.is_discarded() ? builder_.skip("this is not valid JSON", "give a tool's output as it is") : take(document);
  }

  void take(const Json& item) {
    if (item.is_array()) std::for_each(item.begin(), item.end(), [&](const Json& one) { take(one); });
    if (!item.is_object()) return;
    if (json_string(item, "/schema").starts_with("truewatt."))
      throw Error(builder_.lines.name() + " is one of truewatt's results, not a log",
                  "give the recording or log that it came from, or use truewatt compare");
    if (item.contains("metric")) return take_series(item);
    if (!take_time(item)) return;
    for (const char* path : {"/data/result", "/result", "/gpu_data", "/Members"}) {
      if (json_at(item, path).is_array()) return take(json_at(item, path));
    }
    if (!take_redfish(item) && !take_rocm(item) && !take_amd(item)) take_flat(item);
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
    for (const std::string path : {"/PowerControl/0/PowerConsumedWatts", "/PowerControl/PowerConsumedWatts",
                                   "/PowerConsumedWatts", "/PowerWatts/Reading", "/Reading"}) {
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

  bool take_amd(const Json& item) {
    bool found = false;
    for (const std::string path : {"/power/socket_power", "/power/average_socket_power", "/power/current_socket_power",
                                   "/power_usage", "/energy/total_energy_consumption"}) {
      if (!item.contains("gpu") || json_at(item, path).is_null()) continue;
      found = true;
      builder_.log.format = "amd-smi-json";
      const bool is_counter = path.starts_with("/energy");
      const ColumnSpec spec{path.substr(path.rfind('/') + 1), is_counter ? Quantity::kEnergy : Quantity::kPower,
                            is_counter ? "J" : "W"};
      builder_.put(logged_gpu(text_of_json(item["gpu"])), spec, amount_in(json_at(item, path), spec.unit));
    }
    return found;
  }

  /// JSON Lines whose keys are like the headers of a plain CSV.
  void take_flat(const Json& item) {
    std::string row;
    for (const char* key : {"gpu", "gpu_id", "index", "device"}) {
      if (item.contains(key)) row = (item[key].is_number() ? "gpu" : "") + text_of_json(item[key]);
    }
    for (const auto& [key, value] : item.items()) {
      const Column column = describe_column(key);
      if (!column.carries_energy() || value.is_structured()) continue;
      const std::string& unit = column.unit.empty() ? builder_.options.unit : column.unit;
      if (!column.size_of(unit))
        throw Error(builder_.lines.place() + ": " + quote(key) + " has no unit", "give it, such as --unit W");
      const std::string id = !row.empty() ? row : column.device.empty() ? "device0" : column.device;
      builder_.put({id, kind_of_device(id)},
                   {key, column.quantity, unit, column.per_interval || builder_.options.per_interval},
                   amount_in(value, unit));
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
};

}  // namespace

void read_json(LogBuilder& builder) { JsonLog(builder).read(); }

}  // namespace truewatt

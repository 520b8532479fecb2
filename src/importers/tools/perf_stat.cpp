#include <algorithm>
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

/// perf writes numbers as the locale does: "1,234.56", "1.234,56" or "1 234,56". Joules have two decimals.
std::optional<double> localised_number(std::string_view text) {
  const std::size_t mark = text.find_last_of(".,");
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] >= '0' && text[i] <= '9') plain += text[i];
    if (i == mark) plain += '.';
    if (std::isalpha(static_cast<unsigned char>(text[i])) != 0) return std::nullopt;
  }
  return parse_number(plain);
}

struct PerfRow {
  std::optional<double> time_s;
  std::string place;  // such as "S0"
  std::optional<double> joules;
  std::string event;
  std::optional<double> counted_s;
};

/// The words before "Joules": an optional time, an optional place with its number of CPUs, and the value.
void take_leading_words(std::vector<std::string> words, PerfRow& row) {
  const auto is_time = [](const std::string& word) {
    return word.size() > 10 && word.find_last_of(".,") == word.size() - 10;
  };
  if (words.size() > 1 && is_time(words.front())) {
    row.time_s = localised_number(words.front());
    words.erase(words.begin());
  }
  if (words.size() > 1 && std::isalpha(static_cast<unsigned char>(words.front().front())) != 0) {
    row.place = words.front();
    words.erase(words.begin(), words.begin() + (words.size() > 2 && !row.place.starts_with("CPU") ? 2 : 1));
  }
  row.joules = localised_number(join(words, ""));
}

std::optional<PerfRow> parse_perf_row(std::string_view line) {
  const std::size_t event = line.find("power/energy-");
  const std::size_t unit = line.find("Joules");
  if (event == std::string_view::npos || unit == 0 || unit > event ||
      line.find('/', event + 6) == std::string_view::npos)
    return std::nullopt;
  const std::size_t event_end = line.find('/', event + 6) + 1;
  PerfRow row{.event = std::string(line.substr(event, event_end - event))};
  if (trim(line).starts_with('{')) {
    const nlohmann::json fields = parse_json(line);
    return PerfRow{json_number(fields, "/interval"), json_string(fields, "/socket"),
                   localised_number(json_string(fields, "/counter-value")), row.event,
                   json_number(fields, "/event-runtime").value_or(0) * 1e-9};
  }
  const char separator = line[unit - 1];
  if (separator == ' ') {
    take_leading_words(words_of(line.substr(0, unit)), row);
    return row;
  }
  std::vector<std::string> words = split(line.substr(0, unit - 1), separator);
  // With -x, and decimal commas, one number takes two cells.
  if (const std::size_t n = words.size();
      separator == ',' && n > 1 && words[n - 1].size() == 2 && !contains(words[n - 1], ".")) {
    words[n - 2] += "." + words[n - 1];
    words.pop_back();
  }
  std::erase(words, "");
  take_leading_words(std::move(words), row);
  for (const std::string& cell : split(line.substr(event_end), separator)) {
    if (const auto nanoseconds = parse_number(cell); nanoseconds && !row.counted_s) row.counted_s = *nanoseconds * 1e-9;
  }
  return row;
}

/// Every value is the energy since the one before, so the first counts too. Several runs are laid end to end.
class PerfLog {
 public:
  explicit PerfLog(LogBuilder& builder) : builder_(builder) {}

  void read() {
    while (const auto line = builder_.lines.next()) {
      const std::vector<std::string> words = words_of(*line);
      if (auto row = parse_perf_row(*line)) {
        take(std::move(*row));
      } else if (contains(*line, "seconds time elapsed")) {
        end_summary(localised_number(words.front()));
      }
    }
    end_summary(std::nullopt);
    if (runs_ > 1)
      builder_.warn(WarningCode::kAssumed,
                    "it holds " + std::to_string(runs_) + " runs, which are added up and laid end to end", "");
  }

 private:
  void take(PerfRow row) {
    if (!row.time_s) {
      const auto is_same = [&](const PerfRow& other) { return other.event == row.event && other.place == row.place; };
      if (std::ranges::any_of(summary_, is_same) || summary_.size() > LogBuilder::kMostDevices)
        end_summary(std::nullopt);
      return summary_.push_back(std::move(row));
    }
    if (*row.time_s < time_in_run_s_ || runs_ == 0) start_run();
    time_in_run_s_ = *row.time_s;
    has_intervals_ = true;
    put(row);
  }

  void start_run() {
    ++runs_;
    run_start_s_ += std::exchange(time_in_run_s_, 0);
    if (runs_ == 1) builder_.take_stamp(Stamp{});
  }

  void end_summary(std::optional<double> elapsed_s) {
    // After intervals, --summary repeats their sum.
    if (summary_.empty() || has_intervals_) return summary_.clear();
    if (!elapsed_s && summary_.front().counted_s.value_or(0) > 0) {
      elapsed_s = summary_.front().counted_s;
      if (runs_ == 0)
        builder_.warn(WarningCode::kAssumed,
                      "it has no elapsed time, so the time counted is used, which is too long by the number of sockets",
                      "the energy is right regardless");
    }
    if (elapsed_s.value_or(0) > 0) {
      start_run();
      time_in_run_s_ = elapsed_s.value_or(0);
      for (const PerfRow& row : summary_) put(row);

    } else {
      builder_.skip("a summary lacks its elapsed time", "keep perf's output whole");
    }
    summary_.clear();
  }

  void put(const PerfRow& row) {
    const bool is_dram = contains(row.event, "-ram");
    const bool is_node = contains(row.event, "-psys");
    const bool is_package = contains(row.event, "-pkg");
    const std::string number = row.place.substr(std::min(row.place.find_first_of("0123456789"), row.place.size()));
    const std::string stem = is_dram                       ? "dram"
                             : is_node                     ? "psys"
                             : is_package                  ? "cpu"
                             : contains(row.event, "-gpu") ? "graphics"
                                                           : "cores";
    // Cores and graphics lie within the package.
    const bool is_part = !is_dram && !is_node && !is_package && has_package_;
    const Device device{stem + number, is_dram ? DeviceKind::kMemory : is_node ? DeviceKind::kNode : DeviceKind::kCpu};
    if (!builder_.take_stamp({.whole_s = run_start_s_ + time_in_run_s_})) return;
    LogColumn* column = builder_.column(device, {row.event, Quantity::kEnergy, "J", true, is_part});
    if (column != nullptr && column->rows == 0) column->start_at(run_start_s_);
    builder_.put(column, row.joules);
  }

  LogBuilder& builder_;
  bool has_package_ = contains(builder_.lines.opening(), "power/energy-pkg");
  std::vector<PerfRow> summary_;
  double run_start_s_ = 0;
  double time_in_run_s_ = 0;
  int runs_ = 0;
  bool has_intervals_ = false;
};

}  // namespace

void read_perf_stat(LogBuilder& builder) { PerfLog(builder).read(); }

}  // namespace truewatt

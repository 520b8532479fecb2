#include <algorithm>

#include "core/base/text.hpp"
#include "core/sensor/device_parts.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

/// Each row is a mean over the interval before it. Prose stands above the rows, and statistics below.
class Powerstat {
 public:
  explicit Powerstat(LogBuilder& builder) : builder_(builder) {}

  void read() && {
    while (const auto line = builder_.lines.next()) {
      const std::vector<std::string> words = words_of(lower(*line));
      if (words.empty()) continue;
      const auto interval = std::ranges::find(words, "second");
      if (words.front() == "running" && interval != words.end()) interval_s_ = number_in(*(interval - 1)).value_or(0);
      if (words.front() == "time" && std::ranges::count(words, "watts") > 0) take_header(words);
      // The summary says where the watts came from.
      if (words.front() == "system:" || words.front() == "cpu:") whole_.kind = kind_of_device(words.front());
      if (!header_.empty() && std::ranges::count(words.front(), ':') == 2) take_row(words);
    }
    if (!has_domains_) builder_.device(whole_).kind = whole_.kind;
  }

 private:
  static std::optional<double> number_in(const std::string& word) {
    const auto number = leading_number(word, contains(word, ",") ? ',' : '.');
    // An "E" marks a figure that powerstat doubts.
    return number && number->rest.empty() ? std::optional(number->number) : std::nullopt;
  }

  /// With -D, RAPL's domains follow the watts, and then perhaps temperatures and clocks.
  static bool is_domain(const std::string& name) {
    const PartName read = read_part_name(name);
    return read.is_plain && read.part != Part::kUnknown && read.part != Part::kCpu && read.part != Part::kGpu;
  }

  void take_header(const std::vector<std::string>& words) {
    header_ = words;
    watts_ = static_cast<std::size_t>(std::ranges::find(words, "watts") - words.begin());
    domains_end_ = watts_ + 1;
    while (domains_end_ < words.size() && is_domain(words[domains_end_])) ++domains_end_;
    has_domains_ = domains_end_ > watts_ + 1;
    for (std::size_t i = 0; i < watts_; ++i)
      builder_.note_column(words[i], i == 0 ? ColumnUse::kTime : ColumnUse::kNoPower);
    for (std::size_t i = domains_end_; i < words.size(); ++i) builder_.note_column(words[i], ColumnUse::kNoPower);
  }

  void take_row(const std::vector<std::string>& words) {
    // With -p, each process that starts or ends has a line too.
    if (words.size() > 1 && !number_in(words[1])) return;
    if (words.size() < domains_end_ || (builder_.lines.unterminated() && words.size() == domains_end_ &&
                                        words.back().find_first_of(".,") + 3 != words.back().size()))
      return builder_.skip_cut_row();
    if (!builder_.take_stamp(words.front())) return;
    for (std::size_t i = watts_; i < domains_end_; ++i) {
      const auto namesakes = std::count(header_.begin() + static_cast<std::ptrdiff_t>(watts_),
                                        header_.begin() + static_cast<std::ptrdiff_t>(i), header_[i]);
      std::string id = header_[i] + (i == watts_ || contains(header_[i], "-") ? "" : std::to_string(namesakes));
      std::erase(id, '-');
      const Device device = i == watts_ ? whole_ : Device{id, kind_of_device(id)};
      // The watts of some versions add the cores to their package.
      LogColumn* column = builder_.column(device, {.name = header_[i],
                                                   .per_interval = true,
                                                   .only_if_named = has_domains_ && i == watts_,
                                                   .zero_if_missing = i > watts_});
      if (column != nullptr && column->rows == 0 && interval_s_ > 0)
        column->start_at(builder_.now().value_or(0) - interval_s_);
      builder_.put(column, number_in(words[i]));
    }
  }

  LogBuilder& builder_;
  Device whole_{"system", DeviceKind::kOther};
  std::vector<std::string> header_;
  std::size_t watts_ = 0;
  std::size_t domains_end_ = 0;
  bool has_domains_ = false;
  double interval_s_ = 0;
};

}  // namespace

void read_powerstat(LogBuilder& builder) { Powerstat(builder).read(); }

}  // namespace truewatt

#include <algorithm>
#include <array>
#include <map>

#include "core/base/text.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

struct MacDomain {
  std::string_view label;  // how its line starts
  const char* id;
  DeviceKind kind;
  bool is_whole;
};
/// "Combined" leaves out DRAM, and only systems without that line have it. A package holds all the others.
constexpr auto kMacDomains = std::to_array<MacDomain>({
    {"cpu power:", "cpu", DeviceKind::kCpu, false},
    {"gpu power:", "gpu", DeviceKind::kGpu, false},
    {"ane power:", "ane", DeviceKind::kOther, false},
    {"dram power:", "dram", DeviceKind::kMemory, false},
    {"package power:", "soc", DeviceKind::kModule, true},
    {"intel energy model derived package power", "cpu", DeviceKind::kCpu, true},
});

/// Each block is a mean over the time that its title gives. Its stamp has whole seconds, so the lengths make the clock.
class Powermetrics {
 public:
  explicit Powermetrics(LogBuilder& builder) : builder_(builder) {}

  void read() && {
    while (const auto line = builder_.lines.next()) {
      const std::string text = lower(trim(*line));
      if (text.starts_with("*** sampled ") || text.starts_with("*** summary ")) {
        end_block();
        // A summary repeats the whole run.
        if (text.starts_with("*** sampled ") || domains_ == 0) start_block(*line);
      } else if (length_s_ > 0 && !(builder_.lines.unterminated() && !text.ends_with('w'))) {
        take_line(text);
      }
    }
    const bool is_cut = length_s_ > 0 && watts_.size() < domains_;
    is_cut ? builder_.skip_cut_row() : end_block();
  }

 private:
  void start_block(std::string_view title) {
    const std::vector<std::string> parts = split(title, '(');
    const auto length =
        parts.size() > 1 ? leading_number(parts.back(), contains(parts.back(), ",") ? ',' : '.') : std::nullopt;
    if (!length || !length->rest.starts_with("ms") || !(length->number > 0 && length->number < 1e9))
      return builder_.skip_cut_row();
    length_s_ = length->number / 1000;
    const auto stamp = parts.size() > 2 ? read_mac_stamp(parts[1].substr(0, parts[1].find(')'))) : std::nullopt;
    if (!end_) end_ = stamp.value_or(Stamp{.whole_s = length_s_}), end_->fraction_s = -length_s_;
    // A later run was appended.
    const double ahead_s = stamp ? stamp->whole_s - (end_->whole_s + end_->fraction_s + length_s_) : 0;
    is_restarted_ = stamp && ahead_s > 5 + length_s_;
    if (is_restarted_) end_ = stamp, end_->fraction_s = -length_s_;
  }

  /// "Thu Jan  1 12:00:01 2026 +0100"
  static std::optional<Stamp> read_mac_stamp(const std::string& text) {
    const std::size_t blank = text.rfind(' ');
    const auto offset_s = blank == std::string::npos ? std::nullopt : read_zone_offset(text.substr(blank + 1));
    auto stamp = read_stamp(offset_s ? text.substr(0, blank) : text);
    if (stamp && offset_s) stamp->offset_s = offset_s;
    return stamp;
  }

  void take_line(const std::string& text) {
    const auto* domain =
        std::ranges::find_if(kMacDomains, [&](const MacDomain& one) { return text.starts_with(one.label); });
    const std::size_t colon = text.rfind(':');
    if (colon == std::string::npos) return;
    // The GPU's section repeats its line.
    if (domain != kMacDomains.end()) watts_.try_emplace(domain, read_amount(text.substr(colon + 1), ""));
    if (domain == kMacDomains.end() && contains(text.substr(0, colon), " power") && text.ends_with('w'))
      builder_.note_column(text.substr(0, colon), ColumnUse::kRepeats);
  }

  void put_block(bool is_start) {
    if (!end_ || !builder_.take_stamp(*end_)) return;
    const bool has_whole = std::ranges::any_of(watts_, [](const auto& entry) { return entry.first->is_whole; });
    for (const auto& [domain, watts] : watts_) {
      Device device{domain->id, domain->kind};
      device.topology.may_be_off = true;
      const std::string name(domain->label.substr(0, domain->label.find(':')));
      const ColumnSpec spec{.name = name,
                            .unit = "mW",
                            .per_interval = true,
                            .only_if_named = has_whole && !domain->is_whole,
                            .zero_if_missing = true};
      LogColumn* const column = builder_.column(device, spec);
      if (is_start && column != nullptr && column->rows == 0) {
        column->start_at(builder_.now().value_or(0));
      } else {
        builder_.put(column, is_start ? std::nullopt : watts);
      }
    }
  }

  void end_block() {
    if (length_s_ > 0 && end_) {
      if (domains_ == 0 || is_restarted_) put_block(true);
      end_->fraction_s += length_s_;
      put_block(false);
      domains_ = std::max(domains_, watts_.size());
    }
    length_s_ = 0;
    watts_.clear();
  }

  LogBuilder& builder_;
  std::optional<Stamp> end_;  // of the block before
  double length_s_ = 0;       // 0 outside a block
  bool is_restarted_ = false;
  std::map<const MacDomain*, std::optional<double>> watts_;
  std::size_t domains_ = 0;
};

}  // namespace

void read_powermetrics(LogBuilder& builder) { Powermetrics(builder).read(); }

}  // namespace truewatt

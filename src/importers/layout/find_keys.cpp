#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/base/error.hpp"
#include "core/base/nearest.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "importers/layout/first_rows.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

constexpr std::string_view kDeviceWords =
    " device gpu card tile socket package pkg cpu core die server machine instance sensor entity metric scope target "
    "zone domain rail meter outlet plug port channel psu component appliance ";
constexpr std::string_view kWorkWords =
    " phase stage step batch iter iteration epoch rep repetition round trial run op kernel layer task event state "
    "status mode util utilization load temp temperature ";
constexpr std::string_view kIdWords = " id idx index name number num no nr label uuid ";

bool says_device(const Column& column) {
  return (column.words.size() == 1 && column.has_word(kDeviceWords)) ||
         column.has_word(" id ip mac address addr serial sn uuid ");
}

/// The rows of one poll of several devices come in a burst. Returns its size, or 1.
std::size_t rows_per_poll(FirstRows& first) {
  constexpr std::size_t kMostGpus = 16;
  constexpr double kSlowestPollS = 5;  // of one device
  std::vector<double> steps;
  for (std::size_t i = 1; i < first.times.size(); ++i) steps.push_back(first.times[i] - first.times[i - 1]);
  for (std::size_t gpus = 2; gpus <= kMostGpus && 3 * gpus <= first.times.size(); ++gpus) {
    const double gap = 0.6 * quantile(steps, 1 - 0.5 / static_cast<double>(gpus));
    std::vector<std::size_t> bursts;
    for (std::size_t i = 0, last = 0; i < steps.size(); ++i) {
      if (steps[i] > gap) bursts.push_back(i + 1 - std::exchange(last, i + 1));
    }
    const auto regular = static_cast<std::size_t>(std::ranges::count(bursts, gpus));
    if (regular < 2 || 10 * (regular + 1) < 9 * bursts.size() || quantile(steps, 0.25) > kSlowestPollS) continue;
    first.layout.poll_gap_s = gap;
    first.layout.first_turn = gpus - std::min(bursts.front(), gpus);
    return gpus;
  }
  return 1;
}

/// Whether each row is far more like the one `turns` before it than like its neighbour.
bool alternates(const FirstRows& first, std::size_t turns) {
  return first.rows.size() >= 4 * turns && std::ranges::any_of(first.layout.readings, [&](std::size_t column) {
           const Quantity quantity = first.layout.columns[column].quantity;
           if (is_status(quantity) && quantity != Quantity::kTemperature) return false;
           const std::vector<double> values = first.numbers(column);
           const auto usual_change = [&](std::size_t lag) {
             std::vector<double> changes;
             for (std::size_t i = lag; i < values.size(); ++i) changes.push_back(std::abs(values[i] - values[i - lag]));
             return median(changes);
           };
           return usual_change(1) > 0.02 * median(values) && usual_change(turns) < 0.25 * usual_change(1);
         });
}

void settle_turns(FirstRows& first, std::size_t burst) {
  constexpr std::size_t kMostByValues = 8;

  if (first.options.gpu_count > 0) {
    first.layout.turns = first.options.gpu_count;
    if (burst != first.layout.turns) first.layout.first_turn = 0, first.layout.poll_gap_s = 0;
    return;
  }
  const bool is_gpu = first.layout.from_nvidia_smi() || std::ranges::any_of(first.layout.columns, [](auto& c) {
                        return c.carries_energy() && c.device == "gpu";
                      });
  const bool has_fine_times =
      first.share_of_steps([](double step) { return std::abs(step - std::round(step)) > 1e-4; }) > 0;
  if (burst > 1 && (alternates(first, burst) || (first.layout.from_nvidia_smi() && has_fine_times))) {
    first.layout.turns = burst;
    first.layout.assumptions.push_back(
        fmt::format("its rows come in bursts of {0} with no column to tell them apart, and are taken for {0} devices "
                    "in turn; --gpu-count overrules that",
                    burst));
    return;
  }
  // nvidia-smi stamps the GPUs of one poll within milliseconds. Values alone would mistake aliasing for turns.
  if (first.layout.from_nvidia_smi() && first.share_of_steps([](double step) { return step > 0.1; }) > 0.9) return;
  std::size_t suspected = is_gpu ? burst : 1;
  for (std::size_t turns = 2; turns <= kMostByValues && suspected == 1 && is_gpu; ++turns)
    suspected = alternates(first, turns) ? turns : 1;
  if (suspected == 1) return;
  throw Error(fmt::format("{}: the rows look as if they came from {} GPUs in turn, and no column tells them apart",
                          first.place, suspected),
              fmt::format("give --gpu-count {}, or --gpu-count 1 if there is one; next time add index to "
                          "nvidia-smi's --query-gpu list",
                          suspected));
}

/// Looks for the fewest columns that leave one row per device and poll.
class KeySearch {
 public:
  KeySearch(FirstRows& first, bool has_bursts)
      : first_(first), layout_(first.layout), rows_(first.rows), group_(rows_.size()), poll_(rows_.size()) {
    std::map<double, std::size_t> poll_at;
    for (std::size_t i = 0; i < first.times.size(); ++i) {
      const bool is_in_burst =
          has_bursts && i > 0 && std::abs(first.times[i] - first.times[i - 1]) <= layout_.poll_gap_s;
      poll_[i] = is_in_burst ? poll_[i - 1] : poll_at.try_emplace(first.times[i], i).first->second;
    }
    if (first.times.empty()) std::iota(poll_.begin(), poll_.end(), 0);
  }

  void run() && {
    const std::vector<std::string>& given = first_.options.keys;
    for (const std::string& name : given) {
      const auto found = std::ranges::find_if(layout_.columns,
                                              [&](const Column& column) { return lower(column.name) == lower(name); });
      if (found == layout_.columns.end()) {
        std::vector<std::string> names(layout_.columns.size());
        std::ranges::transform(layout_.columns, names.begin(), &Column::name);
        throw UsageError("--by: there is no column " + quote(name),
                         did_you_mean(name, names) + "spell it as the header does, without a unit");
      }
      add(static_cast<std::size_t>(found - layout_.columns.begin()));
    }
    if (layout_.metric) add(*layout_.metric);
    for (const bool is_sure : {true, false}) {
      for (std::size_t i = 0; i < layout_.columns.size() && given.empty(); ++i) {
        if (is_candidate(i) && (layout_.columns[i].role == Role::kIdentity) == is_sure && is_named_key(i)) add(i);
      }
    }
    const bool may_guess = given.empty() && first_.options.gpu_count == 0;
    while (may_guess && add_best_unnamed()) {
    }
    for (std::size_t i = 0; i < layout_.columns.size() && may_guess && layout_.dialect == Dialect::kPlain; ++i) {
      if (is_candidate(i) && count_of(group_) == 1 && rotates(i)) add_rotating(i);
    }
    if (layout_.units) add(*layout_.units, false);
    for (const std::size_t i : layout_.readings) layout_.columns[i].is_shared = is_shared(i);
  }

 private:
  using Groups = std::vector<std::size_t>;  // per row

  [[nodiscard]] bool is_candidate(std::size_t i) const {
    const Role role = layout_.columns[i].role;
    return (role == Role::kIdentity || role == Role::kIgnored || role == Role::kFact) && i != layout_.time &&
           i != layout_.date && i != layout_.units && !layout_.is_key(i);
  }

  [[nodiscard]] Groups split_by(std::size_t column, const Groups& before) const {
    std::map<std::pair<std::size_t, std::string_view>, std::size_t> number_of;
    Groups groups;
    for (std::size_t i = 0; i < rows_.size(); ++i)
      groups.push_back(number_of.try_emplace({before[i], rows_[i][column]}, number_of.size()).first->second);
    return groups;
  }
  [[nodiscard]] static std::size_t count_of(const Groups& groups) {
    return groups.empty() ? 0 : std::ranges::max(groups) + 1;
  }
  [[nodiscard]] std::size_t labels_in(std::size_t column) const {
    return count_of(split_by(column, Groups(rows_.size())));
  }

  /// Rows that are not their device's first in their poll.
  [[nodiscard]] std::size_t clashes(const Groups& groups) const {
    std::set<std::pair<std::size_t, std::size_t>> seen;
    for (std::size_t i = 0; i < rows_.size(); ++i) seen.emplace(poll_[i], groups[i]);
    return rows_.size() - seen.size();
  }

  void add(std::size_t column, bool may_name = true) {
    if (layout_.is_key(column)) return;
    const Groups groups = split_by(column, group_);
    const auto is_host = [&](const RowKey& key) { return layout_.columns[key.column].fact == "host"; };
    const bool is_first =
        std::ranges::all_of(layout_.keys, is_host) &&
        std::ranges::all_of(layout_.readings, [&](std::size_t i) { return layout_.columns[i].device.empty(); });
    const bool tells_more = count_of(groups) > std::max<std::size_t>(count_of(group_), 1);
    layout_.keys.push_back({column, may_name && (tells_more || is_first)});
    group_ = groups;
  }

  /// 0, 1, 2 and so on, as against a load or a temperature.
  [[nodiscard]] bool counts_things(std::size_t column) const {
    const std::vector<double> values = first_.numbers(column);
    const auto [least, most] = std::ranges::minmax(values);
    return least <= 1 && most < 2.0 * static_cast<double>(labels_in(column)) + 2 &&
           std::ranges::all_of(values, [](double x) { return x == std::round(x); });
  }

  /// Its labels come round again and again, or each has all of the log's time to itself.
  [[nodiscard]] bool runs_side_by_side(std::size_t column) const {
    constexpr double kLongestTurn = 16;
    const auto changes = [&](std::size_t i) { return rows_[i][column] != rows_[i - 1][column]; };
    const double changing = first_.share_where(1, changes);
    const double going_back = first_.times.empty() ? 0 : first_.share_where(1, [&](std::size_t i) {
      return changes(i) && first_.times[i] < first_.times[i - 1];
    });
    const auto rows = static_cast<double>(rows_.size());
    const bool comes_round =
        changing * kLongestTurn >= 1 && changing * rows >= 1.5 * static_cast<double>(labels_in(column));
    return comes_round || (going_back > changing / 2 && changing * 2 < 1);
  }

  [[nodiscard]] bool is_named_key(std::size_t i) const {
    const Column& column = layout_.columns[i];
    const bool is_identity = column.role == Role::kIdentity;
    if (layout_.dialect != Dialect::kPlain || rows_.empty()) return is_identity;
    const bool has_only_such_words = std::ranges::all_of(column.words, [](const std::string& word) {
      return contains(kDeviceWords, " " + word + " ") || contains(kIdWords, " " + word + " ");
    });
    const bool says_id = column.has_word(kIdWords) && column.has_word(kDeviceWords);
    if (!is_identity && !(column.has_word(kDeviceWords) && has_only_such_words)) return false;
    const bool is_numeric = first_.is_numeric(i);
    // "index" may number the rows, and "gpu" may be a load in percent.
    if (!first_.varies(i))
      return is_identity ? column.fact != "index" : (says_id || !is_numeric) && column.role != Role::kFact;
    if (is_numeric && !says_id && column.fact != "host" && !counts_things(i) &&
        !(column.fact == "gpu" && clashes(split_by(i, group_)) == 0 && clashes(group_) > 0))
      return false;
    const bool is_snapshot = clashes(Groups(rows_.size())) + 1 == rows_.size() || first_.times.empty();
    return (is_snapshot && column.fact != "index") ||
           (2 * labels_in(i) <= rows_.size() + 1 &&
            (runs_side_by_side(i) || clashes(split_by(i, group_)) < clashes(group_)));
  }

  /// As where each process of a GPU has a row with the power of all.
  [[nodiscard]] bool only_repeats_readings() const {
    const double clashing =
        first_.share_where(1, [&](std::size_t i) { return poll_[i] == poll_[i - 1] && group_[i] == group_[i - 1]; });
    const auto repeats = [&](std::size_t i) {
      return poll_[i] == poll_[i - 1] && group_[i] == group_[i - 1] &&
             std::ranges::all_of(layout_.readings, [&](std::size_t k) { return rows_[i][k] == rows_[i - 1][k]; });
    };
    return clashing > 0 && first_.share_where(1, repeats) == clashing &&
           std::ranges::any_of(layout_.readings, [&](std::size_t k) { return first_.varies(k); });
  }

  bool add_best_unnamed() {
    constexpr std::size_t kMostTried = 64;
    const std::size_t before = clashes(group_);
    if (10 * before < rows_.size() || before == 0 || only_repeats_readings()) return false;
    const std::size_t polls = std::set<std::size_t>(poll_.begin(), poll_.end()).size();
    std::optional<std::size_t> best;
    std::size_t fewest = before;
    for (std::size_t i = 0; i < std::min(layout_.columns.size(), kMostTried); ++i) {
      if (!is_candidate(i) || (first_.is_numeric(i) && !counts_things(i) && !layout_.columns[i].has_word(" id pid ")))
        continue;
      const Groups groups = split_by(i, group_);
      const std::size_t left = clashes(groups);
      // A device has a row in most polls, and a phase or a step does not.
      const bool is_steady =
          10 * (rows_.size() - left) >= 7 * polls * count_of(groups) && (polls > 1 || !first_.is_numeric(i));
      if (is_steady && left < fewest && count_of(groups) > count_of(group_))
        std::tie(best, fewest) = std::pair(i, left);
    }
    if (!best) return false;
    add(*best);
    layout_.assumptions.push_back(
        fmt::format("rows of one time differ in column {}, so that is taken to name their devices; --by names the "
                    "columns that do, and --gpu-count 1 says that there is one device",
                    quote(layout_.columns[*best].header)));
    return true;
  }

  /// Whether a few labels come strictly in turn, as where devices are polled one after the other.
  [[nodiscard]] bool rotates(std::size_t column) const {
    constexpr std::size_t kLongestRound = 64;
    if (layout_.columns[column].has_word(kWorkWords) || !first_.varies(column)) return false;
    if (first_.is_numeric(column) && !says_device(layout_.columns[column]) && !counts_things(column)) return false;
    const auto again = std::find_if(rows_.begin() + 1, rows_.end(),
                                    [&](const auto& row) { return row[column] == rows_.front()[column]; });
    const auto round = static_cast<std::size_t>(again - rows_.begin());
    return round > 1 && round <= kLongestRound && 4 * round <= rows_.size() && labels_in(column) == round &&
           first_.share_where(round, [&](std::size_t i) { return rows_[i][column] == rows_[i - round][column]; }) > 0.9;
  }

  void add_rotating(std::size_t i) {
    const Column& column = layout_.columns[i];
    if (says_device(column)) return add(i);
    throw Error(fmt::format("{}: column {} has {} values in turn, which may name devices or the phases of one",
                            first_.place, quote(column.header), labels_in(i)),
                fmt::format("give --by {} to add them up as devices, or --gpu-count 1 if there is one device",
                            shell_word(column.name)));
  }

  /// Whether it is of the machine, and not of the device that the row is about.
  [[nodiscard]] bool is_shared(std::size_t at) const {
    const Column& column = layout_.columns[at];
    const Part part = read_part_name(column.device).part;
    if (!column.carries_energy() || column.kind || column.device.empty() || part == Part::kGpu || part == Part::kMemory)
      return false;
    const auto is_of_gpus = [&](const RowKey& key) {
      return layout_.columns[key.column].fact == "gpu" || layout_.columns[key.column].has_word(" gpu ");
    };
    const bool is_of_host = part == Part::kCpu || part == Part::kPackage || part == Part::kDram || part == Part::kNode;
    if (is_of_host && (layout_.from_nvidia_smi() || std::ranges::any_of(layout_.keys, is_of_gpus))) return true;
    const auto host = std::ranges::find(layout_.columns, "host", &Column::fact) - layout_.columns.begin();
    const auto are_neighbours = [&](std::size_t i) {
      return poll_[i] == poll_[i - 1] && group_[i] != group_[i - 1] &&
             (host == std::ssize(layout_.columns) || rows_[i][host] == rows_[i - 1][host]);
    };
    const double neighbours = first_.share_where(1, are_neighbours);
    const bool is_keys_own = std::ranges::any_of(layout_.keys, [&](const RowKey& key) {
      return kind_of_device(layout_.columns[key.column].name) == kind_of(part) && part != Part::kUnknown;
    });
    return neighbours > 0 && !is_keys_own && first_.varies(at) && first_.share_where(1, [&](std::size_t i) {
      return are_neighbours(i) && rows_[i][at] == rows_[i - 1][at];
    }) == neighbours;
  }

  FirstRows& first_;
  CsvLayout& layout_;
  const CsvRows& rows_;
  Groups group_;
  std::vector<std::size_t> poll_;
};

}  // namespace

void settle_keys(FirstRows& first) {
  const std::size_t burst = rows_per_poll(first);
  KeySearch(first, burst > 1).run();
  const auto tells_apart = [&](const RowKey& key) {
    return first.varies(key.column) || (first.layout.columns[key.column].role == Role::kIdentity &&
                                        (first.rows.empty() || !says_absent(first.rows.front()[key.column])));
  };
  if (std::ranges::none_of(first.layout.keys, tells_apart)) settle_turns(first, burst);
}

}  // namespace truewatt

#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include "core/data/log_account.hpp"
#include "core/data/measurement.hpp"
#include "importers/common/packed_series.hpp"

namespace truewatt {

/// Whether a reading lasts until the next row, however late that comes.
enum class Holding { kNever, kIfRowsShowIt, kAlways };

struct ColumnSpec {
  std::string name;  ///< as the log has it, which is what --column takes
  Quantity quantity = Quantity::kPower;
  std::string unit = "W";
  bool per_interval = false;   ///< each value covers the time since the one before
  bool only_if_named = false;  ///< for the reason `unused`
  ModelPrior model;            ///< if the format tells; else the device's name may
  std::string header;          ///< another spelling for --column
  double stated_share = 0;     ///< as in ChannelUncertainty
  ColumnUse unused = ColumnUse::kRepeats;
  bool zero_if_missing = false;  ///< its tool writes 0 throughout for a device that is not there
  Holding holding = Holding::kNever;
  Steps steps = Steps::kPolled;

  [[nodiscard]] ValueKind kind() const {
    if (is_power(quantity)) return per_interval ? ValueKind::kMean : ValueKind::kSample;
    return per_interval || steps == Steps::kSummed ? ValueKind::kStep : ValueKind::kCounter;
  }
};

/// The values of one column for one device, in watts, joules or a status's unit.
class LogColumn {
 public:
  LogColumn(std::string its_device, ColumnSpec its_spec) : device(std::move(its_device)), spec(std::move(its_spec)) {}

  /// Times must not go back, unless `keep_unsorted` was called.
  void add(double time, std::optional<double> value) {
    if (rows++ == 0) first_time_ = time;
    repeats_times_ = repeats_times_ || time == last_time;
    last_time = time;
    if (is_plain_ && value) return series_->append({time, *value});
    add_otherwise(time, value);
  }
  /// Adds it only if it is a number, and later than all before.
  [[gnu::always_inline]] bool add_usual(double time, double value) {
    if (!(time > last_time) || !is_plain_ || rows == 0 || std::isnan(value)) return false;
    ++rows;
    last_time = time;
    series_->append({time, value});
    return true;
  }
  /// A status has no use for a value before this time.
  [[nodiscard]] double due() const { return due_; }
  void keep_unsorted() { is_unsorted_ = true, is_plain_ = false; }
  /// When the interval of the first value began.
  void start_at(double time) { start_ = time; }
  /// Values per interval and held readings become a counter, and rows that share a coarse stamp are spread out. Call it
  /// once. Throws an Error.
  Track finish(const std::string& file, std::vector<Warning>& warnings);

  std::string device;
  ColumnSpec spec;
  std::size_t rows = 0;
  double last_time = -kForever;

 private:
  void add_otherwise(double time, std::optional<double> value);
  void add_status(Sample sample);
  void hold(Track& track, const std::string& file, std::vector<Warning>& warnings) const;

  std::shared_ptr<PackedSeries> series_ = std::make_shared<PackedSeries>();
  Samples loose_;  // what needs more work at the end; NaN is absent
  std::size_t absent_ = 0;
  std::vector<double> absent_times_;  // where a reading may hold
  std::optional<double> start_;
  double first_time_ = 0;
  double due_ = -kForever;
  bool is_plain_ = !is_status(spec.quantity) && !spec.per_interval;
  bool is_unsorted_ = false;
  bool repeats_times_ = false;
};

}  // namespace truewatt

#pragma once

#include <optional>
#include <string>
#include "importers/common/log_builder.hpp"

namespace truewatt {

/// What a Prometheus series measures.
struct MetricMeaning {
  Device device;
  ColumnSpec spec;
  double size = 1;  ///< watts or joules per number
};

/// Tells series apart by their names and labels. Exporters' metrics overlap in ways that only their names show.
class MetricNames {
 public:
  explicit MetricNames(const LogBuilder& builder) : builder_(builder) {}
  /// Call first for every name, as far as they are known.
  void announce(const std::string& name);
  /// Nothing for a series that is no reading of a device. Throws an Error if it has no name and no --unit.
  std::optional<MetricMeaning> meaning_of(const std::string& name, const Facts& labels);

 private:
  [[nodiscard]] std::optional<MetricMeaning> by_unit(const std::string& name, const Facts& labels) const;

  const LogBuilder& builder_;
  NameTable uuids_;
  NameTable unknown_;
  bool has_known_ = false;
};

}  // namespace truewatt

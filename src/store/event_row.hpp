#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/data/measurement.hpp"
#include "core/formats/facts.hpp"

namespace truewatt {

/// A row of the table of events. docs/recordings.md lists the kinds, and the details of each.
struct EventRow {
  std::string kind;
  event::Head head;
  std::map<std::string, double> numbers;
  Facts texts;

  /// `arguments` are those of the recording's command.
  void mask_secrets(const std::vector<std::string>& arguments);
  /// Its numbers and texts, as one JSON object.
  [[nodiscard]] std::string details() const;
  /// Returns false if that is no such object.
  bool read_details(std::string_view json);
};

EventRow row_of(const Event& event);
EventRow row_of(const ProcessActivity& use);
EventRow row_of(const Plan& plan);
/// Adds it to the recording's events or plan. A kind that this version does not know is passed over.
void add_row(const EventRow& row, Measurement& recording);

}  // namespace truewatt

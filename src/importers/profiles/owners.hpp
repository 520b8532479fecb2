#pragma once

#include "importers/profiles/profile_trace.hpp"

namespace truewatt {

/// Finds the operators and annotations in which each piece of a trace's work was launched. It sorts the trace's
/// launches and ranges.
class OwnerSearch {
 public:
  explicit OwnerSearch(ProfileTrace& trace);

  /// Indices into the trace's ranges, from the outermost in. They hold until the next call.
  const std::vector<int>& ranges_around(const ProfileTrace::Work& work);

 private:
  /// -1 if there is none.
  [[nodiscard]] int innermost_at(ProfileTrace::Thread thread, double time) const;

  ProfileTrace& trace_;
  std::vector<int> by_link_;
  std::map<std::int32_t, ProfileTrace::Thread> main_thread_;  // by process
  std::vector<int> found_;
};

}  // namespace truewatt

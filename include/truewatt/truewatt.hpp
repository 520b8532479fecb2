#pragma once

#include "truewatt.h"

namespace truewatt {

/// Marks a region from here to the end of the scope. `name` must stay valid for as long.
class ScopedRegion {
 public:
  explicit ScopedRegion(const char* name) noexcept : name_(name) { truewatt_begin(name_); }
  ~ScopedRegion() { truewatt_end(name_); }
  ScopedRegion(const ScopedRegion&) = delete;
  ScopedRegion& operator=(const ScopedRegion&) = delete;

  void count(const char* unit, double amount) const noexcept { truewatt_count(name_, unit, amount); }

 private:
  const char* name_;
};

}  // namespace truewatt

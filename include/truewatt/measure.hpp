#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "measure.h"

namespace truewatt {

/// Measures from its construction until `stop`; measure.h has the details. Failures throw std::runtime_error.
class Meter {
 public:
  explicit Meter(const std::vector<std::string>& options = {}) {
    std::vector<const char*> list;
    list.reserve(options.size() + 1);
    for (const std::string& option : options) list.push_back(option.c_str());
    list.push_back(nullptr);
    handle_.reset(checked(truewatt_start(list.data())));
  }

  truewatt_total stop() { return *checked(truewatt_stop(handle_.get())); }
  std::string json() { return checked(truewatt_json(handle_.get())); }
  std::string text() { return checked(truewatt_text(handle_.get())); }

 private:
  template <typename Value>
  static Value* checked(Value* value) {
    if (value == nullptr) throw std::runtime_error(truewatt_error());
    return value;
  }

  std::unique_ptr<truewatt_measurement, void (*)(truewatt_measurement*)> handle_{nullptr, truewatt_free};
};

}  // namespace truewatt

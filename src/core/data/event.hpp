#pragma once

#include <map>
#include <string>

#include "core/data/channel.hpp"
#include "core/time/interval.hpp"

namespace truewatt {

/// Something that an experiment did while it recorded. docs/recordings.md lists the kinds.
struct Event {
  std::string kind;
  Interval time;
  int subject = -1;  ///< which of the things under test
  int trial = -1;
  std::map<std::string, double> numbers;
  Facts texts;

  [[nodiscard]] double number(const std::string& key, double otherwise = 0) const {
    return numbers.contains(key) ? numbers.at(key) : otherwise;
  }
  [[nodiscard]] std::string text(const std::string& key) const { return fact(texts, key); }
};

}  // namespace truewatt

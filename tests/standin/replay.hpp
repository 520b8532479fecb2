#pragma once

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace standin {

/// A real card's readings, from the file that STANDIN_REPLAY names. Its first line is the card's name and its second
/// the driver's version. Each other has a column's name, a time on this machine's clock, and the driver's number.
class Replay {
 public:
  struct Reading {
    double time;
    unsigned value;
  };

  Replay() {
    const char* path = std::getenv("STANDIN_REPLAY");
    std::ifstream file(path == nullptr ? "" : path);
    std::getline(file, name);
    std::getline(file, driver);
    std::string column;
    for (Reading reading{}; file >> column >> reading.time >> reading.value;) columns_[column].push_back(reading);
  }

  [[nodiscard]] bool is_on() const { return !columns_.empty(); }

  /// At least the first; none if the card had no such column.
  [[nodiscard]] std::span<const Reading> until(const std::string& column, double time) const {
    const auto found = columns_.find(column);
    if (found == columns_.end()) return {};
    const std::vector<Reading>& all = found->second;
    return {all.begin(), std::max(std::ranges::upper_bound(all, time, {}, &Reading::time), all.begin() + 1)};
  }

  std::string name;
  std::string driver;

 private:
  std::map<std::string, std::vector<Reading>> columns_;
};

}  // namespace standin

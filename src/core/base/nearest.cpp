#include "core/base/nearest.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

/// The optimal string alignment distance: letters added, dropped, replaced or swapped with a neighbour.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> last = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> second_last = std::exchange(last, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], second_last[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names) {
  constexpr std::size_t kLongest = 200;
  const auto bare = [](std::string_view name) {
    return lower(name.substr(std::min(name.find_first_not_of('-'), name.size())));
  };
  const std::string word = bare(typed.substr(0, kLongest));
  const std::size_t most = std::max<std::size_t>(word.size() / 3, 1);
  std::size_t least = most + 1;
  const std::string* nearest = nullptr;
  for (const std::string& name : names) {
    const std::string other = bare(name.substr(0, kLongest));
    const bool is_its_start = word.size() > 2 && other.starts_with(word);
    const std::size_t distance = std::min(edit_distance(word, other), is_its_start ? most : least);
    if (distance < least) std::tie(least, nearest) = std::pair(distance, &name);
  }
  return nearest == nullptr ? "" : "did you mean " + quote(*nearest) + "? ";
}

}  // namespace truewatt

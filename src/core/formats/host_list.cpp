#include "core/formats/host_list.hpp"
#include <fmt/format.h>
#include "core/base/text.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostHosts = 1'000'000;

/// Each of `stems` followed by each number in "01-03,7".
std::vector<std::string> with_numbers(const std::vector<std::string>& stems, std::string_view ranges) {
  std::vector<std::string> names;
  for (const std::string& stem : stems) {
    for (const std::string& range : split(ranges, ',')) {
      const std::vector<std::string> ends = split(range, '-');
      const double first = ends.empty() ? -1 : parse_number(ends.front()).value_or(-1);
      const double last = ends.empty() ? -1 : parse_number(ends.back()).value_or(-1);
      if (first < 0 || last < first || last > 1e15 || last - first + static_cast<double>(names.size()) > kMostHosts)
        return {};
      for (auto n = static_cast<long>(first); n <= static_cast<long>(last); ++n)
        names.push_back(fmt::format("{}{:0{}}", stem, n, ends.front().size()));
    }
  }
  return names;
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view list) {
  std::vector<std::string> hosts;
  while (!list.empty()) {
    std::vector<std::string> names{""};
    while (!list.empty() && list.front() != ',') {
      const std::size_t end = list.front() == '[' ? list.find(']') : 0;
      if (end == std::string_view::npos) return {};
      if (end > 0) {
        names = with_numbers(names, list.substr(1, end - 1));
      } else {
        for (std::string& name : names) name += list.front();
      }
      list.remove_prefix(end + 1);
    }
    if (names.empty() || hosts.size() + names.size() > kMostHosts) return {};
    hosts.insert(hosts.end(), names.begin(), names.end());
    list.remove_prefix(list.empty() ? 0 : 1);
  }
  return hosts;
}

std::string describe_ranges(const std::vector<int>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return describe_some(ranges);
}

std::string describe_some(const std::vector<std::string>& names, std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) text += (i > 0 ? ", " : "") + printable(names[i]);
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

bool comes_before(const std::string& a, const std::string& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; }

}  // namespace truewatt

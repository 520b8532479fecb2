#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace truewatt {

/// "n[01-03,7],login" gives n01, n02, n03, n7 and login, as Slurm means it. Empty if it is no such list, or names over
/// a million hosts.
std::vector<std::string> expand_host_list(std::string_view list);
/// Rising numbers as "0-3, 7".
std::string describe_ranges(const std::vector<int>& numbers);
/// The first few, and how many more there are.
std::string describe_some(const std::vector<std::string>& names, std::size_t most = 8);
/// So that "n2" comes before "n10".
bool comes_before(const std::string& a, const std::string& b);

}  // namespace truewatt

#pragma once

#include <string>

namespace truewatt {

enum class Killed { kNew, kAll };

/// Lines that name the recordings which killed runs have left without -o. Empty if there are none.
std::string describe_killed_runs(Killed which);

}  // namespace truewatt

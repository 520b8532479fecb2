#pragma once

#include "marks/layout.hpp"

namespace truewatt::marks {

/// Whether the environment says that `truewatt run` measures this process.
bool is_invited();
/// Maps that measurement's memory. Without a header if it cannot be reached.
Memory attach();

}  // namespace truewatt::marks

#pragma once

#include <string>

namespace truewatt {

/// "scale<float>" from "void scale<float>(float*, int)", or from its symbol.
std::string kernel_name(const std::string& symbol);

}  // namespace truewatt

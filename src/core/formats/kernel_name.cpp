#include "core/formats/kernel_name.hpp"
#include <cxxabi.h>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace truewatt {

std::string kernel_name(const std::string& symbol) {
  int status = 0;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, &status) : nullptr, std::free);
  std::string_view name = plain ? plain.get() : std::string_view(symbol);
  if (name.starts_with("void ")) name.remove_prefix(5);
  for (int depth = 0; name.size() > 1 && (depth > 0 || name.ends_with(')'));) {
    depth += name.back() == ')' ? 1 : name.back() == '(' ? -1 : 0;
    name.remove_suffix(1);
    if (depth == 0) break;
  }
  return std::string(name);
}

}  // namespace truewatt

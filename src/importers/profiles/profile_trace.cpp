#include "importers/profiles/profile_trace.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/formats/kernel_name.hpp"

namespace truewatt {
namespace {

/// "aten::mm, seq = 12, op_id = 7" and "ProfilerStep#31".
std::string_view without_call_number(std::string_view name) {
  for (const std::string_view key : {", seq = ", ", op_id = ", ", sizes = ", ", stashed seq = ", ", input_op_ids = "})
    name = name.substr(0, name.find(key));
  const std::size_t last = name.find_last_not_of("0123456789");
  return last > 0 && last + 1 < name.size() && last != std::string_view::npos && name[last] == '#'
             ? name.substr(0, last)
             : name;
}

}  // namespace

int ProfileTrace::name_for(std::string_view text, RegionKind kind) {
  constexpr std::size_t kLongestName = 8191;
  text = text.substr(0, kLongestName);
  if (kind == RegionKind::kKernel && text.ends_with(".kd")) text.remove_suffix(3);
  const std::string own =
      kind == RegionKind::kKernel ? kernel_name(std::string(text)) : std::string(without_call_number(text));
  const int name = names.intern(own.empty() ? "(unnamed)" : own);
  // A compiled operator has the name of its kernel.
  kinds.resize(names.size(), kind);
  kinds[name] = std::max(kinds[name], kind);
  return name;
}

void ProfileTrace::count_event() {
  if (++events_ > kMostEvents)
    throw Error(file + " has more than the limit of 50 million kernels, launches and ranges", "profile fewer steps");
}

}  // namespace truewatt

#include "core/data/exclusion.hpp"

#include <array>

namespace truewatt {
namespace {

struct Wording {
  std::string_view before;
  std::string_view after;
};

// In the order of Reason. Recordings hold these words, so they cannot change.
constexpr auto kWordings = std::to_array<Wording>({
    {"is part of the node"},
    {"is part of the CPU's package"},
    {"is part of "},
    {"holds other devices"},
    {"holds a GPU that is left out"},
    {"lies outside the boundary"},
    {"is not named by --gpu"},
    {"is hidden by "},
    {"is not open to this job"},
    {"is shared, as the job holds only part of the node"},
    {"shares its socket with a GPU"},
    {"is a second view of "},
    {"repeats a quicker sensor"},
    {"is counted on ", ", where it has the same UUID"},
    {"may overlap any other device; --devices can name it"},
    {"may hold the others; name its column 'node power' if it is the whole node"},
    {"holds other columns"},
    {"is the sum of other columns"},
    {"was asleep throughout"},
    {"gave no usable readings"},
    {"may lie within or around another device"},
    {"is not named by --devices"},
    {"cannot be right beside its own parts"},
    {""},
});
static_assert(kWordings.size() == static_cast<std::size_t>(Exclusion::Reason::kOther) + 1);

}  // namespace

std::string describe(const std::optional<Exclusion>& exclusion) {
  if (!exclusion) return "";
  const auto& [before, after] = kWordings.at(static_cast<std::size_t>(exclusion->reason));
  return std::string(before) + exclusion->other + std::string(after);
}

std::optional<Exclusion> exclusion_from(std::string_view description) {
  for (std::size_t i = 0; i < kWordings.size() && !description.empty(); ++i) {
    const auto& [before, after] = kWordings[i];
    if (!description.starts_with(before) || !description.substr(before.size()).ends_with(after)) continue;
    const std::size_t length = description.size() - before.size() - after.size();
    return Exclusion{static_cast<Exclusion::Reason>(i), std::string(description.substr(before.size(), length))};
  }
  return std::nullopt;
}

}  // namespace truewatt

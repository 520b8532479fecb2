#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace truewatt {

/// Why a total leaves a device out.
struct Exclusion {
  enum class Reason {
    kPartOfNode,
    kPartOfPackage,
    kPartOf,
    kHoldsOthers,
    kHoldsExcludedGpu,
    kOutsideBoundary,
    kNotSelected,
    kHidden,
    kNotOpenToJob,
    kSharedNode,
    kSharedSocket,
    kSecondView,
    kSlowerView,
    kCountedElsewhere,
    kMayOverlap,
    kMayHoldOthers,
    kHoldsColumns,
    kSumOfColumns,
    kAsleep,
    kUnreadable,
    kUnplaced,
    kNotChosen,
    kImpossible,
    kOther,
  };
  Reason reason = Reason::kOther;
  std::string other;  ///< the device, node or variable that the reason names
};

/// Per device; nothing for one that is in the total.
using Exclusions = std::vector<std::optional<Exclusion>>;

/// What follows "it" in a sentence, and what JSON and recordings hold. Empty for none.
std::string describe(const std::optional<Exclusion>& exclusion);
std::optional<Exclusion> exclusion_from(std::string_view description);

}  // namespace truewatt

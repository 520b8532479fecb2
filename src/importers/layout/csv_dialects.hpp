#pragma once

#include <vector>
#include "importers/layout/columns.hpp"

namespace truewatt {

enum class Dialect {
  kPlain,
  kNvidiaSmi,
  kPowerGadget,
  kHwinfo,
  kGpuZ,
  kRocmSmi,
  kAmdSmi,
  kZeusWindows,
  kZeusPower,
  kPmt,
  kCodeCarbon,
  kPyJoules,
  kPowerJoular,
  kSacct
};
template <>
struct Names<Dialect> {
  static constexpr auto kAll = std::to_array<std::string_view>(
      {"csv", "nvidia-smi-csv", "intel-power-gadget", "hwinfo", "gpu-z", "rocm-smi-csv", "amd-smi-csv", "zeus-windows",
       "zeus-power", "pmt", "codecarbon", "pyjoules", "powerjoular", "sacct"});
};

/// Tells from a header which tool wrote the file, and corrects the columns by what is known of that tool.
Dialect apply_dialect(std::vector<Column>& columns, char separator);

}  // namespace truewatt

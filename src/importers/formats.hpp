#pragma once

#include <span>
#include <string>
#include <string_view>
#include "importers/common/log_builder.hpp"

namespace truewatt {

struct LogFormat {
  std::string_view name;
  bool (*recognises)(std::string_view opening);  ///< given in small letters
  void (*read)(LogBuilder& builder);
};

/// In the order in which they are tried. The last takes anything.
std::span<const LogFormat> log_formats();

/// Reads another tool's log, in the format that its content shows unless one is given. Throws an Error that names file
/// and line.
Measurement read_log(LineReader& lines, const LogOptions& options, const LogFormat* format = nullptr);

// One file each.
void read_csv(LogBuilder& builder);
void read_zeus_windows(LogBuilder& builder);
void read_nvidia_xml(LogBuilder& builder);
void read_nvidia_query(LogBuilder& builder);
void read_nvidia_table(LogBuilder& builder);
void read_dmon(LogBuilder& builder);
void read_pmon(LogBuilder& builder);
void read_dcgmi(LogBuilder& builder);
void read_prometheus_text(LogBuilder& builder);
void read_json(LogBuilder& builder);
void read_amd_text(LogBuilder& builder);
void read_tegrastats(LogBuilder& builder);
void read_turbostat(LogBuilder& builder);
void read_perf_stat(LogBuilder& builder);
void read_ipmi(LogBuilder& builder);
void read_spl(LogBuilder& builder);

}  // namespace truewatt

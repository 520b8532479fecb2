#pragma once

#include "importers/common/log_builder.hpp"

namespace truewatt {

// The readers of text, one file each.
void read_csv(LogBuilder& builder);
void read_powermetrics(LogBuilder& builder);
void read_powerstat(LogBuilder& builder);
void read_pyjoules_lines(LogBuilder& builder);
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

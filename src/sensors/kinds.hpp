#pragma once

#include "sensors/sensor_options.hpp"
#include "sensors/source.hpp"

namespace truewatt {

// Each is in the file of its name. It adds its sources, or says why it has none. One that the user asked for by
// address throws an Error instead.
void discover_nvidia(Discovery& discovery, const SensorOptions& options);
void discover_amd(Discovery& discovery, const SensorOptions& options);
void discover_intel(Discovery& discovery, const SensorOptions& options);
void discover_dcgm(Discovery& discovery, const SensorOptions& options);
void discover_rapl(Discovery& discovery, const SensorOptions& options);
void discover_acpi(Discovery& discovery, const SensorOptions& options);
void discover_jetson(Discovery& discovery, const SensorOptions& options);
void discover_hwmon(Discovery& discovery, const SensorOptions& options);
void discover_battery(Discovery& discovery, const SensorOptions& options);
void discover_cray(Discovery& discovery, const SensorOptions& options);
void discover_ipmi(Discovery& discovery, const SensorOptions& options);
void discover_daemon(Discovery& discovery, const SensorOptions& options);
void discover_redfish(Discovery& discovery, const SensorOptions& options);
void discover_meter(Discovery& discovery, const SensorOptions& options);

}  // namespace truewatt

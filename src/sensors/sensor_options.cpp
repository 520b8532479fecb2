#include "sensors/sensor_options.hpp"

#include "core/base/text.hpp"
#include "sensors/discover.hpp"

namespace truewatt {

void bind_sensors(Options& options, SensorOptions& sensors) {
  options.text("--simulate", "PRESET", "Use a simulated device in place of real sensors", sensors.simulate);
  const Options::Section section(options, "Sensors");
  options.list("--sensors", "KIND,...", "Look only for these: " + join(sensor_kinds(), ", "), sensors.kinds);
  options.list("--devices", "ID,...", "Read only these devices, as truewatt sensors names them", sensors.devices);
  options.list("--channels", "NAME,...", "Read only these channels, such as energy or gpu0/power", sensors.channels);
  const Options::Section meters(options, "Meters and exporters");
  options.text("--redfish", "URL", "Read the node's power from this BMC", sensors.redfish.url);
  options
      .reads(options.text("--redfish-credentials", "FILE",
                          "A file of user:password; by default TRUEWATT_REDFISH_USER and _PASSWORD",
                          sensors.redfish.credentials_file))
      .needs = "--redfish";
  options
      .reads(options.text("--redfish-ca", "FILE", "Trust this certificate for the BMC", sensors.redfish.authority_file))
      .needs = "--redfish";
  options.flag("--redfish-insecure", "Send the credentials without verifying the BMC", sensors.redfish.insecure).needs =
      "--redfish";
  options.text("--dcgm-exporter", "URL", "Read GPUs from this running dcgm-exporter", sensors.dcgm_exporter);
  options.texts("--meter", "LINE", "A shell line or a pipe that prints the node's watts, a line each", sensors.meters);
}

}  // namespace truewatt

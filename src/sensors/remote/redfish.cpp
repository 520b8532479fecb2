
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "platform/http.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

/// Where a reading is: a resource, and a path within it.
struct RedfishReading {
  std::string resource;
  std::string pointer;
  double scale = 1;
};
/// Several are a node's power supplies, and add up.
using RedfishReadings = std::vector<RedfishReading>;

void add_credentials(const RedfishOptions& options, HttpRequest& request) {
  request.user = environment("TRUEWATT_REDFISH_USER").value_or("");
  request.password = environment("TRUEWATT_REDFISH_PASSWORD").value_or("");
  if (options.credentials_file.empty()) return;
  const std::string text = text_in(options.credentials_file);
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos || contains(text, "\n"))
    throw Error("cannot read user:password from " + printable(options.credentials_file),
                "put that one line in it, and chmod 600 it");
  request.user = text.substr(0, colon);
  request.password = text.substr(colon + 1);
}

std::string origin_of(const Url& url) { return url.text.substr(0, url.text.size() - url.path.size()); }

class Bmc {
 public:
  explicit Bmc(const RedfishOptions& options)
      : url(parse_url(contains(options.url, "://") ? options.url : "https://" + options.url, "--redfish")) {
    add_credentials(options, request_);
    const bool is_loopback = url.host == "localhost" || url.host == "127.0.0.1" || url.host == "::1";
    if (!url.is_secure && !is_loopback && !options.insecure && !request_.user.empty())
      throw UsageError("--redfish: plain HTTP would show the password to the network",
                       "use https, or add --redfish-insecure");
    request_.verify_certificate = !options.insecure;
    request_.authority_file = options.authority_file;
    request_.headers = {"Accept: application/json"};
  }

  /// Throws an Error. A link or a redirect can lead only to a path on the same server.
  nlohmann::json get(std::string path) {
    constexpr int kMostRedirects = 3;
    if (!path.starts_with('/')) return {};
    for (int redirects = 0;; ++redirects) {
      request_.url = origin_of(url) + path;
      try {
        return parse_json(client_.fetch(request_));
      } catch (const HttpError& error) {
        const std::string& location = error.outcome.location;
        const std::size_t slash = location.find('/', location.find("//") + 2);
        if (redirects == kMostRedirects || slash == std::string::npos ||
            origin_of(parse_url(location, "the BMC's redirect")) != origin_of(url))
          throw;
        path = location.substr(slash);
      }
    }
  }

  /// Null if it cannot be had.
  nlohmann::json try_get(const std::string& path) {
    try {
      return get(path);
    } catch (const Error&) {
      return {};
    }
  }

  std::optional<double> read(const RedfishReadings& readings) {
    double sum = 0;
    for (const RedfishReading& reading : readings) {
      const auto value = json_number(try_get(reading.resource), reading.pointer);
      if (!value) return std::nullopt;
      sum += *value * reading.scale;
    }
    return readings.empty() || std::abs(sum) > 1e15 ? std::nullopt : std::optional(sum);
  }

  Url url;

 private:
  HttpRequest request_;
  HttpClient client_;
};

std::string link_to(const nlohmann::json& resource, const std::string& name) {
  return json_string(resource, "/" + name + "/@odata.id");
}

/// From all of the collection's pages.
std::vector<std::string> members_of(Bmc& bmc, nlohmann::json page) {
  constexpr std::size_t kMostMembers = 512;
  std::vector<std::string> links;
  for (std::size_t before = 0; !page.is_null(); page = bmc.try_get(json_string(page, "/Members@odata.nextLink"))) {
    for (const nlohmann::json& member : json_at(page, "/Members")) {
      const std::string link = json_string(member, "/@odata.id");
      if (links.size() < kMostMembers && std::ranges::count(links, link) == 0) links.push_back(link);
    }
    if (std::exchange(before, links.size()) == links.size()) break;
  }
  return links;
}

/// Makers mark it by its context, or by a name such as "Total Power", "PWR_SYSTEM" or "Node" that names no part.
bool covers_chassis(const nlohmann::json& sensor) {
  const std::string context = json_string(sensor, "/PhysicalContext");
  const std::string name = lower(json_string(sensor, "/Name") + " " + json_string(sensor, "/Id"));
  const auto names_any = [&](const std::string& text, std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return contains(text, word); });
  };
  if (context == "Chassis") return true;
  if (names_any(name + lower(context), {"gpu", "cpu", "mem", "accel", "fan", "subsystem"})) return false;
  return names_any(name, {"total", "system"}) || name.starts_with("node ");
}

RedfishReadings total_among_sensors(Bmc& bmc, const nlohmann::json& chassis) {
  for (const std::string& link : members_of(bmc, bmc.try_get(link_to(chassis, "Sensors")))) {
    if (const std::string name = lower(link); !contains(name, "power") && !contains(name, "pwr")) continue;
    const nlohmann::json sensor = bmc.try_get(link);
    if (covers_chassis(sensor) && json_string(sensor, "/ReadingType") == "Power" && json_number(sensor, "/Reading"))
      return {{link, "/Reading"}};
  }
  return {};
}

RedfishReadings supplies_of(Bmc& bmc, const nlohmann::json& chassis) {
  RedfishReadings supplies;
  for (const std::string& link :
       members_of(bmc, bmc.try_get(link_to(bmc.try_get(link_to(chassis, "PowerSubsystem")), "PowerSupplies")))) {
    const RedfishReading input{link_to(bmc.try_get(link), "Metrics"), "/InputPowerWatts/Reading"};
    if (bmc.read({input})) supplies.push_back(input);
  }
  return supplies;
}

RedfishReadings power_of(Bmc& bmc, const nlohmann::json& chassis) {
  for (const RedfishReading& reading : {RedfishReading{link_to(chassis, "EnvironmentMetrics"), "/PowerWatts/Reading"},
                                        {link_to(chassis, "Power"), "/PowerControl/0/PowerConsumedWatts"}}) {
    if (bmc.read({reading})) return {reading};
  }
  const RedfishReadings sensor = total_among_sensors(bmc, chassis);
  return sensor.empty() ? supplies_of(bmc, chassis) : sensor;
}

/// A counter in kWh moves in steps too coarse to be of use beside a power reading.
RedfishReadings energy_of(Bmc& bmc, const nlohmann::json& chassis, bool has_power) {
  const RedfishReadings joules{{link_to(chassis, "EnvironmentMetrics"), "/EnergyJoules/Reading"}};
  const RedfishReadings kwh{{link_to(chassis, "EnvironmentMetrics"), "/EnergykWh/Reading", 3.6e6}};
  return bmc.read(joules) ? joules : !has_power && bmc.read(kwh) ? kwh : RedfishReadings{};
}

struct Chassis {  // NOLINT(bugprone-exception-escape): within the JSON library
  std::string link;
  nlohmann::json resource;
  RedfishReadings power;
  RedfishReadings energy;
};

bool is_part_of_node(const nlohmann::json& chassis) {
  constexpr std::array kKinds{"Component", "Module", "Zone", "StorageEnclosure"};
  return std::ranges::count(kKinds, json_string(chassis, "/ChassisType")) > 0;
}

/// A BMC also lists boards within the node, and sometimes the enclosure around it.
Chassis chassis_of_node(Bmc& bmc) {
  const bool is_named = contains(bmc.url.path, "/Chassis/");
  std::vector<Chassis> found;
  for (const std::string& link :
       is_named ? std::vector{bmc.url.path} : members_of(bmc, bmc.get("/redfish/v1/Chassis"))) {
    Chassis chassis{link, is_named ? bmc.get(link) : bmc.try_get(link)};
    if (is_part_of_node(chassis.resource)) continue;
    chassis.power = power_of(bmc, chassis.resource);
    chassis.energy = energy_of(bmc, chassis.resource, !chassis.power.empty());
    if (!chassis.power.empty() || !chassis.energy.empty()) found.push_back(std::move(chassis));
  }
  if (found.empty())
    throw Error(bmc.url.text + " has no chassis with a power reading that covers a whole node",
                "check the BMC's power monitoring and its licence, or use --meter");
  const auto holds_no_system = [](const Chassis& one) {
    return json_at(one.resource, "/Links/ComputerSystems").empty();
  };
  if (!std::ranges::all_of(found, holds_no_system)) std::erase_if(found, holds_no_system);
  if (found.size() == 1) return found.front();
  std::vector<std::string> links;
  for (const Chassis& chassis : found) links.push_back(printable(chassis.link));
  throw Error(bmc.url.text + " has several chassis that could be this node",
              "end the address with one of " + join(links, ", "));
}

}  // namespace

void discover_redfish(Discovery& discovery, const SensorOptions& options) {
  if (options.redfish.url.empty()) return;
  const auto bmc = std::make_shared<Bmc>(options.redfish);
  Chassis chassis;
  try {
    chassis = chassis_of_node(*bmc);
  } catch (const HttpError& error) {
    if (error.outcome.untrusted)
      throw Error(error.what(), "give the BMC's certificate with --redfish-ca, or add --redfish-insecure");
    if (error.outcome.status / 10 == 40)
      throw Error(
          error.what(),
          "check the address, and --redfish-credentials or TRUEWATT_REDFISH_USER and TRUEWATT_REDFISH_PASSWORD");
    throw;
  }
  const auto source = std::make_shared<FileSource>();
  source->is_slow = true;
  source->shortest_wait_s = 0.48;
  source->timeout_s = 0.6;
  source->devices.push_back({"redfish", DeviceKind::kNode, json_string(chassis.resource, "/Model"), "",
                             local_identity(chassis.link, bmc->url.host), "redfish"});
  const auto add = [&](Quantity quantity, const RedfishReadings& readings, ModelPrior model) {
    const auto read = [bmc, readings]() -> std::optional<std::int64_t> {
      const auto value = bmc->read(readings);
      return value ? std::optional(std::llround(*value * 1000)) : std::nullopt;
    };
    if (!readings.empty())
      source->add(quantity, "Redfish " + readings.front().pointer.substr(1), 1e-3, read, std::move(model));
  };
  add(Quantity::kPower, chassis.power, bmc_guess());
  add(Quantity::kEnergy, chassis.energy, {.candidates = {{.period_s = 1}}});
  discovery.sources.push_back(source);
}

}  // namespace truewatt

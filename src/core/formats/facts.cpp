#include "core/formats/facts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

std::string text_of(const std::string& value) { return value; }
std::string text_of(const std::vector<std::string>& values) { return join(values, ","); }
std::string text_of(int value) { return value == 0 ? "" : std::to_string(value); }
std::string text_of(const std::optional<Exclusion>& value) { return describe(value); }
std::string text_of(const std::optional<bool>& value) { return !value ? "" : *value ? "on" : "off"; }
template <typename Value>
std::string text_of(const std::optional<Value>& value) {
  if constexpr (std::is_enum_v<Value>) {
    return value ? std::string(name_of(*value)) : "";
  } else {
    return value ? fmt::format("{}", *value) : "";
  }
}

void parse(const std::string& text, std::string& value) { value = text; }
void parse(const std::string& text, std::vector<std::string>& values) { values = split(text, ','); }
void parse(const std::string& text, int& value) {
  value = static_cast<int>(std::clamp(parse_number(text).value_or(0), 0.0, 1e7));
}
void parse(const std::string& text, std::optional<int>& value) { parse(text, value.emplace()); }
void parse(const std::string& text, std::optional<double>& value) { value = parse_number(text); }
void parse(const std::string& text, std::optional<Exclusion>& value) { value = exclusion_from(text); }
void parse(const std::string& text, std::optional<bool>& value) { value = text == "on"; }
template <typename Enum>
void parse(const std::string& text, std::optional<Enum>& value) {
  value = from_name<Enum>(text);
}

struct FactWriter {
  void operator()(const std::string& key, const auto& value) {
    if (std::string text = text_of(value); !text.empty()) facts[key] = std::move(text);
  }
  void operator()(const std::string& key, bool value, const char* word) {
    (*this)(key, std::string(value ? word : ""));
  }
  Facts facts;
};

/// Takes out each fact that it has read.
struct FactReader {
  void operator()(const std::string& key, auto& value) {
    if (const auto found = facts.extract(key); found && !found.mapped().empty()) parse(found.mapped(), value);
  }
  void operator()(const std::string& key, bool& value, const char* /*word*/) { value = facts.erase(key) > 0; }
  Facts facts;
};

// One list per type serves both ways. Stored files hold these keys, so they cannot change.

void each_fact(Device& device, auto& field) {
  field("boot_id", device.identity.boot_id);
  field("pci_bus_id", device.identity.pci_address);
  field("nvml_index", device.identity.nvml_index);
  field("host", device.identity.host);
  field("driver", device.driver);
  field("architecture", device.architecture);
  field("apart", device.apart);
  field("default_limit_w", device.limits.default_w);
  field("min_limit_w", device.limits.min_w);
  field("max_limit_w", device.limits.max_w);
  field("critical_limit_w", device.limits.critical_w);
  field("limit_file", device.limits.file);
  field("includes_cpu", device.topology.includes_cpu, "yes");
  field("integrated", device.topology.integrated, "yes");
  field("may_be_off", device.topology.may_be_off, "yes");
  field("zone", device.topology.rapl_zone);
  field("partitions", device.topology.partition_mode);
  field("second_die", device.topology.second_die);
  field("persistence", device.persistence);
  field("compute_mode", device.compute_mode);
}

void each_fact(HostInfo& host, auto& field) {
  field("hostname", host.name);
  field("launcher", host.launch.launcher);
  field("node", host.launch.node);
  field("rank", host.launch.rank);
  field("ranks", host.launch.ranks);
  field("job", host.launch.job);
  field("node_list", host.launch.node_list);
  field("restart", host.launch.restart);
  field("job_cpus", host.launch.job_cpus);
  field("clock_error_s", host.clock.kernel_error_s);
  field("clock_by_mpi", host.clock.asked_mpi, "asked");
  for (const auto& [when, against] : {std::pair{"init", &host.clock.at_init}, {"final", &host.clock.at_finalize}}) {
    field(fmt::format("clock_{}_at_s", when), against->at_s);
    field(fmt::format("clock_{}_offset_s", when), against->offset_s);
    field(fmt::format("clock_{}_error_s", when), against->error_s);
  }
}

void each_fact(Selection& selection, auto& field) {
  field("gpu", selection.gpus);
  field("boundary", selection.boundary);
  field("node-factor", selection.scaling.node_factor);
  field("pue", selection.scaling.pue);
  field("price", selection.scaling.price_per_kwh);
  field("carbon", selection.scaling.grams_per_kwh);
}

void each_fact(Plan& plan, auto& field) {
  field("server", plan.server);
  field("model", plan.model);
  field("region", plan.region);
  field("server_gpus", plan.server_gpus);
  field("gpus", plan.gpus);
  field("sweep", plan.goal.objective);
  field("max_slowdown", plan.goal.most_slowdown);
  field("max_ttft_s", plan.goal.most_first_token_s);
  field("max_tpot_s", plan.goal.most_per_token_s);
}

void each_fact(Parameters& parameters, auto& field) { field("command", parameters.command); }

Facts facts_in(auto value, Labels labels = {}) {
  FactWriter writer{std::move(labels)};
  each_fact(value, writer);
  return std::move(writer.facts);
}

Labels take_facts(Facts facts, auto& value) {
  FactReader reader{std::move(facts)};
  each_fact(value, reader);
  return std::move(reader.facts);
}

/// The one key "uuid" holds both kinds of identity. A GPU's comes with its prefix, or from some exporters without.
bool is_makers_uuid(const std::string& text) {
  return text.starts_with("GPU-") ||
         (text.size() == 36 && text.find_first_not_of("0123456789abcdef-") == std::string::npos);
}

}  // namespace

Facts to_facts(const Device& device) {
  Facts facts = facts_in(device, device.labels);
  if (!device.identity.key().empty()) facts["uuid"] = device.identity.key();
  for (const auto& [instance, uuids] : device.topology.mig_uuids) facts[fmt::format("mig{}", instance)] = uuids;
  return facts;
}

void from_facts(Facts facts, Device& device) {
  DeviceIdentity& identity = device.identity;
  for (const auto& [key, text] : take_facts(std::move(facts), device)) {
    if (key == "uuid") {
      (identity.boot_id.empty() && is_makers_uuid(text) ? identity.uuid : identity.local_key) = text;
    } else if (int instance = 0; key.starts_with("mig") && parse_number(key.substr(3))) {
      parse(key.substr(3), instance);
      device.topology.mig_uuids[instance] = text;
    } else {
      device.labels[key] = text;
    }
  }
}

Facts to_facts(const HostInfo& host) { return facts_in(host, host.labels); }
void from_facts(Facts facts, HostInfo& host) { host.labels = take_facts(std::move(facts), host); }

Facts to_facts(const Selection& selection) { return facts_in(selection); }
void from_facts(Facts facts, Selection& selection) { take_facts(std::move(facts), selection); }

Facts to_facts(const Plan& plan) { return facts_in(plan); }
void from_facts(Facts facts, Plan& plan) { take_facts(std::move(facts), plan); }

Facts to_facts(const Parameters& parameters) { return facts_in(parameters, parameters.values); }
void from_facts(Facts facts, Parameters& parameters) { parameters.values = take_facts(std::move(facts), parameters); }

}  // namespace truewatt

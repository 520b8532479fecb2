#include "importers/traces/otf2_definitions.hpp"
#include <cmath>
#include <memory>

#include "core/base/text.hpp"

#ifdef TRUEWATT_WITH_OTF2
namespace truewatt {
namespace {

/// The library's callback for a function that takes the definitions and then the record's fields.
template <auto Take, typename... Fields>
OTF2_CallbackCode define(void* all, Fields... fields) {
  Take(*static_cast<Otf2Definitions*>(all), fields...);
  return OTF2_CALLBACK_SUCCESS;
}

using Ref = std::uint32_t;
using Wide = std::uint64_t;

void take_clock(Otf2Definitions& all, Wide ticks_per_s, Wide first_tick, Wide /*length*/, Wide unix_ns) {
  all.ticks_per_s = static_cast<double>(ticks_per_s);
  all.first_tick = first_tick;
  if (unix_ns != OTF2_UNDEFINED_TIMESTAMP) all.unix_origin_s = static_cast<double>(unix_ns) * 1e-9;
}

void take_string(Otf2Definitions& all, Ref self, const char* text) { all.strings[self] = text; }

void take_tree_node(Otf2Definitions& all, Ref self, Ref name, Ref kind, Ref parent) {
  all.tree[self] = {all.strings[name], all.strings[kind], parent};
}

void take_property(Otf2Definitions& all, Ref node, Ref name, OTF2_Type type, OTF2_AttributeValue value) {
  if (type == OTF2_TYPE_STRING) all.tree[node].properties[all.strings[name]] = all.strings[value.stringRef];
}

void take_process(Otf2Definitions& all, Ref self, Ref /*name*/, OTF2_LocationGroupType /*type*/, Ref tree_node,
                  Ref creator) {
  all.processes[self] = {tree_node, creator};
}

void take_location(Otf2Definitions& all, Wide self, Ref name, OTF2_LocationType type, Wide events, Ref process) {
  if (events > 0)
    all.locations.push_back({self, all.strings[name], type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM, process});
}

void take_region(Otf2Definitions& all, Ref self, Ref name, Ref /*symbol*/, Ref /*description*/,
                 OTF2_RegionRole /*role*/, OTF2_Paradigm /*paradigm*/, OTF2_RegionFlag /*flags*/, Ref /*file*/,
                 Ref /*first_line*/, Ref /*last_line*/) {
  all.regions[self] = all.strings[name];
}

void take_member(Otf2Definitions& all, Ref self, Ref name, Ref description, OTF2_MetricType /*type*/,
                 OTF2_MetricMode mode, OTF2_Type /*of_value*/, OTF2_Base base, std::int64_t exponent, Ref unit) {
  all.members[self] = {all.strings[name], all.strings[unit],
                       std::pow(base == OTF2_BASE_BINARY ? 2.0 : 10.0, static_cast<double>(exponent)),
                       mode == OTF2_METRIC_ABSOLUTE_LAST || mode == OTF2_METRIC_ACCUMULATED_LAST,
                       all.strings[description].starts_with("truewatt: ")};
  if (const std::string& text = all.strings[description]; text.starts_with("Corrected energy so far;"))
    all.members[self].stated_share = std::clamp(parse_number(text.substr(text.rfind(' ') + 1)).value_or(0), 0.0, 10.0);
}

void take_class(Otf2Definitions& all, Ref self, std::uint8_t count, const Ref* members, OTF2_MetricOccurrence /*when*/,
                OTF2_RecorderKind /*by*/) {
  all.metrics[self].members.assign(members, members + count);
}

void take_instance(Otf2Definitions& all, Ref self, Ref of_class, Wide /*recorder*/, OTF2_MetricScope kind, Wide scope) {
  all.metrics[self] = all.metrics[of_class];
  if (kind == OTF2_SCOPE_SYSTEM_TREE_NODE) all.metrics[self].tree_node = static_cast<Ref>(scope);
}

}  // namespace

Otf2Definitions::Otf2Definitions(OTF2_Reader* reader, const Otf2Errors& errors) {
  const std::unique_ptr<OTF2_GlobalDefReaderCallbacks, decltype(&OTF2_GlobalDefReaderCallbacks_Delete)> owner(
      OTF2_GlobalDefReaderCallbacks_New(), OTF2_GlobalDefReaderCallbacks_Delete);
  OTF2_GlobalDefReaderCallbacks* calls = owner.get();
  OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(calls, define<take_clock>);
  OTF2_GlobalDefReaderCallbacks_SetStringCallback(calls, define<take_string>);
  OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(calls, define<take_tree_node>);
  OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodePropertyCallback(calls, define<take_property>);
  OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(calls, define<take_process>);
  OTF2_GlobalDefReaderCallbacks_SetLocationCallback(calls, define<take_location>);
  OTF2_GlobalDefReaderCallbacks_SetRegionCallback(calls, define<take_region>);
  OTF2_GlobalDefReaderCallbacks_SetMetricMemberCallback(calls, define<take_member>);
  OTF2_GlobalDefReaderCallbacks_SetMetricClassCallback(calls, define<take_class>);
  OTF2_GlobalDefReaderCallbacks_SetMetricInstanceCallback(calls, define<take_instance>);
  OTF2_GlobalDefReader* definitions = errors.check(OTF2_Reader_GetGlobalDefReader(reader));
  errors.check(OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, calls, this));
  std::uint64_t count = 0;
  errors.check(OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &count));
  if (ticks_per_s <= 0) errors.fail("it does not say how fast its clock runs");
}

std::string Otf2Definitions::host_at(std::uint32_t tree_node) {
  std::uint32_t at = tree_node;
  for (std::size_t steps = 0; steps <= tree.size() && tree.contains(at); ++steps, at = tree[at].parent) {
    if (tree[at].kind == "node") return tree[at].name;
  }
  return tree[tree_node].name;
}

}  // namespace truewatt
#endif

#pragma once

#include <map>
#include <string>

#include "core/data/device.hpp"
#include "core/data/event.hpp"
#include "core/data/host_info.hpp"
#include "core/data/selection.hpp"

namespace truewatt {

/// Names and values, as recordings, JSON and other tools' files hold them. Past their readers, they are typed fields.
using Facts = std::map<std::string, std::string>;

/// Empty if it is not known.
inline std::string fact(const Facts& facts, const std::string& key) { return facts.contains(key) ? facts.at(key) : ""; }

/// Of a device, all but its id, kind, name, parent and `left_out`.
Facts to_facts(const Device& device);
Facts to_facts(const HostInfo& host);
Facts to_facts(const Selection& selection);
Facts to_facts(const Plan& plan);
Facts to_facts(const Parameters& parameters);

/// What has no field becomes a label, where the type has labels.
void from_facts(Facts facts, Device& device);
void from_facts(Facts facts, HostInfo& host);
void from_facts(Facts facts, Selection& selection);
void from_facts(Facts facts, Plan& plan);
void from_facts(Facts facts, Parameters& parameters);

}  // namespace truewatt

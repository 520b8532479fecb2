#pragma once

#include <string>

#include "core/results/result.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// The tenants and the price list.
std::string render_bill(const Result& result, const Bill& bill, const Style& style);
std::string render_token_energy(const TokenEnergy& counted, const Style& style);

/// How a tenant is shown. Only our own rows start with a bracket.
inline std::string tenant_label(const std::string& name) {
  return name.empty() ? "(no tenant)" : name.starts_with('(') ? "tenant " + name : name;
}

}  // namespace truewatt

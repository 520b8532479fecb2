#pragma once

#include <ostream>

#include "core/results/result.hpp"

namespace truewatt {

/// A row per tenant, and one for the time outside requests.
void write_tenants_csv(const Result& result, const Bill& bill, std::ostream& out);
/// A row per request, which `analyze --requests` reads back.
void write_requests_csv(const Result& result, const Bill& bill, std::ostream& out);

}  // namespace truewatt

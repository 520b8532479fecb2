#pragma once

#include "core/results/result.hpp"
#include "report/json/json_writer.hpp"

namespace truewatt {

// As members of a result's object.
void write_bill(const Result& result, const Bill& bill, JsonWriter& json);
void write_token_energy(const Result& result, const TokenEnergy& counted, JsonWriter& json);

}  // namespace truewatt

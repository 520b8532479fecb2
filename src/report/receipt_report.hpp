#pragma once

#include <ostream>
#include <string>

#include "core/results/receipt.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

std::string render_receipt(const std::string& subject, const Receipt& receipt, const Style& style);
/// The schema truewatt.tune/1.
void write_receipt_json(const Receipt& receipt, std::ostream& out);

}  // namespace truewatt

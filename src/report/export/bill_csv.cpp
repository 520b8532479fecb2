#include "report/export/bill_csv.hpp"

#include <fmt/format.h>

#include "report/export/csv_cell.hpp"
#include "report/text/bill_text.hpp"

namespace truewatt {
namespace {

std::string last_headings(const Result& result) {
  return fmt::format("energy_j,low_j,high_j,energy_kwh,resolved,{}{}boundary{}\n",
                     result.scaling.price_per_kwh ? "cost," : "", result.scaling.grams_per_kwh ? "co2e_g," : "",
                     result.simulated ? ",simulated" : "");
}

std::string last_cells(const Result& result, const Energy& energy) {
  const double kwh = energy.best_j() / kJoulesPerKwh;
  std::string cells = fmt::format("{:.9g},{:.9g},{:.9g},{:.9g},{},", energy.best_j(), energy.low_j(), energy.high_j(),
                                  kwh, energy.resolved());
  for (const auto& rate : {result.scaling.price_per_kwh, result.scaling.grams_per_kwh}) {
    if (rate) cells += fmt::format("{:.9g},", kwh * *rate);
  }
  return fmt::format("{}{}{}\n", cells, name_of(result.boundary), result.simulated ? ",true" : "");
}

std::string token_cells(const TokenCounts& tokens) {
  return fmt::format("{:.0f},{:.0f},{:.0f},", tokens.input, tokens.output, tokens.cached);
}

}  // namespace

void write_tenants_csv(const Result& result, const Bill& bill, std::ostream& out) {
  out << "tenant,from,to,requests,estimated_requests,input_tokens,output_tokens,cached_tokens,"
      << last_headings(result);
  const auto row = [&](const std::string& label, const Bill::Tenant& one) {
    out << fmt::format("{},{},{},{},{},", text_cell(label), result.axis.exact(result.window.start),
                       result.axis.exact(result.window.end), one.requests, one.estimated)
        << token_cells(one.tokens) << last_cells(result, one.energy);
  };
  for (const Bill::Tenant& tenant : bill.tenants) row(tenant_label(tenant.name), tenant);
  row("(outside requests)", {.energy = bill.outside});
}

void write_requests_csv(const Result& result, const Bill& bill, std::ostream& out) {
  out << "id,tenant,model,start,first_token,end,input_tokens,output_tokens,cached_tokens,estimated,"
      << last_headings(result);
  for (const auto& [request, energy] : bill.lines) {
    out << fmt::format("{},{},{},{},{},{},{}{},", text_cell(request->id),
                       text_cell(bill.requests->tenants[request->tenant]),
                       text_cell(bill.requests->models[request->model]), result.axis.exact(request->time.start),
                       request->first_token ? result.axis.exact(request->first_token.value_or(0)) : "",
                       result.axis.exact(request->time.end), token_cells(request->tokens), request->estimated)
        << last_cells(result, energy);
  }
}

}  // namespace truewatt

#include "report/text/bill_text.hpp"

#include <fmt/format.h>

#include <span>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

std::string price_text(const std::optional<Energy>& price) {
  return price ? EnergyFormat(price->high_j()).with_interval(*price) + (price->resolved() ? "" : " ?") : "";
}

std::string tenant_table(const Result& result, const Bill& bill, const Style& style) {
  constexpr std::size_t kMostRows = 15;
  const Energy total = result.total.energy.value_or(Energy{});
  const EnergyFormat format(total.high_j());
  const auto rated = [](const Energy& energy, std::optional<double> per_kwh) {
    return per_kwh ? significant(energy.best_j() / kJoulesPerKwh * *per_kwh, 3) : "";
  };
  Table table({"tenant", "requests", "tokens in", "tokens out", "energy", "share", "per request", "cost", "g CO2e", ""},
              1);
  const auto add = [&](const std::string& label, const Bill::Tenant& one) {
    const auto count = [&](double number) { return one.requests > 0 ? fmt::format("{:.0f}", number) : ""; };
    const Energy each = one.energy.scaled(1 / std::max(static_cast<double>(one.requests), 1.0));
    table.add({label, count(static_cast<double>(one.requests)), count(one.tokens.input), count(one.tokens.output),
               format.with_interval(one.energy),
               total.best_j() > 0 ? fmt::format("{:.1f}%", 100 * one.energy.best_j() / total.best_j()) : "",
               one.requests > 0 ? EnergyFormat(each.high_j()).plain(each.best_j(), each) : "",
               rated(one.energy, result.scaling.price_per_kwh), rated(one.energy, result.scaling.grams_per_kwh),
               one.energy.resolved() ? "" : "unresolved"});
  };
  for (const Bill::Tenant& tenant : std::span(bill.tenants).first(std::min(bill.tenants.size(), kMostRows)))
    add(shortened(tenant_label(tenant.name), 30), tenant);
  add("(outside requests)", {.energy = bill.outside});
  return table.render(style) +
         (bill.tenants.size() > kMostRows
              ? fmt::format("  and {} smaller tenants; --json has them all\n", bill.tenants.size() - kMostRows)
              : "");
}

}  // namespace

std::string render_bill(const Result& result, const Bill& bill, const Style& style) {
  if (bill.lines.empty()) return "\n  No request was in flight.\n";
  Table prices({"prices", "input token", "cached token", "output token", "pass (shared)", "idle (shared)"});
  bool has_doubt = !bill.idle.resolved();
  std::string idle = fmt::format("{} \u00b1 {}{}", significant(bill.idle.best_j(), 3),
                                 significant(bill.idle.max_deviation_j(), 2), has_doubt ? " W ?" : " W");
  for (const Bill::Prices& one : bill.prices) {
    prices.add({one.model.empty() ? "(all)" : shortened(one.model, 30), price_text(one.input), price_text(one.cached),
                price_text(one.output), price_text(one.pass), std::exchange(idle, "")});
    for (const auto& price : {one.input, one.cached, one.output, one.pass})
      has_doubt = has_doubt || (price && !price->resolved());
  }
  return "\n" + tenant_table(result, bill, style) +
         style.dim("  The shares are a model's estimate; their sum is measured.") + "\n\n" + prices.render(style) +
         (has_doubt ? style.dim("  ? This traffic cannot tell that price from the others to within 20%.") + "\n" : "");
}

std::string render_token_energy(const TokenEnergy& counted, const Style& style) {
  if (!counted.per_output_token) return "";
  const Energy& each = *counted.per_output_token;
  return fmt::format(
      "  {:<11} {}{}\n  {:<11} {:.0f} in ({:.0f} cached) and {:.0f} out, in {}\n", "Per token",
      style.bold(EnergyFormat(each.high_j()).with_interval(each)),
      style.dim(fmt::format("  ({} Wh per output token, idle time included)", significant(each.best_j() / 3600, 3))),
      "Tokens", counted.tokens.input, counted.tokens.cached, counted.tokens.output,
      format_duration(counted.time.length()));
}

}  // namespace truewatt

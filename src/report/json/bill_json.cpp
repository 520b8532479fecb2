#include "report/json/bill_json.hpp"

namespace truewatt {
namespace {

void write_tokens(const TokenCounts& tokens, JsonWriter& json) {
  json.number("input_tokens", tokens.input);
  json.number("cached_tokens", tokens.cached);
  json.number("output_tokens", tokens.output);
}

void write_share(const Energy& energy, JsonWriter& json) {
  json.energy(energy);
  json.flag("resolved", energy.resolved());
}

void write_price(std::string_view key, const std::optional<Energy>& price, JsonWriter& json) {
  if (!price) return json.null(key);
  json.object(key, [&] {
    json.number("energy_j", price->best_j());
    json.number("low_j", price->low_j());
    json.number("high_j", price->high_j());
    json.flag("resolved", price->resolved());
  });
}

void write_lengths(std::string_view key, const std::vector<Bill::LengthClass>& classes, JsonWriter& json) {
  json.objects(key, classes, [&](const Bill::LengthClass& one) {
    json.number("least_tokens", one.least_tokens);
    json.number("mean_tokens", one.mean_tokens);
    json.number("requests", static_cast<double>(one.requests));
    json.energy(one.mean);
    json.number("p10_j", one.p10_j);
    json.number("p90_j", one.p90_j);
  });
}

}  // namespace

void write_bill(const Result& result, const Bill& bill, JsonWriter& json) {
  json.text("shares", "estimated");
  json.object("period", [&] {
    json.text("from", result.axis.exact(result.window.start));
    json.text("to", result.axis.exact(result.window.end));
  });
  json.objects("tenants", bill.tenants, [&](const Bill::Tenant& tenant) {
    json.text("name", tenant.name);
    write_share(tenant.energy, json);
    json.number("requests", static_cast<double>(tenant.requests));
    json.number("estimated_requests", static_cast<double>(tenant.estimated));
    write_tokens(tenant.tokens, json);
    json.cost(result.scaling, tenant.energy);
    json.budget(tenant.energy);
  });
  json.object("outside_requests", [&] {
    write_share(bill.outside, json);
    json.cost(result.scaling, bill.outside);
  });
  json.object("prices", [&] {
    json.object("idle", [&] {
      json.number("power_w", bill.idle.best_j());
      json.number("low_w", bill.idle.low_j());
      json.number("high_w", bill.idle.high_j());
      json.flag("resolved", bill.idle.resolved());
    });
    json.objects("models", bill.prices, [&](const Bill::Prices& prices) {
      json.text("model", prices.model);
      write_price("input_token", prices.input, json);
      write_price("cached_token", prices.cached, json);
      write_price("output_token", prices.output, json);
      write_price("pass", prices.pass, json);
    });
  });
  write_lengths("by_input_length", bill.by_input, json);
  write_lengths("by_output_length", bill.by_output, json);
  json.objects("requests", bill.lines, [&](const Bill::Line& line) {
    const Request& request = *line.request;
    json.text("id", request.id);
    json.text("tenant", bill.requests->tenants[request.tenant]);
    json.text("model", bill.requests->models[request.model]);
    write_share(line.energy, json);
    json.number("start_s", request.time.start);
    json.number("first_token_s", request.first_token);
    json.number("end_s", request.time.end);
    write_tokens(request.tokens, json);
    json.flag("estimated", request.estimated);
  });
}

void write_token_energy(const Result& result, const TokenEnergy& counted, JsonWriter& json) {
  json.object("tokens", [&] {
    json.number("input", counted.tokens.input);
    json.number("cached", counted.tokens.cached);
    json.number("output", counted.tokens.output);
    json.number("start_s", counted.time.start);
    json.number("end_s", counted.time.end);
  });
  if (!counted.per_output_token) return json.null("per_token");
  const Energy& each = *counted.per_output_token;
  json.object("per_token", [&] {
    json.object("gross", [&] {
      write_share(each, json);
      json.number("energy_wh", each.best_j() / 3600);
      json.cost(result.scaling, each);
      json.budget(each);
    });
  });
}

}  // namespace truewatt

#include "proxy/ledger.hpp"

#include "serve/metrics_page.hpp"

namespace truewatt {

Ledger::Counters& Ledger::counters_of(const std::string& tenant, const std::string& model) {
  std::pair key(printable(tenant), printable(model));
  if (series_.size() >= kMostSeries && !series_.contains(key)) key = {"(others)", "(others)"};
  return series_[key];
}

void Ledger::count(const NamedRequest& finished) {
  const std::lock_guard lock(mutex_);
  Counters& own = counters_of(finished.tenant, finished.model);
  ++own.requests;
  own.estimated += finished.request.estimated ? 1 : 0;
  own.tokens += finished.request.tokens;
}

void Ledger::count(Mishap mishap, double amount) {
  const std::lock_guard lock(mutex_);
  mishaps_.at(static_cast<std::size_t>(mishap)) += amount;
}

void Ledger::add(const Result& result, const Bill& bill) {
  std::map<std::pair<int, int>, double> sums;
  for (const auto& [request, energy] : bill.lines) sums[{request->tenant, request->model}] += energy.best_j();
  const std::lock_guard lock(mutex_);
  for (const auto& [key, joules] : sums)
    counters_of(bill.requests->tenants[key.first], bill.requests->models[key.second]).joules += joules;
  outside_j_ += bill.outside.best_j();
  billed_s_ += result.window.length();
  for (const DeviceResult& device : result.devices) {
    if (device.in_total) joules_of_device_[device.device.id] += device.usage.energy.value_or(Energy{}).best_j();
  }
}

std::string Ledger::page() const {
  const std::lock_guard lock(mutex_);
  MetricsPage page;
  const auto per_series = [&](std::string_view name, std::string_view help, const auto& value) {
    page.family(name, help);
    for (const auto& [key, own] : series_)
      page.sample({{"tenant", key.first}, {"model", key.second}}, std::invoke(value, own));
  };
  const auto single = [&](std::string_view name, std::string_view help, double value) {
    page.family(name, help);
    page.sample({}, value);
  };
  per_series("truewatt_request_energy_joules_total", "The requests' estimated share of the measured energy.",
             &Counters::joules);
  single("truewatt_outside_requests_energy_joules_total", "Energy with no request in flight.", outside_j_);
  page.family("truewatt_energy_joules_total", "Energy of each device in the total. No two overlap.");
  for (const auto& [device, joules] : joules_of_device_) page.sample({{"device", device}}, joules);
  single("truewatt_billed_seconds_total", "The time that the energy counters cover.", billed_s_);
  per_series("truewatt_requests_total", "Requests that have ended.", &Counters::requests);
  per_series("truewatt_estimated_requests_total", "Those of them whose tokens the server did not count.",
             &Counters::estimated);
  per_series("truewatt_input_tokens_total", "Input tokens, cached ones included.",
             [](auto& own) { return own.tokens.input; });
  per_series("truewatt_cached_tokens_total", "Input tokens from the server's cache.",
             [](auto& own) { return own.tokens.cached; });
  per_series("truewatt_output_tokens_total", "Output tokens.", [](auto& own) { return own.tokens.output; });
  single("truewatt_failed_requests_total", "Requests that were refused or dropped, or that did not reach the server.",
         mishaps_[0]);
  single("truewatt_unread_connections_total", "Connections that were passed on without being understood.", mishaps_[1]);
  single("truewatt_unmeasured_seconds_total", "Time for which a sensor gave no figure.", mishaps_[2]);
  single("truewatt_simulated", "1 if the energy is from the simulator.", simulated_ ? 1 : 0);
  return page.text;
}

}  // namespace truewatt

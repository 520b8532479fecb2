#include "store/event_row.hpp"

#include <nlohmann/json.hpp>

#include "core/base/secrets.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

EventRow as_row(const event::WarmUp& e) { return {"warm_up", e}; }
EventRow as_row(const event::Finished& e) { return {"finished", e}; }
EventRow as_row(const event::Idle& e) { return {"idle", e, {}, {{"state", std::string(name_of(e.state))}}}; }
EventRow as_row(const event::Trial& e) {
  return {"trial", e, {{"phase_shifts", e.phase_shifts}, {"tail_s", e.tail_s}}};
}
EventRow as_row(const event::Work& e) {
  return {"work", e, {{"iterations", e.iterations}, {"output_tokens", e.output_tokens}}};
}

EventRow as_row(const event::Counted& e) {
  return {"counted",
          e,
          {{"input_tokens", e.tokens.input},
           {"cached_tokens", e.tokens.cached},
           {"output_tokens", e.tokens.output},
           {"uncounted", e.uncounted}}};
}

EventRow as_row(const event::Subject& e) {
  EventRow row{"subject", e, e.settings, to_facts(e.parameters)};
  row.texts["label"] = e.label;
  return row;
}

EventRow as_row(const event::Request& e) {
  if (!e.error.empty()) return {"request", e, {}, {{"error", e.error}}};
  EventRow row{"request",
               e,
               {{"output_tokens", e.output_tokens}, {"cached_tokens", e.cached_tokens}, {"estimated", e.estimated}}};
  if (e.is_short) row.numbers["short"] = 1;
  if (e.input_tokens) row.numbers["input_tokens"] = *e.input_tokens;
  if (e.first_token_s) row.numbers["first_token_s"] = *e.first_token_s;
  return row;
}

}  // namespace

EventRow row_of(const Event& event) {
  return std::visit([](const auto& one) { return as_row(one); }, event);
}

EventRow row_of(const ProcessActivity& use) {
  EventRow row{"process",
               {use.time},
               {{"pid", use.process}, {"memory_mib", use.memory_mib}},
               {{"device", use.device}, {"owner", std::string(name_of(use.owner))}}};
  if (use.busy) row.numbers["busy"] = *use.busy;
  return row;
}

EventRow row_of(const Plan& plan) { return {.kind = "plan", .texts = to_facts(plan)}; }

void add_row(const EventRow& row, Measurement& recording) {
  const auto known = [&](const char* key) {
    return row.numbers.contains(key) ? std::optional(row.numbers.at(key)) : std::nullopt;
  };
  const auto number = [&](const char* key) { return known(key).value_or(0); };
  const auto add = [&](Event event) { recording.events.push_back(std::move(event)); };
  if (row.kind == "plan") {
    from_facts(row.texts, recording.plan ? *recording.plan : recording.plan.emplace());
  } else if (row.kind == "subject") {
    event::Subject subject{row.head, fact(row.texts, "label"), row.numbers};
    from_facts(row.texts, subject.parameters);
    subject.parameters.values.erase("label");
    add(std::move(subject));
  } else if (row.kind == "warm_up") {
    add(event::WarmUp{row.head});
  } else if (row.kind == "idle") {
    add(event::Idle{row.head, from_name<IdleState>(fact(row.texts, "state")).value_or(IdleState::kLoaded)});
  } else if (row.kind == "trial") {
    add(event::Trial{row.head, static_cast<int>(std::clamp(number("phase_shifts"), 0.0, 1e6)), number("tail_s")});
  } else if (row.kind == "work") {
    add(event::Work{row.head, number("iterations"), number("output_tokens")});
  } else if (row.kind == "request") {
    add(event::Request{row.head, fact(row.texts, "error"), number("output_tokens"), number("cached_tokens"),
                       number("estimated") != 0, known("input_tokens"), known("first_token_s"), number("short") != 0});
  } else if (row.kind == "counted") {
    add(event::Counted{
        row.head, {number("input_tokens"), number("cached_tokens"), number("output_tokens")}, number("uncounted")});
  } else if (row.kind == "process") {
    recording.processes.push_back({fact(row.texts, "device"), static_cast<int>(std::clamp(number("pid"), -1.0, 1e9)),
                                   "", row.head.time, known("busy"), number("memory_mib"),
                                   from_name<Whose>(fact(row.texts, "owner")).value_or(Whose::kUnknown)});
  } else if (row.kind == "finished") {
    add(event::Finished{row.head});
  }
}

void EventRow::mask_secrets(const std::vector<std::string>& arguments) {
  // A sweep's parameter is a secret if it fills a place in the command that is masked.
  const std::string command = truewatt::mask_secrets(fact(texts, "command"), arguments);
  for (auto& [name, text] : texts) {
    const bool is_hidden = name != "label" && name != "command" && contains(command, "***") && !contains(command, text);
    text = names_secret(name) || is_hidden ? "***" : truewatt::mask_secrets(text, arguments);
  }
}

std::string EventRow::details() const {
  nlohmann::json all = texts;
  for (const auto& [key, value] : numbers) all[key] = value;
  return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

bool EventRow::read_details(std::string_view json) {
  const auto all = nlohmann::json::parse(json, nullptr, false);
  if (!all.is_object()) return false;
  for (const auto& item : all.items()) {
    if (item.value().is_number()) numbers[item.key()] = item.value().get<double>();
    if (item.value().is_string()) texts[item.key()] = item.value().get<std::string>();
  }
  return true;
}

}  // namespace truewatt

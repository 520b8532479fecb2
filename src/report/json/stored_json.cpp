#include "report/json/stored_json.hpp"

#include "core/base/json_text.hpp"
#include "core/base/secrets.hpp"

namespace truewatt {
namespace {

using StoredJson = nlohmann::ordered_json;

void mask_members(StoredJson& node, bool are_parameters) {
  for (const auto& item : node.items()) {
    const std::string& key = item.key();
    StoredJson& value = item.value();
    const bool may_hold_command = key == "command" || key == "label" || key == "apply" || key == "a" || key == "b" ||
                                  key == "server" || key == "message" || key == "detail";
    if (value.is_string() && (may_hold_command || are_parameters)) {
      value = are_parameters && names_secret(key) ? "***" : mask_secrets(value.get<std::string>());
    } else if (may_hold_command && value.is_array() && std::ranges::all_of(value, &StoredJson::is_string)) {
      value = mask_secrets(value.get<std::vector<std::string>>());
    } else if (value.is_structured()) {
      mask_members(value, key == "parameters");
    }
  }
}

}  // namespace

std::string without_secrets(const std::string& json) {
  if (!parse_json(json).is_object()) return json;
  const StoredJson stored = StoredJson::parse(json);
  StoredJson masked = stored;
  mask_members(masked, false);
  return masked == stored ? json : masked.dump(2, ' ', true, StoredJson::error_handler_t::replace) + "\n";
}

}  // namespace truewatt

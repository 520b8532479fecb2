#include "control/mig_json.hpp"

namespace truewatt {

nlohmann::json layout_as_json(const MigLayout& layout) {
  nlohmann::json instances = nlohmann::json::array();
  for (const MigLayout::Instance& one : layout.instances) {
    nlohmann::json computes = nlohmann::json::array();
    for (const MigLayout::Compute& part : one.computes) {
      const SliceRange place = part.place.value_or(SliceRange{});
      computes.push_back({{"profile", part.profile.value_or(0)},
                          {"slices", part.slices},
                          {"start", place.start},
                          {"size", place.size},
                          {"uuid", part.uuid}});
    }
    instances.push_back({{"name", one.name},
                         {"profile", one.profile},
                         {"slices", one.slices},
                         {"start", one.place.start},
                         {"size", one.place.size},
                         {"compute_instances", computes}});
  }
  return {{"enabled", layout.is_on}, {"gpu_instances", instances}};
}

std::optional<MigLayout> layout_from_json(const nlohmann::json& json) {
  using List = nlohmann::json::array_t;
  const auto number = [](const nlohmann::json& item, const char* key) { return item.at(key).get<unsigned>(); };
  const auto place = [&](const nlohmann::json& item) {
    return SliceRange{number(item, "start"), number(item, "size")};
  };
  try {
    const bool is_on = json.at("enabled").get<bool>();
    MigLayout layout{is_on, is_on};
    for (const nlohmann::json& one : json.at("gpu_instances").get_ref<const List&>()) {
      layout.instances.push_back(
          {one.at("name").get<std::string>(), number(one, "profile"), number(one, "slices"), place(one)});
      for (const nlohmann::json& part : one.at("compute_instances").get_ref<const List&>()) {
        layout.instances.back().computes.push_back(
            {number(part, "slices"), number(part, "profile"), place(part), 0, part.at("uuid").get<std::string>()});
      }
    }
    return layout;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace truewatt

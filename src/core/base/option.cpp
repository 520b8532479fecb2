#include "core/base/option.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.hpp"
#include "core/base/nearest.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {

Option& Options::parsed(std::string flags, std::string shape, std::string help, Take take) {
  Option& option = all.emplace_back(Option{std::move(flags), std::move(shape), std::move(help)});
  option.section = section_;
  option.take = [name = option.name(), take = std::move(take)](const std::string& text) {
    if (text.empty()) throw UsageError(name + " is empty", "give it a value, or leave it out");
    take(text);
  };
  return option;
}

Option& Options::text(std::string flags, std::string shape, std::string help, std::string& value) {
  return parsed(std::move(flags), std::move(shape), std::move(help), [&](const std::string& text) { value = text; });
}

Option& Options::texts(std::string flags, std::string shape, std::string help, std::vector<std::string>& values) {
  Option& option = parsed(std::move(flags), std::move(shape), std::move(help),
                          [&](const std::string& text) { values.push_back(text); });
  option.repeats = true;
  return option;
}

Option& Options::list(std::string flags, std::string shape, std::string help, std::vector<std::string>& values) {
  Option& option = parsed(std::move(flags), std::move(shape), std::move(help), [&](const std::string& text) {
    std::ranges::move(split(text, ','), std::back_inserter(values));
  });
  option.is_list = true;
  return option;
}

Option& Options::flag(std::string flags, std::string help, bool& value, bool when_given) {
  Option& option = all.emplace_back(
      Option{std::move(flags), "", std::move(help), [&value, when_given](const std::string&) { value = when_given; }});
  option.section = section_;
  return option;
}

Option& Options::duration(const std::string& flag, std::string help, std::function<void(double)> take) {
  return parsed(flag, "T", std::move(help), [flag, take = std::move(take)](const std::string& text) {
    const double seconds = parse_duration(text, flag);
    if (seconds < 1e-6 || seconds > 1e6)
      throw UsageError(flag + " must lie between 1 us and 11 days", "write it like 100ms");
    take(seconds);
  });
}

Option& Options::duration(const std::string& flag, std::string help, double& seconds) {
  return duration(flag, std::move(help), [&seconds](double value) { seconds = value; });
}

Option& Options::number(const std::string& flag, std::string shape, std::string help, double least, double most,
                        std::function<void(double)> take, std::string unit) {
  return parsed(flag, std::move(shape), std::move(help),
                [=, take = std::move(take), unit = std::move(unit)](const std::string& text) {
                  const auto read = leading_number(text);
                  if (!read || !(read->rest.empty() || lower(read->rest) == lower(unit)) || read->number < least ||
                      read->number > most) {
                    throw UsageError(fmt::format("{} {} is not a number from {:g} to {:g}{}", flag, quote(text), least,
                                                 most, unit.empty() ? "" : " " + unit),
                                     "give one in that range");
                  }
                  take(read->number);
                });
}

Option& Options::count(const std::string& flag, std::string help, std::size_t least, std::size_t most,
                       std::size_t& value) {
  return parsed(flag, "N", std::move(help), [=, &value](const std::string& text) {
    const double read = parse_number(text).value_or(-1);
    if (read < static_cast<double>(least) || read > static_cast<double>(most) || read != std::floor(read)) {
      throw UsageError(fmt::format("{} {} is not a whole number from {} to {}", flag, quote(text), least, most),
                       "give one in that range");
    }
    value = static_cast<std::size_t>(read);
  });
}

Option& Options::choice(const std::string& flag, std::string shape, const std::string& help,
                        std::vector<std::string> choices, std::function<void(std::size_t)> take) {
  Option& option = parsed(
      flag, std::move(shape), help + " (" + join(choices, ", ") + ")",
      [flag, choices, take = std::move(take)](const std::string& text) {
        const auto found = std::ranges::find(choices, text);
        if (found == choices.end()) {
          throw UsageError(fmt::format("unknown {} {}", lower(flag.substr(flag.find_first_not_of('-'))), quote(text)),
                           did_you_mean(text, choices) + "use one of " + join(choices, ", "));
        }
        take(static_cast<std::size_t>(found - choices.begin()));
      });
  option.choices = std::move(choices);
  return option;
}

Option& Options::reads(Option& option) {
  option.take = [this, take = std::move(option.take)](const std::string& path) {
    take(path);
    files_read.push_back(path);
  };
  return option;
}

void Options::apply(const std::vector<std::string>& settings) const {
  std::set<const Option*> given;
  for (const std::string& setting : settings) {
    const std::size_t equals = std::min(setting.find('='), setting.size());
    const std::string value = setting.substr(std::min(equals + 1, setting.size()));
    std::string name = setting.substr(0, equals);
    std::ranges::replace(name, '_', '-');
    const auto option =
        std::ranges::find_if(all, [&](const Option& one) { return one.name() == name || one.name() == "--" + name; });
    if (option == all.end()) {
      std::vector<std::string> known;
      for (const Option& one : all) std::ranges::replace(known.emplace_back(one.name().substr(2)), '-', '_');
      throw UsageError("unknown option " + quote(setting.substr(0, equals)),
                       did_you_mean(setting.substr(0, equals), known) + "use one of " + join(known, ", "));
    }
    if (option->shape.empty() && equals < setting.size())
      throw UsageError(option->name() + " is a switch, and takes no value", "give its name alone, or leave it out");
    if (!given.insert(&*option).second && !option->repeats && !option->is_list)
      throw UsageError(option->name() + " takes one value, and has several", "give only one");
    if (!value.empty() || !option->repeats) option->take(value);
  }
}

}  // namespace truewatt

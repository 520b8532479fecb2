#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace truewatt {

/// One setting, as the command line, the manual page, shell completion and the libraries all know it.
struct Option {
  std::string flags;  ///< such as "-o,--output"; without dashes, a positional argument
  std::string shape;  ///< of its value, such as "FILE"; empty for a switch
  std::string help;
  std::function<void(const std::string&)> take;  ///< throws a UsageError
  bool required = false;
  bool repeats = false;
  bool is_list = false;  ///< of values with commas between them
  std::vector<std::string> choices;
  std::string needs;  ///< the name of another option
  std::string excludes;
  std::string section;  ///< its heading in the help; empty for a command's main options

  /// The long flag, or the positional's name.
  [[nodiscard]] std::string name() const { return flags.substr(flags.rfind(',') + 1); }
  [[nodiscard]] bool is_positional() const { return !flags.starts_with('-'); }
};

/// Binds options to the variables that they set, which must outlive it. A returned reference holds until the next call.
class Options {
 public:
  /// The options that are bound while this lives come under its heading.
  class Section {
   public:
    Section(Options& options, std::string heading)
        : options_(options), outer_(std::exchange(options.section_, std::move(heading))) {}
    ~Section() { options_.section_ = std::move(outer_); }
    Section(const Section&) = delete;
    Section& operator=(const Section&) = delete;

   private:
    Options& options_;
    std::string outer_;
  };

  using Take = std::function<void(const std::string&)>;
  Option& parsed(std::string flags, std::string shape, std::string help, Take take);
  Option& text(std::string flags, std::string shape, std::string help, std::string& value);
  Option& texts(std::string flags, std::string shape, std::string help, std::vector<std::string>& values);
  Option& list(std::string flags, std::string shape, std::string help, std::vector<std::string>& values);
  Option& flag(std::string flags, std::string help, bool& value, bool when_given = true);
  Option& duration(const std::string& flag, std::string help, std::function<void(double)> take);
  Option& duration(const std::string& flag, std::string help, double& seconds);
  /// `unit` may follow the number, in any case.
  Option& number(const std::string& flag, std::string shape, std::string help, double least, double most,
                 std::function<void(double)> take, std::string unit = "");
  Option& count(const std::string& flag, std::string help, std::size_t least, std::size_t most, std::size_t& value);
  /// `take` gets the choice's position.
  Option& choice(const std::string& flag, std::string shape, const std::string& help, std::vector<std::string> choices,
                 std::function<void(std::size_t)> take);

  /// Makes the option's values count among `files_read`.
  Option& reads(Option& option);

  /// For the libraries: "sensor_model=a100" does what "--sensor-model a100" does. A list may come an item at a time.
  /// Throws a UsageError.
  void apply(const std::vector<std::string>& settings) const;

  std::vector<Option> all;
  std::vector<std::string> files_read;

 private:
  std::string section_;
};

}  // namespace truewatt

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "importers/io/line_reader.hpp"
#include "importers/log_options.hpp"

namespace truewatt {

/// A path, or "-" for standard input, and its text once that is asked for.
class InputFile {
 public:
  explicit InputFile(std::string path, std::string encoding = {})
      : path_(std::move(path)), encoding_(std::move(encoding)) {}
  explicit InputFile(LineReader lines) : lines_(std::move(lines)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_text() const { return lines_.has_value(); }
  /// Throws an Error if it is not text.
  LineReader& lines() { return lines_ ? *lines_ : lines_.emplace(path_, encoding_); }
  /// The start of its text, in small letters.
  std::string_view opening();
  /// For a trial that leaves a pipe unread: the start of its text, if that has been looked at, and else itself.
  [[nodiscard]] InputFile sample() const;

 private:
  std::string path_;
  std::string encoding_;
  std::optional<LineReader> lines_;
  std::string opening_;
};

struct Importer {
  std::string_view name;
  std::function<bool(InputFile&)> recognises;
  /// Throws an Error that names file and line.
  std::function<Measurement(InputFile&, const LogOptions&)> read;
};

/// Every kind of file that holds readings, in the order in which they are tried. The last takes any text.
const std::vector<Importer>& importers();
const Importer& importer_for(InputFile& file, const LogOptions& options);

}  // namespace truewatt

#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "cli/output_kind.hpp"

namespace truewatt {

/// Where a command writes one of its outputs. It replaces only an earlier output of the same kind, unless forced.
struct OutputFile {
  using Write = std::function<void(std::ostream&)>;

  /// Throws an Error now, before any work, if `write` would have to fail.
  void check() const;
  /// If the path was taken by another file meanwhile, the output is kept beside it. Throws an Error.
  void write(const Write& content) const;
  [[nodiscard]] bool is_standard_output() const { return path == "-"; }

  std::string path;               ///< "-" for standard output; empty for nowhere
  std::vector<OutputKind> kinds;  ///< that it may turn out to be
  bool force = false;
};

/// Whether both names lead to one file, which need not exist yet.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace truewatt

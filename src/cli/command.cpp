#include "cli/command.hpp"

#include <algorithm>
#include <filesystem>

#include "analysis/cluster/job_files.hpp"
#include "cli/console.hpp"
#include "cli/extensions.hpp"
#include "cli/status_line.hpp"
#include "core/base/text.hpp"

namespace truewatt {

OutputFile& Command::bind_output(std::string flags, std::string shape, std::string help,
                                 std::vector<OutputKind> kinds) {
  OutputFile& output = outputs_.emplace_back(OutputFile{.kinds = std::move(kinds)});
  options.text(std::move(flags), std::move(shape), std::move(help), output.path);
  return output;
}

void Command::bind_json(std::vector<OutputKind> kinds, std::string help) {
  json_output = &bind_output("--json", "FILE", std::move(help), std::move(kinds));
}

void Command::bind_force() {
  options.flag("--force", "Replace a file that is not an earlier output of the same kind", force_);
}

void Command::bind_verbose() { options.flag("-v,--verbose", "Show all detail in the summary", verbose_); }

Style Command::style(std::FILE* stream) const {
  Style chosen = style_for(stream);
  chosen.verbose = verbose_;
  return chosen;
}

void Command::check_outputs(const std::string& recording, bool force) {
  if (std::ranges::count_if(outputs_, &OutputFile::is_standard_output) > 1)
    throw UsageError("both outputs would go to standard output", "name a file for one of them");
  Words in_use = options.files_read;
  for (const std::string& input : options.files_read) {
    if (input == "-") in_use.emplace_back("/dev/stdin");
    if (std::error_code ignored; std::filesystem::is_directory(input, ignored))
      std::ranges::move(recordings_in(input), std::back_inserter(in_use));
  }
  const auto claim = [&](const std::string& path) {
    if (std::ranges::any_of(in_use, [&](const std::string& other) { return is_same_file(path, other); }))
      throw UsageError(printable(path) + " is given twice, and would be overwritten",
                       "choose another name for the output");
    in_use.push_back(path);
  };
  claim(recording);
  for (OutputFile& output : outputs_) {
    output.force = force || force_;
    claim(output.path);
    if (!output.kinds.empty()) output.check();
  }
  require_extension_for(FileType::kRecording, recording);
}

void Command::deliver(std::vector<Delivery> deliveries, const std::string& summary, std::FILE* summary_to) {
  end_status();
  const auto is_file = [](const Delivery& one) { return !one.to->is_standard_output(); };
  const auto streamed = std::stable_partition(deliveries.begin(), deliveries.end(), is_file);
  std::exception_ptr failure;
  const auto write = [&](const Delivery& one) {
    try {
      one.to->write(one.content);
    } catch (const Error& error) {
      if (failure) {
        print_error(error);
      } else {
        failure = std::current_exception();
      }
    }
  };
  // A closed pipe ends the process, so files come first.
  std::for_each(deliveries.begin(), streamed, write);
  if (summary_to != stdout || streamed == deliveries.end()) print(summary_to, summary);
  std::for_each(streamed, deliveries.end(), write);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace truewatt

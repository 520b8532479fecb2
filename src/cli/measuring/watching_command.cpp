#include "cli/measuring/watching_command.hpp"

#include "analysis/measurement_analysis.hpp"
#include "cli/console.hpp"
#include "core/base/text.hpp"
#include "report/json/result_json.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {

int WatchingCommand::conclude(Recorder& recorder) {
  recorder.finish();
  RecordingFile& file = recorder.writer().file();
  try {
    const Result result = analyze_measurement(recorder.read(), {});
    deliver({{json_output, [&](std::ostream& out) { write_result_json(result, out); }}},
            render_result(result, style(stdout)));
  } catch (const std::exception&) {
    if (const std::string kept = file.preserve_scratch(ScratchFile::Keep::kAsIfKilled); !kept.empty())
      print_progress("the readings are kept; see them with: truewatt analyze " + printable(kept));
    throw;
  }
  return file.misplacement() ? kFailure : 0;
}

}  // namespace truewatt

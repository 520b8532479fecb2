#include "report/html/html_report.hpp"
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "report/html/html_sections.hpp"

namespace truewatt {

std::string render_html(const HtmlReport& report) {
  const std::string& source = report.source;
  const nlohmann::json document = parse_json(report.json);
  const std::string schema = json_string(document, "/schema");
  HtmlPage page(report.findings);
  if (schema == "truewatt.result/1") {
    add_result(page, report, document);
  } else if (schema == "truewatt.bench/1") {
    add_bench(page, report, document);
  } else if (schema == "truewatt.sweep/1") {
    add_sweep(page, source, document);
  } else if (schema == "truewatt.profile/1") {
    add_profile(page, source, document);
  } else {
    throw Error(
        source + (document.is_discarded() ? " is not whole JSON"
                                          : " has the schema " + quote(schema) + ", for which there is no report"),
        "give a recording, a log, or the JSON of run, analyze, bench, sweep or characterize");
  }
  return page.finish();
}

}  // namespace truewatt

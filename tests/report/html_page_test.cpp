#include <gtest/gtest.h>

#include "core/base/text.hpp"
#include "report/html/html_report.hpp"

namespace truewatt {
namespace {

TEST(HtmlReport, FindingsStandBetweenTheFigureAndTheFacts) {
  HtmlReport report{"a.twr", R"({"schema": "truewatt.result/1", "total": {"energy_j": 5}})"};
  EXPECT_FALSE(contains(render_html(report), "aria-label=Findings"));
  report.findings = {"<wait> uses 40%"};
  const std::string page = render_html(report);
  const std::size_t at = page.find("<li>&#60;wait&#62; uses 40%");
  EXPECT_LT(page.find("</header>"), at);
  EXPECT_LT(at, page.find("<dl>"));
}

}  // namespace
}  // namespace truewatt

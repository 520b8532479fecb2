#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>
#include "core/results/energy.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// Builds a report from top to bottom. All text that it is given stays text.
class HtmlPage {
 public:
  using Json = nlohmann::json;
  using Lines = std::vector<std::pair<std::string, std::string>>;
  struct Cell {
    Cell(std::string its_text = "", std::optional<double> its_order = {})
        : text(std::move(its_text)), order(its_order) {}
    Cell(const char* its_text) : text(its_text) {}
    std::string text;
    std::optional<double> order;  ///< for sorting
  };
  using Row = std::vector<Cell>;

  /// The subject, then the figure with what it means, and the stamps that `result` calls for.
  void headline(const std::string& subject, const std::string& figure, const std::string& meaning, const Json& result);
  /// Those with no text are left out.
  void facts(const Lines& lines);
  void warnings(const Json& result);
  void section(const std::string& title, const std::string& note = "");
  /// Columns with nothing in them are left out, and so are rows past a limit.
  void table(const std::vector<std::string>& header, const std::vector<Row>& rows);
  /// `kind` names the script that draws it.
  void figure(const std::string& kind, const std::string& title, Json data);
  [[nodiscard]] std::string finish() const;

 private:
  std::string title_;
  std::string body_;
  Json figures_ = Json::array();
};

// Cells from the members of a result's JSON. Each is empty where that has no figure.
std::optional<Energy> energy_in(const nlohmann::json& figure);
/// A column has the unit of `like_j`, but for figures that would be all zeros in it.
EnergyFormat format_beside(const Energy& energy, std::optional<double> like_j);
HtmlPage::Cell energy_cell(const nlohmann::json& figure, std::optional<double> like_j = {});
HtmlPage::Cell time_cell(const nlohmann::json& seconds);
HtmlPage::Cell power_cell(const nlohmann::json& watts);
HtmlPage::Cell percent_cell(const nlohmann::json& share);
HtmlPage::Cell count_cell(const nlohmann::json& count);
/// The items of an array; none for anything else.
const nlohmann::json& items_at(const nlohmann::json& whole, const std::string& path);
/// The boundary, the devices in it, and the calibration's tolerance.
HtmlPage::Lines coverage_in(const nlohmann::json& result, const nlohmann::json& devices,
                            const nlohmann::json& tolerance);

}  // namespace truewatt

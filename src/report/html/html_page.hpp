#pragma once

#include <array>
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
    std::optional<double> bar;    ///< drawn behind the text, from 0 to 1
  };
  using Row = std::vector<Cell>;
  struct Grid {
    std::vector<std::string> header;
    std::vector<Row> rows;
    Row last_row;
  };

  explicit HtmlPage(std::vector<std::string> findings = {}) : findings_(std::move(findings)) {}

  /// The subject, then the figure with what it means, the stamps that `result` calls for, and the findings.
  void headline(const std::string& subject, const std::string& figure, const std::string& meaning, const Json& result);
  /// Those with no text are left out.
  void facts(const Lines& lines);
  void warnings(const Json& result);
  void section(const std::string& title, const std::string& note = "");
  /// Columns with nothing in them are left out, and so are rows past a limit. `last_row` is never sorted.
  void table(const std::vector<std::string>& header, const std::vector<Row>& rows, const Row& last_row = {});
  void verdict(const std::string& sentence);
  /// `kind` names the script that draws it.
  void figure(const std::string& kind, const std::string& title, Json data);
  /// Side by side, where there is room.
  void pair_of_figures(const std::string& kind, const std::array<std::string, 2>& titles, std::array<Json, 2> data);
  [[nodiscard]] std::string finish() const;

 private:
  std::vector<std::string> findings_;
  std::string title_;
  std::string body_;
  Json figures_ = Json::array();
};

/// Users' text as markup, cut to a readable length.
std::string html_text(std::string_view text);
/// Markup for "simulated" and the like, each after a blank.
std::string stamps_in(const nlohmann::json& result);
/// Markup for the items of a list.
std::string warning_items(const nlohmann::json& result);

// Cells from the members of a result's JSON. Each is empty where that has no figure.
std::optional<Energy> energy_in(const nlohmann::json& figure);
/// A column has the unit of `like_j`, but for figures that would be all zeros in it.
EnergyFormat format_beside(const Energy& energy, std::optional<double> like_j);
HtmlPage::Cell energy_cell(const nlohmann::json& figure, std::optional<double> like_j = {});
HtmlPage::Cell plain_sum_cell(const nlohmann::json& figure, std::optional<double> like_j = {});
HtmlPage::Cell time_cell(const nlohmann::json& seconds);
HtmlPage::Cell power_cell(const nlohmann::json& watts);
HtmlPage::Cell percent_cell(const nlohmann::json& share);
HtmlPage::Cell count_cell(const nlohmann::json& count);
/// The items of an array; none for anything else.
const nlohmann::json& items_at(const nlohmann::json& whole, const std::string& path);
/// The largest first, so that a table that is cut short keeps what matters.
std::vector<const nlohmann::json*> by_energy(const nlohmann::json& items);
/// The boundary, the devices in it, and the calibration's tolerance.
HtmlPage::Lines coverage_in(const nlohmann::json& result, const nlohmann::json& devices,
                            const nlohmann::json& tolerance);

}  // namespace truewatt

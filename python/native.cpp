// The compiled part of the Python package. Results cross over as their JSON and their text.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "analysis/analyze.hpp"
#include "analysis/for_plot.hpp"
#include "core/base/error.hpp"
#include "measure/window.hpp"
#include "report/html/html_notebook.hpp"
#include "report/outcome_report.hpp"
#include "report/plot/svg_plot.hpp"
#include "truewatt/truewatt.h"

namespace nb = nanobind;

namespace truewatt {
namespace {

/// Names and paths can hold what is not UTF-8, and must not make a mark fail.
std::string bytes_of(const nb::str& text) {
  Py_ssize_t size = 0;
  if (const char* plain = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {plain, static_cast<std::size_t>(size)};
  PyErr_Clear();
  const nb::bytes escaped(text.attr("encode")("utf-8", "backslashreplace"));
  return {escaped.c_str(), escaped.size()};
}

nb::object text_of(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

nb::object helper(const char* module, const char* name) { return nb::module_::import_(module).attr(name); }

/// Whether no GPU work is left waiting. Python is called only if a framework that queues work has been imported.
bool wait_for_gpus(bool is_begin) {
  static const std::array kFrameworks{PyUnicode_InternFromString("torch"), PyUnicode_InternFromString("jax"),
                                      PyUnicode_InternFromString("cupy")};
  PyObject* const modules = PyImport_GetModuleDict();
  if (std::ranges::none_of(kFrameworks, [&](PyObject* name) { return PyDict_Contains(modules, name) == 1; }))
    return false;
  static nb::handle wait;  // guarded by the interpreter's lock, which the import may let go of
  if (!wait.is_valid()) wait = helper("truewatt._sync", "wait_for_gpus").release();
  return nb::cast<bool>(wait(is_begin));
}

struct PythonMarks {
  void begin() const {
    if (truewatt_active() != 0) (sync && wait_for_gpus(true) ? truewatt_begin_synced : truewatt_begin)(name.c_str());
  }
  void end() const {
    if (truewatt_active() != 0) (sync && wait_for_gpus(false) ? truewatt_end_synced : truewatt_end)(name.c_str());
  }
  std::string name;
  bool sync;
};

template <typename Get>
nb::tuple rendered(Get get) {
  std::string json;
  std::string text;
  {
    const nb::gil_scoped_release unlocked;
    const Outcome outcome = get();
    json = json_of(outcome);
    text = render_outcome(outcome, {});
  }
  return nb::make_tuple(text_of(json), text_of(text));
}

std::vector<std::string> strings_of(const std::vector<nb::bytes>& all) {
  std::vector<std::string> strings;
  for (const nb::bytes& one : all) strings.emplace_back(one.c_str(), one.size());
  return strings;
}

nb::tuple analyze_paths(const std::vector<nb::bytes>& paths, const std::vector<nb::bytes>& settings) {
  return rendered([paths = strings_of(paths), settings = strings_of(settings)] { return analyze(paths, settings); });
}

/// The JSON comes along, so that the caller can tell whether the files still hold what they did.
std::pair<std::string, std::string> plot_paths(const std::vector<nb::bytes>& paths,
                                               const std::vector<nb::bytes>& settings) {
  FileOptions wanted{.as_timeline = true};
  Options table;
  bind_analysis(table, wanted);
  table.apply(strings_of(settings));
  wanted.analysis = for_plot(wanted.analysis);
  const std::vector<std::string> files = strings_of(paths);
  const nb::gil_scoped_release unlocked;
  const Outcome outcome = analyze(files, wanted);
  return {json_of(outcome), render_svg_plot(plot_of(std::get<Result>(outcome), {.title = ""}))};
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object kind = helper("truewatt", dynamic_cast<const UsageError*>(&error) ? "UsageError" : "Error");
    PyErr_SetObject(kind.ptr(), kind(text_of(error.what()), text_of(error.remedy())).ptr());
  }
}

void bind_marks(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<PythonMarks>(module, "Marks", "What truewatt.region gives.")
      .def("__init__",
           [](PythonMarks* self, const nb::str& name, bool sync) {
             new (self) PythonMarks{bytes_of(name), sync};
           })
      .def("__enter__",
           [](nb::pointer_and_handle<PythonMarks> self) {
             self.p->begin();
             return self.h;
           })
      .def(
          "__exit__", [](const PythonMarks& self, nb::handle, nb::handle, nb::handle) { self.end(); }, nb::arg().none(),
          nb::arg().none(), nb::arg().none())
      .def("__call__",
           [](nb::handle self, nb::handle function) { return helper("truewatt._region", "within")(self, function); })
      .def(
          "count",
          [](const PythonMarks& self, const nb::str& unit, double amount) {
            truewatt_count(self.name.c_str(), bytes_of(unit).c_str(), amount);
          },
          "unit"_a, "amount"_a, "Adds to the work that the region has done, such as 512 tokens.");
  module.def("region_at", [](const nb::str& name, std::int64_t start_ns, std::int64_t end_ns) {
    truewatt_region_at(bytes_of(name).c_str(), start_ns, end_ns);
  });
}

void bind_window(const nb::module_& module) {
  nb::class_<Window>(module, "Window")
      .def("__init__",
           [](Window* self, const std::vector<nb::bytes>& settings, bool at_rest) {
             const std::vector<std::string> strings = strings_of(settings);
             const nb::gil_scoped_release unlocked;
             new (self) Window(strings, at_rest ? Window::Edges::kAtRest : Window::Edges::kRunning);
           })
      .def("so_far",
           [](Window& self) {
             const Window::SoFar found = [&] {
               const nb::gil_scoped_release unlocked;
               return self.so_far();
             }();
             return nb::make_tuple(found.energy.best_j(), found.energy.low_j(), found.energy.high_j(), found.watts,
                                   found.duration_s, found.simulated);
           })
      .def("rhythm",
           [](Window& self) {
             const LiveReadings::Rhythm rhythm = self.so_far().rhythm;
             return nb::make_tuple(rhythm.changed_at, rhythm.period_s);
           })
      .def("interim_result", [](Window& self) { return rendered([&] { return self.interim_result(); }); })
      .def("sensor_times_s", &Window::sensor_times_s, nb::call_guard<nb::gil_scoped_release>())
      .def("close", &Window::close, nb::call_guard<nb::gil_scoped_release>())
      .def(
          "plot", [](Window& self) { return render_svg_plot(plot_of(self.result(true), {.title = ""})); },
          nb::call_guard<nb::gil_scoped_release>())
      .def("result", [](Window& self) { return rendered([&]() -> const Result& { return self.result(); }); });
}

}  // namespace
}  // namespace truewatt

NB_MODULE(_native, module) {     // NOLINT(performance-unnecessary-value-param): nanobind's signature
  nb::set_leak_warnings(false);  // users' objects often outlive the module
  nb::register_exception_translator(truewatt::translate);
  module.attr("version") = TRUEWATT_VERSION;
  module.def(
      "active", [] { return truewatt_active() != 0; }, "Whether anything is measuring this process.");
  module.def("analyze", truewatt::analyze_paths);
  module.def("plot", truewatt::plot_paths);
  module.def("notebook_cell", truewatt::render_notebook_cell);
  truewatt::bind_marks(module);
  truewatt::bind_window(module);
}

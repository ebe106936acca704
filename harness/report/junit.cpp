// The report for CI servers: a suite for each target, with a test for each op and each finding.
#include <fmt/format.h>

#include "harness/os/files.h"
#include "harness/report/causes.h"
#include "harness/report/conformance.h"
#include "harness/report/templates.h"

namespace stridefuzz {

std::string junit_report(const Document& summary) {
  nlohmann::json suites = nlohmann::json::object();
  std::map<std::pair<std::string, std::string>, int> times_named;
  const auto add = [&](const std::string& name, const std::string& test, const std::string& outcome,
                       std::string_view message, const std::string& text = "") {
    nlohmann::json& suite = suites[name];
    if (suite.is_null()) suite = {{"failure", 0}, {"error", 0}, {"skipped", 0}};
    if (!outcome.empty()) suite[outcome] = suite[outcome].get<int>() + 1;
    // GitLab keeps only one of the cases that have equal names.
    const int times = ++times_named[{name, test}];
    suite["tests"].push_back({{"name", times == 1 ? test : fmt::format("{} ({})", test, times)},
                              {"outcome", outcome},
                              {"message", message},
                              {"text", text}});
  };
  for (const Row& op : matrix_of(summary)) {
    for (size_t i = 0; i < op.cells.size(); ++i) {
      const Agreement agreement = op.cells[i].agreement;
      // An op that diverges is represented by its findings.
      if (agreement <= Agreement::Agrees)
        add(summary["targets"][i]["name"], op.name, agreement == Agreement::Agrees ? "" : "skipped",
            kAgreementNames[static_cast<size_t>(agreement)]);
    }
  }
  for (const Document* finding : findings_by_harm(summary)) {
    const std::string status = (*finding)["status"];
    const char* outcome = status == "fixed" ? "" : "skipped";
    const bool fails = fails_run(*finding, summary["strict"]);
    add((*finding)["target"], (*finding)["id"], fails ? "failure" : outcome,
        fmt::format("{} {}: {}", status, finding->value("level", ""), finding->value("observed", "")),
        fails ? read_file((*finding)["case"].get<std::string>()) : "");
  }
  for (const Document& trouble : summary["troubles"])
    add("stridefuzz", "could not run or judge", "error", trouble.get<std::string>());
  return render_template("junit.xml", {{"suites", suites}});
}

}  // namespace stridefuzz

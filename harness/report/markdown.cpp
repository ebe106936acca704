// The report for a job summary.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "harness/report/causes.h"
#include "harness/report/conformance.h"
#include "harness/report/console.h"
#include "harness/report/coverage.h"
#include "harness/report/escaping.h"

namespace stridefuzz {
namespace {

std::string markdown_field(const Document& item, const char* key) { return escape_markdown(item.value(key, "")); }

std::string targets_table(const Document& summary) {
  std::string text =
      "| Target | PyTorch | Calls compared | Calls skipped | Ops that agree | Notes only | Diverge | Skipped | Never "
      "tried |\n| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n";
  const std::vector<Row> rows = matrix_of(summary);
  for (size_t i = 0; i < summary["targets"].size(); ++i) {
    const Document& target = summary["targets"][i];
    std::map<Agreement, int> ops;
    for (const Row& op : rows) ++ops[op.cells[i].agreement];
    text += fmt::format("| {} | {} | {} | {} | {} | {} | {} | {} | {} |\n", markdown_field(target, "name"),
                        markdown_field(target, "torch"), grouped(target["calls"]), grouped(target["skipped"]),
                        ops[Agreement::Agrees], ops[Agreement::Notes], ops[Agreement::Diverges],
                        ops[Agreement::Skipped], ops[Agreement::NeverTried]);
  }
  for (const Document& target : summary["targets"]) {
    if (!target.contains("coverage")) continue;
    text += fmt::format("\n{}{}: {}.\n", markdown_field(target, "name"),
                        target.contains("against") ? ", against " + markdown_field(target, "against") : "",
                        escape_markdown(coverage_text(coverage_of(target))));
  }
  return text;
}

std::string baseline_text(const Document& changes) {
  std::string text = "\n## Since the earlier run\n\n";
  for (const auto& [key, title] : {std::pair{"new", "New"}, {"fixed", "Fixed"}}) {
    std::vector<std::string> ids;
    for (const Document& id : changes.at(key)) ids.push_back(escape_markdown(id.get<std::string>()));
    text += fmt::format("- {}: {}\n", title, ids.empty() ? "none" : fmt::format("{}", fmt::join(ids, ", ")));
  }
  return text + fmt::format("- Still there: {}\n", changes.at("still").size());
}

std::string findings_table(const Document& summary, std::string_view title,
                           const std::function<bool(const Document&)>& belongs) {
  std::string rows;
  for (const Cause& cause : causes_of(summary)) {
    const Document& lead = *cause.findings.front();
    if (!belongs(lead)) continue;
    const Document entry = cause_json(cause);
    const auto listed = [&](const char* key) {
      return escape_markdown(fmt::format("{}", fmt::join(entry[key].get<std::vector<std::string>>(), ", ")));
    };
    const std::string reason = markdown_field(lead, "reason");
    rows +=
        fmt::format("| {} | {} | {} | {} | {} {} | {} |\n", markdown_field(lead, "id"), markdown_field(entry, "harm"),
                    listed("targets"), listed("ops"), reason.empty() ? markdown_field(lead, "observed") : reason,
                    escape_markdown(cause.upstream()), listed("aliases"));
  }
  if (rows.empty()) return "";
  return fmt::format(
      "\n## {}\n\n| Finding | Harm | Targets | Ops | What is wrong | Aliases |\n| --- | --- | --- | --- | --- | --- "
      "|\n{}",
      title, rows);
}

}  // namespace

std::string markdown_report(const Document& summary) {
  std::string text = fmt::format("# Stride and view conformance\n\nFindings: {}. Causes: {}.\n", status_counts(summary),
                                 causes_of(summary).size());
  for (const Document& trouble : summary["troubles"])
    text += fmt::format("\n> Could not run or judge: {}\n", escape_markdown(trouble.get<std::string>()));
  if (summary.contains("since_baseline")) text += baseline_text(summary["since_baseline"]);
  for (const auto& [status, level, title] : {std::tuple{"new", "error", "New errors"},
                                             {"new", "note", "New notes"},
                                             {"flaky", "", "Flaky"},
                                             {"fixed", "", "Fixed"},
                                             {"known", "error", "Known errors"},
                                             {"known", "note", "Known notes"}}) {
    text += findings_table(summary, title, [status = status, level = std::string(level)](const Document& finding) {
      return finding["status"] == status && (level.empty() || finding["level"] == level);
    });
  }
  return text + "\n## Targets\n\n" + targets_table(summary);
}

}  // namespace stridefuzz

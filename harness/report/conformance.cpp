#include "harness/report/conformance.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "harness/generate/mutator.h"
#include "harness/program/spelling.h"

namespace stridefuzz {

namespace {

std::map<std::string, Cell> cells_of(const Document& summary, const Document& target) {
  std::map<std::string, Cell> cells;
  const Document ops = target.value("ops", Document::object());
  for (const auto& [op, counts] : ops.items()) {
    Cell& cell =
        cells[op] = {.calls = counts.value("calls", int64_t{0}), .skipped = counts.value("skipped", int64_t{0})};
    if (cell.skipped > 0) cell.agreement = Agreement::Skipped;
    if (cell.calls > 0) cell.agreement = Agreement::Agrees;
  }
  for (const Document& finding : summary["findings"]) {
    if (finding["target"] != target["name"] || (finding["status"] != "new" && finding["status"] != "known")) continue;
    if (finding.contains("torch") && finding["torch"] != target["torch"]) continue;
    for (const std::string& op : finding.value("ops", std::vector<std::string>{}))
      cells[op].agreement =
          std::max(cells[op].agreement, finding["level"] == "error" ? Agreement::Diverges : Agreement::Notes);
  }
  return cells;
}

}  // namespace

std::vector<const Op*> ops_in_order() {
  OpPool ops = all_callable_ops();
  std::sort(ops.begin(), ops.end(),
            [](const Op* a, const Op* b) { return std::tie(a->family, a->name) < std::tie(b->family, b->name); });
  return ops;
}

std::vector<Row> matrix_of(const Document& summary) {
  std::vector<std::map<std::string, Cell>> columns;
  std::set<std::string> others;
  for (const Document& target : summary["targets"]) {
    for (const auto& [name, cell] : columns.emplace_back(cells_of(summary, target))) {
      if (find_op(name) == nullptr) others.insert(name);
    }
  }
  std::vector<Row> rows;
  for (const Op* op : ops_in_order()) rows.push_back({op->name, op->family});
  for (const std::string& name : others) rows.push_back({name, Family::Unruled});
  for (Row& row : rows) {
    for (auto& column : columns) row.cells.push_back(column[row.name]);
  }
  return rows;
}

std::string status_counts(const Document& summary) {
  std::map<std::string, int> counts;
  for (const Document& finding : summary["findings"]) ++counts[finding["status"]];
  return fmt::format("{} new, {} known, {} fixed, {} flaky", counts["new"], counts["known"], counts["fixed"],
                     counts["flaky"]);
}

}  // namespace stridefuzz

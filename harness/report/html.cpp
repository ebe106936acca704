// The report as one page that needs nothing else.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "harness/os/files.h"
#include "harness/program/case_files.h"
#include "harness/report/causes.h"
#include "harness/report/conformance.h"
#include "harness/report/console.h"
#include "harness/report/explanation.h"
#include "harness/report/templates.h"

namespace stridefuzz {
namespace {

using PageData = nlohmann::json;

std::string picture_of(const std::string& path) {
  try {
    return explanation(load_case(path), {}, {}, {});
  } catch (const InputError& error) {
    return error.what();
  }
}

PageData cause_data(const Cause& cause) {
  const Document& lead = *cause.findings.front();
  PageData data = cause_json(cause);
  data.update({{"reason", lead.value("reason", "")},
               {"link", cause.upstream().starts_with("https://") ? cause.upstream() : ""},
               {"target_list", fmt::format("{}", fmt::join(data["targets"].get<std::vector<std::string>>(), ", "))},
               {"script", read_file(lead["python"].get<std::string>())},
               {"case", read_file(lead["case"].get<std::string>())},
               {"picture", picture_of(lead["case"])}});
  for (const Document* finding : cause.findings)
    data["findings"].push_back({{"id", finding->value("id", "")},
                                {"target", finding->value("target", "")},
                                {"hits", grouped(finding->value("hits", int64_t{0}))},
                                {"observed", finding->value("observed", "")}});
  return data;
}

PageData filters_data(const PageData& causes) {
  std::map<std::string, std::set<std::string>> values;
  for (const PageData& cause : causes) {
    for (const char* key : {"status", "level"}) values[key].insert(cause[key]);
    values["target"].merge(cause["targets"].get<std::set<std::string>>());
  }
  PageData filters = PageData::array({{{"key", "harm"}, {"values", kHarmNames}}});
  for (const char* key : {"status", "level", "target"}) filters.push_back({{"key", key}, {"values", values[key]}});
  return filters;
}

PageData row_data(const Row& row) {
  PageData data{{"name", row.name}, {"family", name_of(row.family)}, {"is_quiet", true}, {"cells", PageData::array()}};
  for (const Cell& cell : row.cells) {
    const auto state = static_cast<size_t>(cell.agreement);
    const bool links = cell.agreement > Agreement::Agrees;
    data["cells"].push_back({{"number", state},
                             {"sign", kAgreementSigns[state]},
                             {"calls", cell.calls},
                             {"skipped", cell.skipped},
                             {"links", links}});
    if (links) data["is_quiet"] = false;
  }
  return data;
}

// Each run counts from zero, so several in a row draw a sawtooth.
PageData chart_data(const Document& target, const char* key, const char* unit) {
  constexpr double kWidth = 240;
  constexpr double kHeight = 80;
  const Document& timeline = target["timeline"];
  const double seconds = std::max(timeline.back().value("seconds", 0.0), 0.1);
  double most = 1;
  for (const Document& sample : timeline) most = std::max(most, sample.value(key, 0.0));
  PageData data{{"name", target.value("name", "")},
                {"most", grouped(static_cast<int64_t>(most))},
                {"unit", unit},
                {"seconds", std::lround(seconds)}};
  for (const Document& sample : timeline)
    data["points"].push_back({{"x", std::lround(kWidth * sample.value("seconds", 0.0) / seconds)},
                              {"y", std::lround(kHeight * (1 - (sample.value(key, 0.0) / most)))}});
  return data;
}

}  // namespace

std::string html_report(const Document& summary) {
  PageData data{{"counts", status_counts(summary)}, {"troubles", summary["troubles"]}};
  for (const char* key : {"causes", "targets", "rows", "charts"}) data[key] = PageData::array();
  if (summary.contains("since_baseline")) data["changes"] = summary["since_baseline"];
  for (const Cause& cause : causes_of(summary)) data["causes"].push_back(cause_data(cause));
  data["filters"] = filters_data(data["causes"]);
  for (size_t i = std::size(kAgreementNames); i-- > 0;)
    data["legend"].push_back({{"number", i}, {"sign", kAgreementSigns[i]}, {"name", kAgreementNames[i]}});
  for (const Document& target : summary["targets"]) {
    data["targets"].push_back({{"name", target.value("name", "")},
                               {"torch", target.value("torch", "")},
                               {"calls", grouped(target["calls"])},
                               {"skipped", grouped(target["skipped"])}});
    if (!target.contains("timeline") || target["timeline"].size() < 2) continue;
    data["charts"].push_back(chart_data(target, "coverage", "pairs"));
    if (target.value("blocks", 0) > 0) data["charts"].push_back(chart_data(target, "blocks", "blocks"));
  }
  for (const Row& row : matrix_of(summary)) data["rows"].push_back(row_data(row));
  return render_template("index.html", data);
}

}  // namespace stridefuzz

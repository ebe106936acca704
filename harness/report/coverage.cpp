#include "harness/report/coverage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace stridefuzz {

Coverage coverage_of(const Document& target) {
  if (!target.contains("coverage")) return {};
  Coverage coverage{
      target["coverage"].at("ops"), {}, target["coverage"].value("declared_unsupported", std::set<std::string>{})};
  for (const std::string& name : coverage.chosen) {
    if (!target.at("ops").contains(name) || target["ops"][name].value("valid", int64_t{0}) == 0)
      coverage.not_compared.insert(name);
  }
  return coverage;
}

Document coverage_json(const Coverage& coverage) {
  return {{"chosen", coverage.chosen.size()},
          {"compared", coverage.compared()},
          {"not_compared", coverage.not_compared},
          {"declared_unsupported", coverage.declared_unsupported},
          {"ops", coverage.chosen}};
}

std::string coverage_text(const Coverage& coverage) {
  if (coverage.not_compared.size() > kMostOpsNamed)
    return fmt::format("{} of {} ops compared; summary.json names the others", coverage.compared(),
                       coverage.chosen.size());
  return fmt::format("{} of {} ops compared{}{}", coverage.compared(), coverage.chosen.size(),
                     coverage.not_compared.empty() ? "" : "; not: ", fmt::join(coverage.not_compared, ", "));
}

}  // namespace stridefuzz

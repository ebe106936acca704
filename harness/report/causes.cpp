#include "harness/report/causes.h"

#include <map>
#include <set>

#include "harness/program/spelling.h"

namespace stridefuzz {

Harm harm_in(const Document& finding) {
  if (finding.value("cause", "").starts_with("no bug")) return Harm::Cosmetic;
  return harm_of(enum_named<Kind>(kKindNames, finding["kind"].get<std::string>()).value_or(Kind::Cosmetic),
                 finding["level"] == "error");
}

Harm harm_of(Kind kind, bool is_error) {
  if (kind <= Kind::OutOfBounds) return Harm::Memory;
  // An invalid call that is accepted gives some result.
  if (kind == Kind::Values || (is_error && (kind == Kind::Aliasing || kind == Kind::Accepts))) return Harm::Values;
  if (kind == Kind::Shape || kind == Kind::Strides || kind == Kind::Aliasing) return Harm::Layout;
  return kind == Kind::Refuses ? Harm::Refusal : Harm::Cosmetic;
}

std::vector<const Document*> findings_by_harm(const Document& summary) {
  std::vector<const Document*> findings;
  for (const Document& finding : summary["findings"]) findings.push_back(&finding);
  std::ranges::stable_sort(findings, {}, [](const Document* finding) {
    const Document& status = (*finding)["status"];
    return std::tuple(status != "new", status != "known", harm_in(*finding), (*finding)["level"] != "error",
                      !finding->value("public", true));
  });
  return findings;
}

std::string Cause::upstream() const {
  for (const Document* finding : findings) {
    if (!finding->value("upstream", "").empty()) return (*finding)["upstream"];
  }
  return "";
}

std::vector<Cause> causes_of(const Document& summary) {
  std::vector<Cause> causes;
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (const Document* finding : findings_by_harm(summary)) {
    const std::string status = (*finding)["status"];
    const std::string cause = finding->value("cause", "");
    const std::pair key(cause.empty() ? finding->value("id", "") : cause, status == "new" ? "known" : status);
    const auto [place, is_first] = places.try_emplace(key, causes.size());
    if (is_first) causes.emplace_back();
    causes[place->second].findings.push_back(finding);
  }
  return causes;
}

Document cause_json(const Cause& cause) {
  const Document& lead = *cause.findings.front();
  std::set<std::string> aliases;
  std::set<std::string> ops;
  std::set<std::string> targets;
  for (const Document* finding : cause.findings) {
    if ((*finding)["id"] != lead["id"]) aliases.insert((*finding)["id"]);
    aliases.merge(finding->value("aliases", std::set<std::string>{}));
    ops.merge(finding->value("ops", std::set<std::string>{}));
    targets.insert((*finding)["target"]);
  }
  return {{"id", lead["id"]},
          {"aliases", aliases},
          {"title", lead.value("title", lead.value("observed", ""))},
          {"cause", lead.value("cause", "")},
          {"status", lead["status"]},
          {"level", lead["level"]},
          {"harm", kHarmNames[static_cast<size_t>(harm_in(lead))]},
          {"ops", ops},
          {"targets", targets}};
}

void list_causes(Document& summary) {
  Document listed = Document::array();
  for (const Cause& cause : causes_of(summary)) listed.push_back(cause_json(cause));
  summary["causes"] = std::move(listed);
}

}  // namespace stridefuzz

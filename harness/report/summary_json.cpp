// The summary as it is stored. docs/campaigns.md describes the format.
#include <nlohmann/json.hpp>
#include <set>

#include "harness/generate/op_classes.h"
#include "harness/program/printer.h"
#include "harness/report/regressions.h"
#include "harness/report/reproducer.h"
#include "harness/report/summary.h"
#include "harness/report/tracker_text.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

Json target_json(const TargetSummary& summary) {
  const Tally& tally = summary.tally;
  Json json{{"name", summary.target->name}, {"torch", summary.release},  {"host", summary.host},
            {"programs", tally.programs},   {"calls", tally.calls},      {"skipped", tally.skipped},
            {"skips", Json::object()},      {"reached", Json::object()}, {"ops", Json::object()}};
  for (const Tally::Skips& skips : tally.skips) {
    if (skips.calls > 0) json["skips"][skips.reason.data()] = skips.calls;
  }
  for (size_t i = 0; i < tally.reached.size(); ++i) json["reached"][kReachNames[i]] = tally.reached[i];
  for (const Tally::Skips& excused : tally.excused) {
    if (excused.calls > 0) json["excused"][excused.reason.data()] = excused.calls;
  }
  for (size_t index = 0; index < op_count(); ++index) {
    const Op& op = op_at(index);
    const Tally::OpCounts& counts = tally.ops[op.index];
    if (counts.calls == 0 && counts.skipped == 0 && !summary.scopes.contains(op.name)) continue;
    Json& entry =
        json["ops"][op.name] = {{"calls", counts.calls}, {"valid", counts.valid}, {"skipped", counts.skipped}};
    for (size_t c = 0; c < kLayoutClasses; ++c) entry[kReachNames[c]] = counts.by_class[c];
    if (counts.valid == 0 && summary.excuses.contains(index)) entry["why"] = summary.excuses.at(index);
    if (summary.scopes.contains(op.name)) entry["scope"] = summary.scopes.at(op.name);
  }
  if (!summary.instruction_set.empty()) json["instruction_set"] = summary.instruction_set;
  if (!summary.against.empty()) json["against"] = summary.against;
  if (!summary.chosen.empty()) json["coverage"] = coverage_json(coverage_of(summary));
  json["blocks"] = summary.blocks();
  json["timeline"] = Json::array();
  for (const TimelinePoint& progress : summary.timeline)
    json["timeline"].push_back({{"seconds", progress.seconds},
                                {"calls", progress.calls},
                                {"coverage", progress.coverage},
                                {"blocks", progress.blocks}});
  return json;
}

std::string ops_called(const Program& program) {
  std::string text;
  for (const Call& call : program.calls) {
    if (!call.op->is_declaration()) text += (text.empty() ? "" : " ") + call.op->name;
  }
  return text;
}

// Those of its cases that are to blame, and their callers.
std::set<std::string> ops_of(const Finding& finding) {
  std::set<std::string> ops(finding.callers.begin(), finding.callers.end());
  for (const auto& [signature, saved] : finding.witnesses) {
    const std::vector<std::string> stems = symptom_of_case(saved, signature).ops;
    for (const Call& call : saved.program.calls) {
      if (!call.op->is_declaration() && std::ranges::count(stems, stem_of(*call.op)) > 0) ops.insert(call.op->name);
    }
    if (ops.empty() && !saved.program.calls.empty()) ops.insert(saved.program.calls.back().op->name);
  }
  return ops;
}

// Several targets may list one finding, so a name that holds the same case already is used again.
fs::path add_case(const Finding& finding, const Witness& witness, Files& files) {
  const std::string text = print_case(witness.saved);
  for (int number = 1;; ++number) {
    const fs::path path = "findings" / case_name(finding.id, number);
    if (files.try_emplace(path, text).first->second != text) continue;
    files[script_beside(path)] = reproducer(witness.saved, finding.libraries);
    return path;
  }
}

Json finding_json(const Finding& finding, const std::string& release, Files& files) {
  const fs::path issue = fs::path("findings") / (finding.id + ".md");
  files[issue] = tracker_text(finding, release);
  Json signatures = Json::array();
  for (const Witness& witness : finding.witnesses) {
    fs::path saved = add_case(finding, witness, files);
    Json entry{{"signature", witness.saved.labels.signature}, {"case", saved.string()}};
    entry["calls"] = ops_called(witness.saved.program);
    entry["python"] = saved.replace_extension(".py").string();
    signatures.push_back(entry);
  }
  const Witness& head = finding.head();
  const Program& program = head.saved.program;
  return {{"id", finding.id},
          {"aliases", finding.aliases},
          {"target", finding.target->name},
          {"torch", release},
          {"op", program.calls.empty() ? "" : program.calls.back().op->name},
          {"kind", name_of(head.signature.kind)},
          {"level", finding.severity() == Severity::Error ? "error" : "note"},
          {"status", name_of(finding.status)},
          {"hits", finding.hits},
          {"calls", count_op_calls(program)},
          {"case", signatures[0]["case"]},
          {"python", signatures[0]["python"]},
          {"public", finding.shows_in_public_spelling()},
          {"snippet", script_body(head.saved, ScriptForm::Aten)},
          {"title", title_of(head.saved)},
          {"cause", finding.cause()},
          {"observed", head.saved.labels.observed},
          {"rate", head.saved.labels.rate},
          {"layer", head.saved.labels.layer.empty() ? head.saved.labels.target : head.saved.labels.layer},
          {"upstream", head.saved.labels.upstream},
          {"reason", head.saved.labels.reason},
          {"seconds_to_minimize", finding.seconds_to_minimize},
          {"issue", issue.string()},
          {"ops", ops_of(finding)},
          {"callers", finding.callers},
          {"signatures", signatures}};
}

}  // namespace

Coverage coverage_of(const TargetSummary& summary) {
  Coverage coverage;
  for (const Op* op : summary.chosen) {
    coverage.chosen.insert(op->name);
    if (summary.tally.ops[op->index].valid == 0) coverage.not_compared.insert(op->name);
    for (const std::string& declared : summary.declared_unsupported) {
      if (declared == op->name || declared == op->base_name()) coverage.declared_unsupported.insert(op->name);
    }
  }
  return coverage;
}

Document summary_json(const Summary& summary, Files& files) {
  Json json{{"format", kSummaryFormat},
            {"command", summary.command},
            {"seed", summary.seed},
            {"complete", summary.complete},
            {"seconds", summary.seconds},
            {"cpu_seconds", summary.cpu_seconds},
            {"peak_job_bytes", summary.peak_job_bytes},
            {"started", summary.started},
            {"strict", summary.strict},
            {"troubles", summary.troubles},
            {"targets", Json::array()},
            {"findings", Json::array()}};
  if (summary.shards > 1) json["shard"] = {{"index", summary.shard}, {"count", summary.shards}, {"ops", summary.ops}};
  if (!summary.verdict.empty())
    json.update({{"verdict", summary.verdict}, {"minimized", summary.minimized}, {"unchecked", summary.unchecked}});
  for (const auto& [release, state] : summary.releases)
    json["releases"].push_back({{"torch", release}, {"state", state}});
  for (const TargetSummary& target : summary.targets) {
    json["targets"].push_back(target_json(target));
    for (const Finding& finding : target.findings)
      json["findings"].push_back(finding_json(finding, target.release, files));
  }
  return json;
}

}  // namespace stridefuzz

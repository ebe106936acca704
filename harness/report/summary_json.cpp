// The summary as it is stored. docs/campaigns.md describes the format.
#include <nlohmann/json.hpp>

#include "harness/report/summary.h"
#include "harness/save/regressions.h"
#include "harness/system/files.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

Json target_json(const TargetSummary& summary) {
  const Tally& tally = summary.tally;
  Json json{{"name", summary.target->name}, {"torch", summary.release}, {"host", summary.host}, {"programs", tally.programs},
            {"calls", tally.calls},         {"skipped", tally.skipped}, {"skips", Json::object()},
            {"reached", Json::object()},    {"ops", Json::object()}};
  for (const Tally::Skips& skips : tally.skips) {
    if (skips.calls > 0) json["skips"][skips.reason.data()] = skips.calls;
  }
  for (size_t i = 0; i < tally.reached.size(); ++i) json["reached"][kReachNames[i]] = tally.reached[i];
  for (const Op& op : all_ops()) {
    const Tally::OpCounts& counts = tally.ops[op.index];
    if (counts.calls == 0 && !summary.scopes.contains(op.name)) continue;
    Json& entry = json["ops"][op.name] = {{"calls", counts.calls}};
    for (size_t c = 0; c < kLayoutClasses; ++c) entry[kReachNames[c]] = counts.by_class[c];
    if (summary.scopes.contains(op.name)) entry["scope"] = summary.scopes.at(op.name);
  }
  return json;
}

Json finding_json(const Finding& finding, const fs::path& folder) {
  Json signatures = Json::array();
  for (const Witness& witness : finding.witnesses) {
    fs::path saved = "findings" / save_witness(folder / "findings", finding, witness).filename();
    Json entry{{"signature", witness.saved.labels.signature}, {"case", saved.string()}};
    entry["python"] = saved.replace_extension(".py").string();
    signatures.push_back(entry);
  }
  const Witness& head = finding.head();
  const Program& program = head.saved.program;
  return {{"id", finding.id},
          {"target", finding.target->name},
          {"op", program.calls.empty() ? "" : program.calls.back().op->name},
          {"kind", name_of(head.signature.kind)},
          {"level", finding.severity() == Severity::Error ? "error" : "note"},
          {"status", name_of(finding.status)},
          {"hits", finding.hits},
          {"calls", count_op_calls(program)},
          {"case", signatures[0]["case"]},
          {"python", signatures[0]["python"]},
          {"observed", head.saved.labels.observed},
          {"layer", head.saved.labels.layer.empty() ? head.saved.labels.target : head.saved.labels.layer},
          {"upstream", head.saved.labels.upstream},
          {"reason", head.saved.labels.reason},
          {"seconds_to_minimize", finding.seconds_to_minimize},
          {"callers", finding.callers},
          {"signatures", signatures}};
}

}  // namespace

void write_summary(const Summary& summary, const fs::path& folder) {
  Json json{{"format", kSummaryFormat},
            {"command", summary.command},
            {"seed", summary.seed},
            {"complete", summary.complete},
            {"seconds", summary.seconds},
            {"cpu_seconds", summary.cpu_seconds},
            {"peak_job_bytes", summary.peak_job_bytes},
            {"targets", Json::array()},
            {"findings", Json::array()}};
  for (const TargetSummary& target : summary.targets) {
    json["targets"].push_back(target_json(target));
    for (const Finding& finding : target.findings) json["findings"].push_back(finding_json(finding, folder));
  }
  write_file_atomically(folder / "summary.json", json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace stridefuzz

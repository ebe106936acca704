#include "harness/report/verdict.h"

#include <fmt/format.h>

#include <regex>

#include "harness/oracle/unsupported.h"
#include "harness/program/op_table.h"
#include "harness/program/spelling.h"
#include "harness/report/causes.h"
#include "harness/report/console.h"
#include "harness/report/coverage.h"

namespace stridefuzz {
namespace {

// A target that refuses more than this many calls for each valid one that it runs has not been judged.
constexpr int64_t kMostRefusalsForACall = 3;

int64_t sum_of(const Document& items, const char* key) {
  int64_t sum = 0;
  for (const Document& item : items) sum += item.value(key, int64_t{0});
  return sum;
}

// Reports the named ops that were not compared. A shard answers only for its own ops. An op that a target does not take
// counts only if no other target takes it.
void note_named_ops(const Document& counts, std::span<const std::string> names, std::span<const Target* const> targets,
                    std::vector<std::string>& troubles) {
  const Coverage coverage = coverage_of(counts);
  const std::string target = counts["name"];
  for (const std::string& name : names) {
    const std::vector<const Op*> ops = ops_named(name);
    const auto is_owed = [&](const Op* op) {
      return coverage.chosen.contains(op->name) && !coverage.declared_unsupported.contains(op->name);
    };
    const auto is_compared = [&](const Op* op) { return is_owed(op) && !coverage.not_compared.contains(op->name); };
    const auto takes_any = [&](const Target* each) {
      return std::ranges::any_of(ops, [&](const Op* op) { return each->takes(*op); });
    };
    if (std::ranges::none_of(targets, takes_any)) {
      troubles.push_back(fmt::format("--ops {}: never compared, since the target {} does not take it", name, target));
    } else if (std::ranges::any_of(ops, is_owed) && std::ranges::none_of(ops, is_compared)) {
      troubles.push_back(fmt::format("--ops {}: no valid call of it was compared on {}", name, target));
    }
  }
}

// Reports a user's op that always reaches outside its memory. Among sound ops it would look like one with no valid
// call.
void note_unsafe_loaded_ops(const Document& counts, std::vector<std::string>& troubles) {
  for (const auto& [name, op_counts] : counts["ops"].items()) {
    if (op_counts.value("valid", int64_t{0}) > 0 || op_counts.value("why", "") != kTwinIsUnsafe) continue;
    if (const Op* op = find_any_op(name); op != nullptr && is_of_the_load(*op))
      troubles.push_back(
          fmt::format("{} was never compared: it reaches outside its memory on contiguous operands", name));
  }
}

void note_refusals(const Document& counts, std::vector<std::string>& troubles) {
  int64_t refused = 0;
  for (const auto& [reason, calls] : counts["skips"].items())
    refused += counts_against_the_target(reason) ? calls.get<int64_t>() : 0;
  const int64_t valid = sum_of(counts["ops"], "valid");
  if (refused > kMostRefusalsForACall * valid)
    troubles.push_back(
        fmt::format("{} refused {} calls as unsupported, and ran only {} valid ones. Choose what it supports with "
                    "--ops, or declare the other ops in STRIDEFUZZ_UNSUPPORTED",
                    counts["name"].get<std::string>(), grouped(refused), grouped(valid)));
}

std::string shell_word(const std::string& text) {
  if (std::regex_match(text, std::regex(R"([\w./:-]+)"))) return text;
  return "'" + std::regex_replace(text, std::regex("'"), R"('\'')") + "'";
}

}  // namespace

std::vector<std::string> undone_work(const Document& summary, std::span<const std::string> ops,
                                     std::span<const Target* const> targets) {
  std::vector<std::string> troubles;
  if (exit_code_of(summary) == kNewError && !summary["complete"]) return troubles;
  for (const Document& counts : summary["targets"]) {
    if (!counts.contains("coverage")) continue;
    const size_t before = troubles.size();
    note_refusals(counts, troubles);
    if (summary["complete"]) note_named_ops(counts, ops, targets, troubles);
    if (troubles.size() == before && counts["calls"] == 0)
      troubles.push_back(fmt::format("no call was compared on {}", counts["name"].get<std::string>()));
    note_unsafe_loaded_ops(counts, troubles);
  }
  if (troubles.empty() && summary["troubles"].empty() && sum_of(summary["targets"], "calls") == 0) {
    // It starts with "shard", so that a merge can drop it.
    troubles.push_back(summary.contains("shard")
                           ? fmt::format("shard {}/{} has no op, so no call was compared",
                                         summary["shard"]["index"].get<int>(), summary["shard"]["count"].get<int>())
                           : "no call was compared");
  }
  return troubles;
}

ExitCode exit_code_of(const Document& summary) {
  const auto fails = [&](const Document& finding) { return fails_run(finding, summary["strict"]); };
  if (std::ranges::any_of(summary["findings"], fails)) return kNewError;
  return summary["troubles"].empty() ? kNothingNew : kCouldNotRun;
}

std::string amount_text(const Document& summary) {
  std::set<std::string> ops;
  for (const Document& counts : summary["targets"]) {
    if (!counts.contains("ops")) continue;
    for (const auto& [name, op_counts] : counts["ops"].items()) {
      if (op_counts.value("calls", int64_t{0}) > 0) ops.insert(name);
    }
  }
  const int64_t calls = sum_of(summary["targets"], "calls");
  return fmt::format("Compared: {} call{} of {} op{}; skipped: {}.", grouped(calls), calls == 1 ? "" : "s",
                     grouped(std::ssize(ops)), ops.size() == 1 ? "" : "s",
                     grouped(sum_of(summary["targets"], "skipped")));
}

std::string verdict_text(const Document& summary, const std::filesystem::path& out,
                         const std::filesystem::path& corpus) {
  constexpr size_t kMostTroubles = 5;
  std::vector<const Document*> failing;
  int notes = 0;
  int flaky = 0;
  for (const Document* finding : findings_by_harm(summary)) {
    const bool fails = fails_run(*finding, summary["strict"]);
    if (fails) failing.push_back(finding);
    notes += !fails && (*finding)["status"] == "new" ? 1 : 0;
    flaky += (*finding)["status"] == "flaky" ? 1 : 0;
  }
  std::string rest = amount_text(summary);
  if (notes > 0) rest += fmt::format(" New notes, which fail only with --strict: {}.", notes);
  if (flaky > 0) rest += fmt::format(" Divergences that did not repeat: {}.", flaky);
  const auto is_hunt = [](const Document& counts) {
    return counts.contains("coverage") && !counts.contains("against");
  };
  if (std::ranges::any_of(summary["targets"], is_hunt))
    rest +=
        " This was a hunt, with no baseline: it cannot tell a regression from an old bug, nor a new bug from an "
        "accepted one of the same signature.";
  // They were printed when they happened, perhaps a thousand lines ago.
  std::string text;
  const std::vector<std::string> troubles = summary["troubles"];
  for (const std::string& trouble : std::span(troubles).first(std::min(troubles.size(), kMostTroubles)))
    text += fmt::format("could not run or judge: {}\n", trouble.substr(0, trouble.find('\n')));
  if (!failing.empty()) {
    const std::string id = (*failing.front())["id"];
    return fmt::format(
        "{}verdict: FAIL. New: {}. Read {} first. {}\n  Mend it, or accept it: stridefuzz accept {} --reason '...'{}",
        text, failing.size(), (out / "findings" / (id + ".md")).string(), rest, shell_word(id),
        corpus == "corpus" ? "" : " --corpus " + shell_word(corpus));
  }
  if (!troubles.empty())
    return fmt::format("{}verdict: INCOMPLETE. Mend what could not be run or judged, and run again. {}", text, rest);
  const char* outcome = notes + flaky > 0 ? "No new error" : "Nothing new is wrong";
  return summary["complete"] ? fmt::format("verdict: PASS. {}. {}", outcome, rest)
                             : fmt::format("verdict: STOPPED EARLY. {} so far. {}", outcome, rest);
}

}  // namespace stridefuzz

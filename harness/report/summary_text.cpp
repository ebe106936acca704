// The summary as it is printed.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/program/usage.h"
#include "harness/report/console.h"
#include "harness/report/summary.h"

namespace stridefuzz {
namespace {

std::string op_table(const TargetSummary& summary) {
  std::string text = fmt::format("\n{:<40} {:>11}", "op", "calls");
  for (size_t c = 0; c < kLayoutClasses; ++c) text += fmt::format(" {:>11}", kReachNames[c]);
  text += "  scope\n";
  for (const auto& [name, scope] : summary.scopes) {
    const Tally::OpCounts& counts = summary.tally.ops[find_any_op(name)->index];
    text += fmt::format("{:<40} {:>11}", name, grouped(counts.calls));
    for (const int64_t count : counts.by_class) text += fmt::format(" {:>11}", grouped(count));
    text += fmt::format("  {}\n", scope);
  }
  return text;
}

std::string reach_table(const Tally& tally) {
  std::string text = "  calls that reached each class:\n";
  const size_t rows = (tally.reached.size() + 1) / 2;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = row; i < tally.reached.size(); i += rows) {
      const double percent = 100 * static_cast<double>(tally.reached[i]) / static_cast<double>(tally.calls);
      text += fmt::format("    {:<31} {:>11} {:>6.2f}%", kReachNames[i], grouped(tally.reached[i]), percent);
    }
    text += "\n";
  }
  return text;
}

}  // namespace

std::string headline(const Finding& finding, const Witness& witness) {
  return fmt::format("{:<5} {} [{}] {}{}{}", name_of(finding.status), finding.id, name_of(witness.signature.kind),
                     witness.saved.labels.observed,
                     witness.saved.labels.rate.empty() ? "" : ", in " + witness.saved.labels.rate,
                     witness.saved.labels.layer.empty() ? "" : " (first layer: " + witness.saved.labels.layer + ")");
}

std::string counts_text(const TargetSummary& summary, bool verbose) {
  constexpr size_t kMostExcuses = 20;
  const Tally& tally = summary.tally;
  std::string text = summary.scopes.empty() || !verbose ? "" : op_table(summary);
  text += fmt::format("\n{} on PyTorch {}: {} programs, {} calls compared, {} skipped\n", summary.target->name,
                      summary.release, grouped(tally.programs), grouped(tally.calls), grouped(tally.skipped));
  if (!summary.instruction_set.empty()) text += fmt::format("  kernels: {}\n", summary.instruction_set);
  if (summary.blocks() > 0)
    text += fmt::format("  {} {} reached\n", grouped(summary.blocks()),
                        summary.host == "python" ? "lines of Python" : "blocks of machine code");
  if (!summary.against.empty()) text += fmt::format("  baseline: {}\n", summary.against);
  if (!summary.chosen.empty()) {
    const Coverage coverage = coverage_of(summary);
    text += fmt::format("  {}\n  {} ops compared on a non-contiguous operand\n", coverage_text(coverage),
                        tally.ops_on_non_contiguous());
    for (const auto& [op, excuse] : summary.excuses) {
      if (coverage.not_compared.size() <= kMostExcuses && coverage.not_compared.contains(op_at(op).name))
        text += fmt::format("  no valid call of {}: {}\n", op_at(op).name, excuse);
    }
  }
  if (verbose && tally.calls > 0) text += reach_table(tally);
  for (const Tally::Skips& skips : tally.skips) {
    if (skips.calls > 0) text += fmt::format("  skipped {:>11}  {}\n", grouped(skips.calls), skips.reason.data());
  }
  for (const Tally::Skips& excused : tally.excused) {
    if (excused.calls > 0) text += fmt::format("  excused {:>11}  {}\n", grouped(excused.calls), excused.reason.data());
  }
  return text;
}

std::string findings_text(const Summary& summary) {
  std::vector<const Finding*> findings;
  for (const TargetSummary& target : summary.targets) {
    for (const Finding& finding : target.findings) findings.push_back(&finding);
  }
  // New ones last, where a terminal leaves them in view. Of each status, those that people would meet come first.
  std::ranges::stable_sort(findings, {}, [](const Finding* finding) {
    return std::tuple(-static_cast<int>(finding->status), !finding->shows_in_public_spelling(),
                      harm_of(finding->head().signature.kind, finding->severity() == Severity::Error));
  });
  std::string text;
  std::array<int, std::size(kStatusNames)> counts{};
  for (const Finding* finding : findings) {
    ++counts[static_cast<size_t>(finding->status)];
    text += fmt::format("{:<5} {:<52} {:<13} {:<5} hits: {}\n", name_of(finding->status), finding->id,
                        name_of(finding->head().signature.kind),
                        finding->severity() == Severity::Error ? "error" : "note", grouped(finding->hits));
    if (finding->is_new() && finding->target->has(setting::kSpelling) && !finding->shows_in_public_spelling())
      text += "      seen only through torch.ops\n";
    if (finding->came_back && finding->is_new())
      text += fmt::format("      accepted only for releases {}\n", finding->head().saved.labels.releases);
  }
  return text + fmt::format("{} new, {} known, {} fixed, {} flaky", counts[0], counts[1], counts[2], counts[3]);
}

}  // namespace stridefuzz

#include "harness/report/tracker_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/program/usage.h"
#include "harness/report/escaping.h"
#include "harness/report/reproducer.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kSymptoms[] = {"crashes",
                                          "hangs",
                                          "reaches outside a storage",
                                          "gives wrong values",
                                          "gives a wrong shape",
                                          "aliases wrongly",
                                          "refuses a valid call",
                                          "accepts an invalid call",
                                          "gives wrong strides",
                                          "raises the wrong class of error",
                                          "gives other strides at size 0 or 1"};
static_assert(std::size(kSymptoms) == kKindCount);

// What a title can state of a minimized call, the most telling first.
constexpr std::pair<Feature, std::string_view> kPhrases[] = {
    {Feature::PastStorage, "reaches past its storage"},
    {Feature::FixedStorage, "cannot be resized"},
    {Feature::SharesStorage, "shares its storage with another operand"},
    {Feature::Huge, "is huge"},
    {Feature::Negative, "is negative"},
    {Feature::Bits, "is a conjugate or negative view"},
    {Feature::Broadcast, "is expanded"},
    {Feature::Overlapping, "overlaps itself"},
    {Feature::Empty, "is empty"},
    {Feature::ZeroD, "is 0-d"},
    {Feature::NonContiguous, "is non-contiguous"},
    {Feature::FreeStrides, "has an unusual stride at a dim of size 0 or 1"},
    {Feature::Offset, "has a storage offset"},
    {Feature::SizeOne, "has a dim of size 1"}};

std::string layers_table(const Target& target, const std::string& first_failing) {
  std::string table = "| Layer | Result |\n| --- | --- |\n";
  if (target.name != "eager") table += "| eager | passes |\n";
  for (const std::string_view layer : target.layers) {
    if (layer == target.name) continue;
    table += fmt::format("| {} | {} |\n", layer, layer == first_failing ? "fails" : "passes");
    if (layer == first_failing) break;
  }
  return table + fmt::format("| {} | fails |\n", escape_markdown(target.name));
}

}  // namespace

std::string title_of(const Case& saved) {
  constexpr size_t kMostConditions = 3;
  if (count_op_calls(saved.program) == 0) return saved.labels.observed;
  const Signature signature = parse_signature(saved.labels.signature);
  std::vector<std::string_view> ops;
  for (const Call& call : saved.program.calls) {
    if (!call.op->is_declaration()) ops.push_back(call.op->base_name());
  }
  std::vector<std::string> conditions;
  const Op& last = *saved.program.calls.back().op;
  const Features features = features_of(saved.program, saved.program.calls.size() - 1, Budget{});
  std::set<size_t> described;
  for (const auto& [feature, phrase] : kPhrases) {
    for (size_t p = 0; p < last.params.size() && conditions.size() < kMostConditions; ++p) {
      const std::optional<size_t> slot = slot_of(last, p);
      if (slot && (features.bits[*slot] & bit(feature)) != 0 && described.insert(*slot).second)
        conditions.push_back(fmt::format("`{}` {}", last.params[p].name, phrase));
    }
  }
  const bool is_backward = has_setting(saved.program, setting::kBackward) || saved.labels.target == "autograd";
  const bool is_eager = saved.labels.target == "eager" || saved.labels.target == "autograd";
  const std::string_view reason = features.reason();
  return fmt::format("{}{}`{}` {}{}{}{}", is_eager ? "" : "[" + saved.labels.target + "] ",
                     is_backward ? "The backward of " : "", fmt::join(ops, "` then `"),
                     kSymptoms[static_cast<size_t>(signature.kind)], reason.empty() ? "" : fmt::format(" ({})", reason),
                     conditions.empty() ? "" : " when ", fmt::join(conditions, " and "));
}

std::string tracker_text(const Finding& finding, std::string_view release) {
  const Case& saved = finding.head().saved;
  const Labels& labels = saved.labels;
  const Target& target = target_named(labels.target);
  std::string text = fmt::format("# {}\n\n### \U0001F41B Describe the bug\n\n", title_of(saved));
  if (!labels.reason.empty()) text += escape_markdown(labels.reason) + "\n\n";
  text += fmt::format("{}\nSeen: {}.\n\n", markdown_code(reproducer(saved, finding.libraries), "python"),
                      escape_markdown(labels.observed));
  if (!labels.rate.empty()) text += fmt::format("It showed in {}.\n\n", escape_markdown(labels.rate));
  if (!target.layers.empty()) text += "Ablation:\n\n" + layers_table(target, labels.layer) + "\n";
  if (!finding.cause().empty()) text += fmt::format("Where to look: {}.\n\n", escape_markdown(finding.cause()));
  // The form for bugs of torch.compile has this further field.
  if (target.compiles) text += fmt::format("### Error logs\n\n{}\n", markdown_code(labels.observed, "text"));
  return text + fmt::format("### Versions\n\nPyTorch {}. Found by stridefuzz {} as {}.\n", escape_markdown(release),
                            STRIDEFUZZ_VERSION, escape_markdown(finding.id));
}

}  // namespace stridefuzz

#include "harness/report/tracker_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/report/escaping.h"
#include "harness/report/explanation.h"
#include "harness/report/python_script.h"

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

std::string tracker_text(const Finding& finding, std::string_view release) {
  const Case& saved = finding.head().saved;
  const Target& target = target_named(saved.labels.target);
  std::vector<std::string_view> ops;
  for (const Call& call : saved.program.calls) {
    if (!call.op->is_declaration()) ops.push_back(call.op->base_name());
  }
  return fmt::format(
      "# `{}` {}{}\n\n### Reproducer\n\n{}\n### Expected\n\n{}\n### Observed\n\n{}\n\n### Layers\n\n{}\n### "
      "Versions\n\nPyTorch {}. Found by stridefuzz {} as {}.\n",
      fmt::join(ops, "` then `"), kSymptoms[static_cast<size_t>(finding.head().signature.kind)],
      target.name == "eager" ? "" : " on " + escape_markdown(target.name),
      markdown_code(python_script(saved, finding.libraries), "python"),
      markdown_code(explanation(saved, {}, {}, {}), "text"), escape_markdown(saved.labels.observed),
      layers_table(target, saved.labels.layer), escape_markdown(release), STRIDEFUZZ_VERSION,
      escape_markdown(finding.id));
}

}  // namespace stridefuzz

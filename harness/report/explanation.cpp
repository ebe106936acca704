#include "harness/report/explanation.h"

#include <fmt/format.h>

#include <utility>

#include "harness/program/printer.h"
#include "harness/report/escaping.h"
#include "harness/report/rules.h"
#include "reference/model/access.h"

namespace stridefuzz {
namespace {

class Explainer {
 public:
  Explainer(Case explained, std::span<const SeenTensor> copies, const Verdict& verdict, Palette palette)
      : case_(std::move(explained)), copies_(copies), verdict_(verdict), palette_(palette) {
    const Program& program = case_.program;
    Interpreter layouts(Budget{}, Tracking::LayoutsOnly);
    layouts.run(program);
    for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
      const Op* op = program.calls[i].op;
      const std::string_view stem = op == &input_op() ? "x" : "y";
      for (int32_t k = 0; k < std::min(layouts.outcome(i).result_count, kMostResults); ++k)
        case_.names.try_emplace({i, k}, op == &storage_op() ? "s" : stem);
    }
    names_ = names_for(case_);
  }

  std::string text() && {
    for (int32_t i = 0; std::cmp_less(i, case_.program.calls.size()); ++i) explain_call(i);
    for (size_t i = 0; i < reference_.memory().storage_count(); ++i) draw(reference_.memory().storage(i));
    return std::move(text_);
  }

 private:
  static constexpr int32_t kMostResults = 8;

  void line(std::string_view label, const std::string& text) { text_ += fmt::format("    {:<9} {}\n", label, text); }

  // What was seen right after the call that made it or, with `latest`, last of all.
  const TensorState* copy_of(Ref ref, bool latest) const {
    const TensorState* found = nullptr;
    for (const SeenTensor& copy : copies_) {
      if (copy.ref == ref && (latest || found == nullptr)) found = &copy.tensor;
    }
    return found;
  }

  void explain_call(int32_t position) {
    const Call& call = case_.program.calls[position];
    const Outcome outcome = reference_.step(call);
    text_ += fmt::format("{}{}({})\n", assignment_text(call, position, names_), call.op->base_name(),
                         arguments_text(call, [&](const Arg& arg) { return to_text(arg, names_); }));
    if (call.op->is_declaration()) return;
    line("rule", palette_.faint(rule_of(*call.op)));
    if (outcome.status == Status::Skipped) line("skipped", std::string(outcome.reason));
    if (outcome.status == Status::Refused)
      line("expected", fmt::format("refused with {}: {}", name_of(outcome.error), outcome.reason));
    if (outcome.status == Status::Done && call.op->answers()) line("expected", std::to_string(outcome.answer));
    for (int32_t i = 0; i < kMostResults; ++i) {
      const Tensor* expected = reference_.find({position, i});
      if (expected != nullptr)
        line("expected", fmt::format("{} {}", to_text(expected->layout()), name_of(expected->dtype)));
      const TensorState* seen = copy_of({position, i}, false);
      if (seen == nullptr) continue;
      const Layout& observed = *seen;
      const std::string shown = fmt::format("{} {}", to_text(observed), name_of(seen->dtype));
      line("observed", expected != nullptr && expected->layout() == observed && seen->dtype == expected->dtype
                           ? shown
                           : palette_.bad(shown));
    }
    if (const Divergences here = verdict_.at(position); !here.empty())
      line("diverges",
           palette_.bad(fmt::format("[{}] {}", name_of(here.front().kind), printable(here.front().detail))));
  }

  void draw(const Storage& storage) {
    std::optional<Ref> first;
    std::vector<PictureRow> rows;
    const TensorState* latest = nullptr;
    for (const auto& [ref, name] : names_) {
      const Tensor* tensor = reference_.find(ref);
      if (tensor == nullptr || tensor->storage != &storage) continue;
      first = first.value_or(ref);
      const TensorState* seen = copy_of(ref, true);
      if (case_.program.calls[ref.call].op != &storage_op()) {
        rows.push_back({name, *tensor, tensor->dtype});
        if (seen != nullptr && !address_same_cells(*seen, *tensor))
          rows.push_back({name + " as seen", *seen, seen->dtype});
      }
      // The cells of another storage, or of another layout, cannot be laid beside these.
      const bool is_comparable = seen != nullptr && !seen->storage.bytes.empty() && seen->sizes == tensor->sizes &&
                                 (ref == *first ? address_same_cells(*seen, *tensor)
                                                : latest != nullptr && latest->storage.name == seen->storage.name);
      if (is_comparable && (latest == nullptr || seen > latest)) latest = seen;
    }
    if (!first) return;
    const Tensor& over = *reference_.find(*first);
    text_ +=
        fmt::format("\nthe storage of {}: {} bytes, as {}\n", names_.at(*first), storage.nbytes, name_of(over.dtype));
    const std::span<const uint8_t> shown = latest != nullptr ? latest->storage.bytes : std::span<const uint8_t>();
    const std::vector<uint8_t> bytes(shown.begin(), shown.end());
    text_ += picture(over, rows, latest != nullptr ? &bytes : nullptr, palette_);
  }

  Case case_;
  std::span<const SeenTensor> copies_;
  const Verdict& verdict_;
  Palette palette_;
  Names names_;
  Interpreter reference_;
  std::string text_;
};

}  // namespace

std::string explanation(const Case& explained, std::span<const SeenTensor> copies, const Verdict& verdict,
                        Palette palette) {
  return Explainer(explained, copies, verdict, palette).text();
}

}  // namespace stridefuzz

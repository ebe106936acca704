#include "harness/cli/listings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/oracle/targets.h"
#include "harness/program/case.h"
#include "harness/program/parser.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/sandbox.h"
#include "harness/worker/target_files.h"
#include "harness/worker/worker.h"

namespace stridefuzz {

namespace {

// Tries a call on each target. One worker serves for all.
class Prober {
 public:
  explicit Prober(const std::string& python)
      : python_(python.empty() ? default_python() : find_python(python)), forced_(!python.empty()) {}

  const std::string& python() const { return python_; }

  std::string state_of(const Target& target, bool in_python = false) {
    try {
      Setup setup{&target};
      if (!in_python && target.in_libtorch && (!forced_ || target.source.empty()) && use_libtorch_of(python_)) {
        setup.release = libtorch_version();
      } else {
        if (!in_worker_) {
          worker_.emplace(Python{python_}, Setup{&target_named("eager")}).await(setup);
          in_worker_ = setup;
        }
        setup = *in_worker_;
        setup.target = &target;
      }
      // Of the ops with a rule, only views have their gradients compared.
      const std::string call = target.style == Style::Gradients ? "alias(x)" : "neg(x)";
      const Program program =
          parse_case("stridefuzz 1\ns = storage(float32, 2)\nx = input(s, [2], [1])\n" + call).program;
      const Verdict verdict = Sandbox(setup, Budget::small()).check_all({&program, 1}, {kSecondsToStart}).front();
      if (verdict.diverges()) return "cannot run here: " + verdict.divergences.front().detail;
      if (!verdict.compared_last_call) return "cannot run here: " + verdict.excuse;
      return fmt::format("runs in {}, PyTorch {}", setup.in_python() ? "Python" : "libtorch", setup.release);
    } catch (const TargetError& error) {
      const std::string_view message = error.what();
      return fmt::format("cannot run here: {}", message.substr(message.find(": ") + 2));
    }
  }

 private:
  static constexpr double kSecondsToStart = 300;

  std::string python_;
  bool forced_;
  std::optional<Worker> worker_;
  std::optional<Setup> in_worker_;
};

}  // namespace

std::string targets_listing(const std::string& python, std::vector<std::string> files) {
  Prober prober(python);
  take_out_targets(files, {prober.python()});
  if (!files.empty()) throw InputError(fmt::format("--load {}: expected a file with STRIDEFUZZ_TARGET", files.front()));
  std::string text;
  const std::vector<const Target*> installed = installed_targets({prober.python()});
  for (const Target* each : all_targets()) {
    const Target& target = *each;
    text += fmt::format("{:<17} {}\n", target.name, target.summary);
    if (std::ranges::count(installed, each) > 0) {
      text += fmt::format("{:<17} {}\n", "", prober.state_of(target));
    } else if (!target.is_pattern()) {
      for (const auto& [module, how] : target.needs)
        text += fmt::format("{:<17} cannot run here: it needs {}; install that with: {}\n", "", module, how);
    }
    if (target.name == "device:NAME")
      text += fmt::format("{:<17} device:cuda {}\n", "", prober.state_of(target_named("device:cuda"), true));
    std::vector<std::string_view> notes;
    for (size_t kind = 0; kind < kKindCount; ++kind) {
      if (target.severity(static_cast<Kind>(kind)) == Severity::Note) notes.push_back(kKindNames[kind]);
    }
    if (!notes.empty()) text += fmt::format("{:<17} only notes: {}\n", "", fmt::join(notes, ", "));
  }
  return text;
}

}  // namespace stridefuzz

#include "harness/campaign/probing.h"

#include "harness/oracle/staging.h"
#include "harness/trace/exceptions.h"
#include "harness/worker/testbed.h"

namespace stridefuzz {

Probes probes_for(const Setup& setup) {
  constexpr double kTimeoutSeconds = 2;
  const Target& target = *setup.target;
  if (target.style != Style::Whole) return {};
  const auto sandboxes = std::make_shared<Sandboxes>(setup, std::nullopt, kSampleBudget, kTimeoutSeconds);
  const auto results_of = [sandboxes](const Sample& sample) {
    const Verdict verdict =
        sandboxes->run_one(Side::Subject, target_named("eager"), program_of(sample), {.brief = true});
    return verdict.diverges() || verdict.of_eager.empty() ? std::vector<Adopted>{} : verdict.of_eager.back().results;
  };
  const auto is_run_whole = [&target](const Program& program) {
    return !may_leave_unwritten(*program.calls.back().op) &&
           stage(program, target, kSampleBudget).program.calls.size() == program.calls.size();
  };
  return {results_of, is_run_whole};
}

}  // namespace stridefuzz

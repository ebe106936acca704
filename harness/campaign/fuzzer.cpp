#include "harness/campaign/fuzzer.h"

#include <fmt/format.h>

#include "harness/campaign/run.h"
#include "harness/generate/editing.h"
#include "harness/program/printer.h"
#include "harness/program/releases.h"
#include "harness/report/regressions.h"
#include "harness/worker/libtorch.h"

namespace stridefuzz {
namespace {

template <typename T>
std::unique_ptr<Shared<T>> attach_or_make(int fd) {
  return fd >= 0 ? std::make_unique<Shared<T>>(fd) : std::make_unique<Shared<T>>();
}

OpPool ruled_pool(const Target& target, std::span<const std::string> names) {
  OpPool pool = with_rule(op_pool(target, names), true);
  if (pool.empty()) throw InputError("calls of ops without a rule are generated only by `stridefuzz fuzz`");
  return pool;
}

}  // namespace

Fuzzer::Fuzzer(const FuzzerSettings& settings, const Setup& setup, std::span<uint8_t, kGuidanceCounters> counters)
    : settings_(settings),
      pace_(setup.pace()),
      pool_(ruled_pool(*setup.target, settings.ops)),
      tried_(attach_or_make<TraitCounts>(settings.job.tried_fd)),
      state_(attach_or_make<JobState>(settings.job.state_fd)),
      job_(Descriptor(settings.job.channel_fd)),
      novelty_(**tried_, setup.target->style == Style::Whole),
      mutator_(pool_, settings.blind, pace_.shape, settings.blind ? 1 : pace_.candidates,
               [this](const Program& program) { return novelty_.rate(program); }),
      sink_(settings.target == FuzzerSettings::kNoTarget ? Setup{} : setup, **state_, has_job() ? &job_ : nullptr,
            counters),
      random_(settings.job.seed) {
  if (settings.job.blocks_fd >= 0 && !settings.blind) sink_.follow_blocks();
  if (!has_job() && settings.target != FuzzerSettings::kNoTarget) load_known_signatures(*setup.target);
}

Fuzzer* Fuzzer::start(std::span<uint8_t, kGuidanceCounters> counters) {
  try {
    const FuzzerSettings settings = FuzzerSettings::from_environment();
    const Target& target = target_named(settings.target == FuzzerSettings::kNoTarget ? "eager" : settings.target);
    const Setup setup{&target, settings.libraries, settings.job.worker_fd};
    if (!settings.job.plugin.empty() && setup.pace().batch == 1) load_plugin(settings.job.plugin);
    if (settings.job.blocks_fd >= 0) {
      static const auto* const reached =
          new Shared<ReachedBlocks>(settings.job.blocks_fd);  // kernels may run until the very end
      watch_libtorch(**reached);
    }
    if (settings.job.channel_fd < 0 && setup.pace().batch > 1)
      throw InputError("only eager and autograd run without `stridefuzz fuzz`");
    if (settings.job.channel_fd < 0) set_op_source(default_ops);
    return new Fuzzer(settings, setup, counters);
  } catch (const std::exception& error) {
    fmt::print(stderr, "stridefuzz: {}\n", error.what());
    _exit(kBadInput);
  }
}

void Fuzzer::load_known_signatures(const Target& target) {
  std::vector<std::filesystem::path> folders(settings_.known.begin(), settings_.known.end());
  if (folders.empty()) folders.push_back(shipped_findings());
  for (const Finding& finding : load_findings(folders, std::array<std::string_view, 1>{target.name})) {
    if (!Releases(finding.head().saved.labels.releases).contains(libtorch_version())) continue;
    for (const Witness& witness : finding.witnesses) {
      known_.push_back(witness.signature);
      if (witness.signature.is_dangerous()) sink_.steer_around(witness.signature);
    }
  }
}

bool Fuzzer::is_known(const Program& program, const Divergence& divergence) const {
  const Signature hit = signature_of_hit(program, divergence, Style::Stepwise, Budget::small());
  return std::ranges::any_of(known_, [&](const Signature& signature) { return signature.matches(hit); });
}

// It is known also if a call that its kernel makes is.
void Fuzzer::abort_unless_known(Program program, const Divergence& divergence) {
  if (is_known(program, divergence)) return;
  end_at(program, divergence.position);
  std::vector<Program> nested;
  sink_.executor().trace(program, [&](const Program& call) { nested.push_back(call); });
  Monitor nobody;
  for (const Program& call : nested) {
    const Verdict verdict = sink_.executor().check(call, nobody);
    if (verdict.diverges() && is_known(call, verdict.divergences.front())) return;
  }
  fmt::print(stderr,
             "\n{}\n{} diverges [{}]: {}\n`stridefuzz minimize FILE` shrinks and identifies the input that libFuzzer "
             "now saves.\n",
             print_program(program), program.calls.back().op->name, name_of(divergence.kind), divergence.detail);
  std::abort();
}

// The corpus is shared by all targets, so it may hold more and longer programs than this one can afford.
bool Fuzzer::takes_starting_input(const Program& program) {
  const auto is_chosen = [&](const Call& call) {
    return call.op->is_declaration() || std::ranges::find(pool_, call.op) != pool_.end();
  };
  const bool fits = count_op_calls(program) <= pace_.shape.most_calls && std::ranges::all_of(program.calls, is_chosen);
  return (fits || !pace_.shape.chained) && random_.pick(settings_.job.starting_share) == 0;
}

int Fuzzer::test(std::span<const uint8_t> input) {
  constexpr int kKeepOutOfCorpus = -1;
  JobState& state = **state_;
  const Program* program = mutator_.just_written(input);
  const bool generated = program != nullptr;
  // Leaving from here, never in the middle of a write, keeps libFuzzer's files whole.
  if (state.must_stop.load(std::memory_order_relaxed)) _exit(0);
  if (generated && mutator_.wrote_lead()) {
    sink_.keep_input();
    return 0;
  }
  if (generated && state.runs == settings_.job.runs) {
    sink_.flush();
    _exit(0);
  }
  if (generated) {
    ++state.runs;
  } else if (read_input(input, decoded_)) {
    program = &decoded_;
  }
  if (program == nullptr || program->calls.empty()) return kKeepOutOfCorpus;
  const bool is_taken = generated || takes_starting_input(*program);
  // A run that counts its programs replays the corpus first, since it may end after a few.
  const bool is_put_off = is_taken && !generated && has_job() && settings_.job.runs < 0;
  if (is_put_off) mutator_.put_off(input);
  if (is_taken && !is_put_off) {
    state.input_size = std::min(input.size(), state.input.size());
    std::copy_n(input.begin(), state.input_size, state.input.begin());
    if (pace_.candidates > 1) novelty_.count_as_tried(*program);
    const Verdict verdict = sink_.put(*program);
    if (!has_job() && verdict.diverges()) abort_unless_known(*program, verdict.divergences.front());
  } else {
    sink_.trace(*program, /*counts_skips=*/false);
  }
  for (Program& lead : sink_.take_leads()) {
    if (!settings_.blind) mutator_.follow(std::move(lead));
  }
  if (const std::optional<size_t> novelty = sink_.take_novelty()) mutator_.remember_focus(input, *novelty);
  return 0;
}

}  // namespace stridefuzz

#include "harness/campaign/fuzzer.h"

#include <fmt/format.h>

#include "harness/campaign/probing.h"
#include "harness/campaign/sampled_calls.h"
#include "harness/findings/signature.h"
#include "harness/generate/editing.h"
#include "harness/generate/fuzz_callbacks.h"
#include "harness/os/files.h"
#include "harness/program/printer.h"
#include "harness/program/releases.h"
#include "harness/report/escaping.h"
#include "harness/report/regressions.h"
#include "harness/worker/libtorch.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const uint8_t* data, size_t size));

namespace stridefuzz {
namespace {

constexpr int kKeepOutOfCorpus = -1;

[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] alignas(64) uint8_t guidance_counters[kGuidanceCounters];

class Fuzzer final {
 public:
  explicit Fuzzer(FuzzerSettings settings);

  int test(std::span<const uint8_t> input);
  InputMutator& mutator() { return mutator_; }

 private:
  bool has_job() const { return settings_.job != nullptr; }
  int test_with_samples(const Program& program, std::span<const uint8_t> input, bool is_generated);
  int test_with_rules(const Program& program, std::span<const uint8_t> input, bool is_generated);
  void follow(Program lead);
  void choose_turn();
  bool takes_starting_input(const Program& program);
  void load_known_cases(const Target& target);
  bool is_known(Program program, const Divergence& divergence) const;
  void abort_unless_known(Program program, const Divergence& divergence);

  FuzzerSettings settings_;
  const Target& target_ = *settings_.setup.target;
  const Tuning& tuning_ = settings_.setup.tuning();
  JobState& state_ = *settings_.state;
  bool has_rules_ = !with_rule(settings_.ops, true).empty();
  SamplePool samples_ = sample_pool_for(settings_.ops, std::move(settings_.samples), settings_.seed);
  Novelty novelty_{*settings_.tried, target_.style == Style::Whole};
  InputMutator mutator_;
  ProgramSink sink_;
  Random random_{settings_.seed};
  Program decoded_;
  std::vector<Symptom> known_;
  std::optional<SampledCalls> sandboxed_;  // without a job
};

Fuzzer* the_fuzzer = nullptr;  // libFuzzer's callbacks take no context

Fuzzer::Fuzzer(FuzzerSettings settings)
    : settings_(std::move(settings)),
      mutator_(
          with_rule(settings_.ops, true), settings_.blind, tuning_.shape, settings_.blind ? 1 : tuning_.candidates,
          [this](const Program& program) { return novelty_.rate(program) * samples_.chance_to_run(program); },
          &samples_, probes_for(settings_.setup)),
      sink_(settings_.runs_target ? settings_.setup : Setup{}, has_rules_, state_, settings_.job, &samples_,
            guidance_counters) {
  if (settings_.follows_blocks) sink_.follow_blocks();
  if (!has_job() && settings_.runs_target) load_known_cases(target_);
  if (!has_rules_ && samples_.pool().empty()) {
    if (has_job()) _exit(0);
    throw InputError("none of the ops has a sample");
  }
  if (target_.vectorizes) samples_.favour_vector_sizes();
  if (!has_job() && !samples_.pool().empty())
    sandboxed_.emplace(Sandboxes(settings_.setup, std::nullopt, Budget::small(), 2));
  choose_turn();
}

void Fuzzer::load_known_cases(const Target& target) {
  for (const Finding& finding : load_findings(settings_.known, std::array<std::string_view, 1>{target.name})) {
    if (!Releases(finding.head().saved.labels.releases).contains(libtorch_version())) continue;
    for (const Witness& witness : finding.witnesses) {
      known_.push_back(symptom_of_case(witness.saved, witness.signature));
      const std::optional<Hazard> hazard = hazard_of(witness.saved.program, target);
      if (hazard && witness.is_hazardous_on(target)) sink_.steer_around(*hazard);
    }
  }
}

bool Fuzzer::is_known(Program program, const Divergence& divergence) const {
  end_at(program, divergence.position);
  const Symptom hit = symptom_of_hit(program, divergence, target_);
  return std::ranges::any_of(known_, [&](const Symptom& symptom) { return symptom.fits(hit); });
}

// A divergence is also known if one of the calls that its kernel makes has a known one.
void Fuzzer::abort_unless_known(Program program, const Divergence& divergence) {
  if (is_known(program, divergence)) return;
  end_at(program, divergence.position);
  std::vector<Program> nested;
  if (!has_unruled_op(program)) sink_.executor().trace(program, [&](const Program& call) { nested.push_back(call); });
  Monitor nobody;
  for (const Program& call : nested) {
    const Verdict verdict = sink_.executor().check(call, nobody);
    if (verdict.diverges() && is_known(call, verdict.divergences.front())) return;
  }
  fmt::print(stderr,
             "\n{}\n{} diverges [{}]: {}\n`stridefuzz minimize FILE` shrinks and identifies the input that libFuzzer "
             "now saves.\n",
             print_program(program), program.calls.back().op->name, name_of(divergence.kind),
             printable(divergence.detail));
  std::abort();
}

// The corpus is shared by all targets, so it may hold more and longer programs than this one can afford.
bool Fuzzer::takes_starting_input(const Program& program) {
  const auto is_chosen = [&](const Call& call) {
    return call.op->is_declaration() || std::ranges::count(settings_.ops, call.op) > 0;
  };
  const int most_calls = has_unruled_op(program) ? tuning_.shape.longest_chain : tuning_.shape.most_calls;
  const bool fits = count_op_calls(program) <= most_calls && std::ranges::all_of(program.calls, is_chosen);
  return (fits || !tuning_.shape.chained) && random_.pick(settings_.starting_share) == 0;
}

// With --runs, half of the programs go to ops without a rule. With --seconds, a share of the time does.
void Fuzzer::choose_turn() {
  if (samples_.pool().empty() || !has_rules_) return mutator_.use_samples(!has_rules_);
  const bool counts = settings_.runs >= 0 || !has_job();
  mutator_.use_samples(counts ? 2 * state_.runs_with_samples < state_.runs : sink_.wants_samples());
}

int Fuzzer::test_with_samples(const Program& program, std::span<const uint8_t> input, bool is_generated) {
  std::optional<Draw> draw = mutator_.take_draw();
  if (samples_.pool().empty() || (!is_generated && !takes_starting_input(program))) return kKeepOutOfCorpus;
  state_.runs_with_samples += is_generated ? 1 : 0;
  // A call from the corpus becomes a sample again.
  if (std::optional<Sample> sample = draw ? std::nullopt : sample_of(program, kSampleBudget))
    draw = {std::move(*sample), random_.next()};
  if (!has_job()) {
    const SampledCalls::Batch batch = sandboxed_.value().run({program}, state_.progress.tally);
    if (draw) samples_.learn(std::move(*draw), batch.feedback.front());
    if (batch.verdicts.front().diverges()) abort_unless_known(program, batch.verdicts.front().divergences.front());
    if (Program lead; decode_program(batch.feedback.front().worth_keeping, lead)) follow(std::move(lead));
  } else if (!is_generated && settings_.runs < 0) {
    mutator_.put_off(input, /*needs_samples=*/true);
  } else {
    sink_.put_with_samples(program, std::move(draw));
  }
  // Ops without a rule set no coverage counter, so libFuzzer is told which inputs to keep.
  if (!is_generated) sink_.keep_input();
  return is_generated ? kKeepOutOfCorpus : 0;
}

void Fuzzer::follow(Program lead) {
  if (settings_.blind || encode_program(lead).size() > kMaxInputBytes) return;
  mutator_.follow(std::move(lead));
}

int Fuzzer::test_with_rules(const Program& program, std::span<const uint8_t> input, bool is_generated) {
  const bool is_taken = is_generated || takes_starting_input(program);
  // With --runs the corpus is replayed first, since the run may end after a few programs.
  const bool is_put_off = is_taken && !is_generated && has_job() && settings_.runs < 0;
  if (is_put_off) mutator_.put_off(input, /*needs_samples=*/false);
  if (is_taken && !is_put_off) {
    state_.input_size = std::min(input.size(), state_.input.size());
    std::copy_n(input.begin(), state_.input_size, state_.input.begin());
    if (tuning_.candidates > 1) novelty_.count_as_tried(program);
    const Verdict verdict = sink_.put(program);
    if (!has_job() && verdict.diverges()) abort_unless_known(program, verdict.divergences.front());
  } else {
    sink_.trace(program, /*counts_skips=*/false);
  }
  if (const std::optional<size_t> novelty = sink_.take_novelty()) mutator_.remember_focus(input, *novelty);
  return 0;
}

int Fuzzer::test(std::span<const uint8_t> input) {
  // libFuzzer has set a handler of its own by now, which would turn an op's exit status into 1.
  [[maybe_unused]] static const bool keeps_status =
      has_job() && on_exit([](int status, void*) { _exit(status); }, nullptr) == 0;
  const Program* program = mutator_.just_written(input);
  const bool is_generated = program != nullptr;
  // Leaving from here, never in the middle of a write, keeps libFuzzer's files whole.
  if (state_.must_stop.load(std::memory_order_relaxed)) _exit(0);
  if (is_generated && mutator_.wrote_lead()) {
    sink_.keep_input();
    return 0;
  }
  if (is_generated && state_.runs == settings_.runs) {
    sink_.flush();
    _exit(0);
  }
  if (is_generated) {
    ++state_.runs;
  } else if (read_input(input, decoded_)) {
    program = &decoded_;
  }
  if (program == nullptr || program->calls.empty()) return kKeepOutOfCorpus;
  const int kept = has_unruled_op(*program) ? test_with_samples(*program, input, is_generated)
                   : has_rules_             ? test_with_rules(*program, input, is_generated)
                                            : kKeepOutOfCorpus;
  for (Program& lead : sink_.take_leads()) follow(std::move(lead));
  choose_turn();
  return kept;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) { return the_fuzzer->test({data, size}); }

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  return the_fuzzer->mutator().mutate({data, size}, {data, max_size}, seed);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* out, size_t max_size, unsigned seed) {
  return the_fuzzer->mutator().cross({first, first_size}, {second, second_size}, {out, max_size}, seed);
}
// NOLINTEND(readability-identifier-naming)

void set_up_fuzzer(FuzzerSettings settings) { the_fuzzer = new Fuzzer(std::move(settings)); }

std::vector<std::string> fuzzer_command() {
  std::vector<std::string> command{executable_folder() / "fuzz_programs", fmt::format("-max_len={}", kMaxInputBytes)};
  // Signals, time and memory are the job's to watch. The rest would cost time, or make runs differ.
  for (const char* flag : {"handle_segv", "handle_bus", "handle_abrt", "handle_ill", "handle_fpe", "handle_int",
                           "handle_term", "handle_xfsz", "timeout", "rss_limit_mb", "malloc_limit_mb", "detect_leaks",
                           "reload", "entropic", "verbosity", "print_funcs", "len_control", "reduce_inputs"}) {
    command.push_back(fmt::format("-{}=0", flag));
  }
  command.insert(command.end(), {"-mutate_depth=1", "-report_slow_units=1000000", "-exact_artifact_path=/dev/null"});
  return command;
}

void run_libfuzzer(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  auto count = static_cast<int>(command.size());
  char** first = words.data();
  LLVMFuzzerRunDriver(&count, &first, LLVMFuzzerTestOneInput);
}

}  // namespace stridefuzz

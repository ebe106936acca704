#include "harness/campaign/fuzzer.h"

#include <fmt/format.h>

#include "harness/campaign/probing.h"
#include "harness/campaign/run.h"
#include "harness/generate/editing.h"
#include "harness/program/printer.h"
#include "harness/program/releases.h"
#include "harness/report/escaping.h"
#include "harness/report/regressions.h"
#include "harness/worker/libtorch.h"

namespace stridefuzz {
namespace {

constexpr int kKeepOutOfCorpus = -1;

template <typename T>
std::unique_ptr<Shared<T>> attach_or_make(int fd) {
  return fd >= 0 ? std::make_unique<Shared<T>>(fd) : std::make_unique<Shared<T>>();
}

OpPool ops_at(std::span<const size_t> indices) {
  OpPool ops;
  for (const size_t index : indices) ops.push_back(&op_at(index));
  return ops;
}

Briefing briefing_from(int channel_fd) {
  const std::optional<std::string> message = Channel(Descriptor(dup(channel_fd))).receive();
  if (!message) _exit(1);
  Briefing briefing;
  unpack(*message, briefing);
  restore_op_table(std::move(briefing.table));
  std::ranges::for_each(briefing.targets, add_target);
  return briefing;
}

// Without a job, it records OpInfo's samples itself if it needs them.
Briefing own_briefing(const FuzzerSettings& settings, const Target& target) {
  set_op_source([libraries = settings.libraries] {
    if (!libraries.empty()) load_into_libtorch(libraries);
    return default_ops();
  });
  Briefing briefing;
  bool needs_opinfo = false;
  for (const Op* op : op_pool(target, settings.ops)) {
    briefing.ops.push_back(op->index);
    needs_opinfo = needs_opinfo || (!op->has_rule() && is_atens(*op));
  }
  SampleRecorder recorder(Python{default_python()});
  if (needs_opinfo)
    recorder.add_opinfo(libtorch_version(), [](const std::string& text) { fmt::print(stderr, "{}\n", text); });
  briefing.samples = recorder.samples();
  return briefing;
}

}  // namespace

Fuzzer::Fuzzer(const FuzzerSettings& settings, const Setup& setup, Briefing briefing,
               std::span<uint8_t, kGuidanceCounters> counters)
    : settings_(settings),
      target_(*setup.target),
      pace_(setup.pace()),
      pool_(ops_at(briefing.ops)),
      has_rules_(!with_rule(pool_, true).empty()),
      samples_(sample_pool_for(pool_, std::move(briefing.samples), settings.job.seed)),
      tried_(attach_or_make<TraitCounts>(settings.job.tried_fd)),
      state_(attach_or_make<JobState>(settings.job.state_fd)),
      job_(Descriptor(settings.job.channel_fd)),
      novelty_(**tried_, setup.target->style == Style::Whole),
      mutator_(
          with_rule(pool_, true), settings.blind, pace_.shape, settings.blind ? 1 : pace_.candidates,
          [this](const Program& program) { return novelty_.rate(program) * samples_.chance_to_run(program); },
          &samples_, probes_for(setup)),
      sink_(settings.target == FuzzerSettings::kNoTarget ? Setup{} : setup, has_rules_, **state_,
            has_job() ? &job_ : nullptr, &samples_, counters),
      random_(settings.job.seed) {
  if (settings.job.blocks_fd >= 0 && !settings.blind) sink_.follow_blocks();
  if (!has_job() && settings.target != FuzzerSettings::kNoTarget) load_known_cases(*setup.target);
  if (!has_rules_ && samples_.pool().empty()) {
    if (has_job()) _exit(0);
    throw InputError("none of the ops has a sample");
  }
  if (setup.target->vectorizes) samples_.favour_vector_sizes();
  if (!has_job() && !samples_.pool().empty()) sandboxed_.emplace(Sandboxes(setup, std::nullopt, Budget::small(), 2));
  choose_turn();
}

Fuzzer* Fuzzer::start(std::span<uint8_t, kGuidanceCounters> counters) {
  try {
    const FuzzerSettings settings = FuzzerSettings::from_environment();
    const int channel = settings.job.channel_fd;
    std::optional<Briefing> briefing = channel >= 0 ? std::optional(briefing_from(channel)) : std::nullopt;
    const Target& target = target_named(settings.target == FuzzerSettings::kNoTarget ? "eager" : settings.target);
    const Setup setup{&target, settings.libraries, settings.job.worker_fd};
    if (!settings.job.plugin.empty()) load_plugin(settings.job.plugin);
    if (settings.job.blocks_fd >= 0) {
      static const auto* const reached =
          new Shared<ReachedBlocks>(settings.job.blocks_fd);  // kernels may run until the very end
      watch_libtorch(**reached);
    }
    if (settings.job.channel_fd < 0 && !setup.pace().is_linked())
      throw InputError("only eager and autograd run without `stridefuzz fuzz`");
    return new Fuzzer(settings, setup, briefing ? std::move(*briefing) : own_briefing(settings, target), counters);
  } catch (const std::exception& error) {
    fmt::print(stderr, "stridefuzz: {}\n", error.what());
    _exit(kBadInput);
  }
}

void Fuzzer::load_known_cases(const Target& target) {
  std::vector<std::filesystem::path> folders(settings_.known.begin(), settings_.known.end());
  if (folders.empty()) folders.push_back(shipped_findings());
  for (const Finding& finding : load_findings(folders, std::array<std::string_view, 1>{target.name})) {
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

// It is known also if a call that its kernel makes is.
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
    return call.op->is_declaration() || std::ranges::find(pool_, call.op) != pool_.end();
  };
  const int most_calls = has_unruled_op(program) ? pace_.shape.longest_chain : pace_.shape.most_calls;
  const bool fits = count_op_calls(program) <= most_calls && std::ranges::all_of(program.calls, is_chosen);
  return (fits || !pace_.shape.chained) && random_.pick(settings_.job.starting_share) == 0;
}

// A run that counts its programs gives half of them to ops without a rule, and any other a share of its time.
void Fuzzer::choose_turn() {
  JobState& state = **state_;
  if (samples_.pool().empty() || !has_rules_) return mutator_.use_samples(!has_rules_);
  const bool counts = settings_.job.runs >= 0 || !has_job();
  mutator_.use_samples(counts ? 2 * state.runs_with_samples < state.runs : sink_.wants_samples());
}

int Fuzzer::test_with_samples(const Program& program, std::span<const uint8_t> input, bool is_generated) {
  std::optional<Draw> draw = mutator_.take_draw();
  if (samples_.pool().empty() || (!is_generated && !takes_starting_input(program))) return kKeepOutOfCorpus;
  (*state_)->runs_with_samples += is_generated ? 1 : 0;
  // A call from the corpus becomes a sample again.
  if (std::optional<Sample> sample = draw ? std::nullopt : sample_of(program, kSampleBudget))
    draw = {std::move(*sample), random_.next()};
  if (!has_job()) {
    const SampledCalls::Batch batch = sandboxed_.value().run({program}, (*state_)->progress.tally);
    if (draw) samples_.learn(std::move(*draw), batch.lessons.front());
    if (batch.verdicts.front().diverges()) abort_unless_known(program, batch.verdicts.front().divergences.front());
    if (Program lead; decode_program(batch.lessons.front().worth_keeping, lead)) follow(std::move(lead));
  } else if (!is_generated && settings_.job.runs < 0) {
    mutator_.put_off(input, /*needs_samples=*/true);
  } else {
    sink_.put_with_samples(program, std::move(draw));
  }
  // No counter stands for such an op, so libFuzzer is told which inputs to keep.
  if (!is_generated) sink_.keep_input();
  return is_generated ? kKeepOutOfCorpus : 0;
}

void Fuzzer::follow(Program lead) {
  if (settings_.blind || encode_program(lead).size() > kMaxInputBytes) return;
  mutator_.follow(std::move(lead));
}

int Fuzzer::test_with_rules(const Program& program, std::span<const uint8_t> input, bool is_generated) {
  JobState& state = **state_;
  const bool is_taken = is_generated || takes_starting_input(program);
  // A run that counts its programs replays the corpus first, since it may end after a few.
  const bool is_put_off = is_taken && !is_generated && has_job() && settings_.job.runs < 0;
  if (is_put_off) mutator_.put_off(input, /*needs_samples=*/false);
  if (is_taken && !is_put_off) {
    state.input_size = std::min(input.size(), state.input.size());
    std::copy_n(input.begin(), state.input_size, state.input.begin());
    if (pace_.candidates > 1) novelty_.count_as_tried(program);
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
  JobState& state = **state_;
  const Program* program = mutator_.just_written(input);
  const bool is_generated = program != nullptr;
  // Leaving from here, never in the middle of a write, keeps libFuzzer's files whole.
  if (state.must_stop.load(std::memory_order_relaxed)) _exit(0);
  if (is_generated && mutator_.wrote_lead()) {
    sink_.keep_input();
    return 0;
  }
  if (is_generated && state.runs == settings_.job.runs) {
    sink_.flush();
    _exit(0);
  }
  if (is_generated) {
    ++state.runs;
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

}  // namespace stridefuzz

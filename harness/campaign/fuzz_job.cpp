#include "harness/campaign/fuzz_job.h"

#include <fmt/format.h>

#include "harness/campaign/job_link.h"
#include "harness/campaign/run.h"
#include "harness/cases/printer.h"
#include "harness/generate/editing.h"
#include "harness/save/regressions.h"
#include "harness/save/releases.h"
#include "harness/targets/libtorch/libtorch.h"

namespace stridefuzz {
namespace {

// Stands in for a target where only the features of inputs matter, as in pruning.
class ReferenceAlone final : public Judge {
 public:
  Verdict check(const Program& program, Watcher& watcher) override {
    reference_.rewind(0);
    for (const Call& call : program.calls) {
      if (!call.op->is_declaration()) watcher.before(call, reference_);
      const Outcome& outcome = reference_.step(call);
      if (call.op->is_declaration() || outcome.status == Status::Skipped) continue;
      if (watcher.veto(call, reference_).empty()) watcher.compared(call, outcome);
    }
    return std::nullopt;
  }

 private:
  Interpreter reference_{Budget::small()};
};

template <typename T>
std::unique_ptr<Shared<T>> attach_or_make(int fd) {
  return fd >= 0 ? std::make_unique<Shared<T>>(fd) : std::make_unique<Shared<T>>();
}

const Target& target_of(const FuzzerSettings& settings) {
  return target_named(settings.target == FuzzerSettings::kNoTarget ? "eager" : settings.target);
}

}  // namespace

FuzzJob::FuzzJob(const FuzzerSettings& settings, std::span<uint8_t, kGuidanceCounters> counters)
    : settings_(settings),
      board_(attach_or_make<Board>(settings.job.board_fd)),
      slot_(attach_or_make<Slot>(settings.job.slot_fd)),
      supervisor_(Descriptor(settings.job.channel_fd)),
      mutator_(op_pool(target_of(settings), settings.ops), settings.blind),
      recorder_(std::make_unique<GuidingRecorder>(**board_, **slot_, counters)) {
  if (settings.target == FuzzerSettings::kNoTarget) {
    judge_ = std::make_unique<ReferenceAlone>();
    return;
  }
  const Setup setup{&target_of(settings), settings.libraries, settings.job.hub_fd};
  if (!setup.runs_in_callback()) {
    if (!supervised()) throw InputError("only eager and autograd run without `stridefuzz fuzz`");
    // What the reference alone runs counts for nothing, and is steered around nothing.
    static const Shared<Board> no_board;
    static const Shared<Slot> no_slot;
    recorder_ = std::make_unique<GuidingRecorder>(*no_board, *no_slot, counters);
    judge_ = std::make_unique<ReferenceAlone>();
    feeder_ = std::make_unique<Feeder>(setup, settings, **board_, **slot_, supervisor_);
    return;
  }
  judge_ = start_target(setup, Budget::small());
  if (!supervised()) post_known_findings();
}

FuzzJob* FuzzJob::start(std::span<uint8_t, kGuidanceCounters> counters) {
  try {
    return new FuzzJob(FuzzerSettings::from_environment(), counters);
  } catch (const std::exception& error) {
    fmt::print(stderr, "stridefuzz: {}\n", error.what());
    _exit(kBadInput);
  }
}

void FuzzJob::post_known_findings() {
  std::vector<std::filesystem::path> folders(settings_.known.begin(), settings_.known.end());
  if (folders.empty()) folders.push_back(shipped_findings());
  for (const Finding& finding : load_findings(folders, std::array<std::string_view, 1>{target_of(settings_).name})) {
    if (!Releases(finding.head().saved.labels.releases).contains(libtorch_version())) continue;
    for (const Witness& witness : finding.witnesses) (*board_)->post(witness.signature);
  }
}

bool FuzzJob::calls_a_known_fault(Program program, size_t position) {
  end_at(program, position);
  std::vector<Program> nested;
  judge_->trace(program, [&](const Program& call) { nested.push_back(call); });
  return std::any_of(nested.begin(), nested.end(), [&](const Program& call) {
    const Verdict verdict = recorder_->check(*judge_, call, /*spare_last=*/true);
    return verdict && recorder_->recognize(call, *verdict);
  });
}

void FuzzJob::test_alone(const Program& program) {
  const Verdict verdict = recorder_->check(*judge_, program);
  if (!verdict || recorder_->recognize(program, *verdict) || calls_a_known_fault(program, verdict->position)) return;
  fmt::print(stderr,
             "\n{}\n{} diverges [{}]: {}\n`stridefuzz minimize FILE` shrinks and identifies the input that libFuzzer "
             "now saves.\n",
             print_program(program), program.calls[verdict->position].op->name, name_of(verdict->kind),
             verdict->detail);
  std::abort();
}

int FuzzJob::test(std::span<const uint8_t> input) {
  constexpr int kKeepOutOfCorpus = -1;
  Slot& slot = **slot_;
  const Program* program = mutator_.just_written(input);
  const bool generated = program != nullptr;
  // Leaving from here, never in the middle of a write, keeps libFuzzer's files whole.
  if (slot.must_stop.load(std::memory_order_relaxed) || (generated && slot.runs == settings_.job.runs)) {
    if (feeder_) feeder_->finish();
    _exit(0);
  }
  if (generated) {
    slot.runs += feeder_ ? 0 : 1;
  } else if (read_input(input, decoded_)) {
    program = &decoded_;
  }
  if (program == nullptr || program->calls.empty()) return kKeepOutOfCorpus;
  if (feeder_) {
    recorder_->check(*judge_, *program);
    feeder_->feed(*program);
  } else if (supervised()) {
    slot.input_size = std::min(input.size(), slot.input.size());
    std::copy_n(input.begin(), slot.input_size, slot.input.begin());
    judge_and_report(*judge_, *recorder_, *program, slot, supervisor_);
  } else {
    test_alone(*program);
  }
  if (const std::optional<size_t> novelty = recorder_->take_novelty()) mutator_.remember_focus(input, *novelty);
  return 0;
}

}  // namespace stridefuzz

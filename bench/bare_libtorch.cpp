// The baseline of the speed benchmark: libtorch making the calls of a sweep or a campaign, with nothing checked.
#include <fmt/format.h>

#include <ctime>

#include "harness/campaign/run.h"
#include "harness/campaign/sampled_calls.h"
#include "harness/generate/scope.h"
#include "harness/program/op_table.h"
#include "harness/program/spelling.h"
#include "harness/report/regressions.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/sample_recorder.h"
#include "harness/worker/worker.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

constexpr size_t kChunk = 64;  // programs that are prepared, off the clock, before they run

double cpu_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + (1e-9 * static_cast<double>(now.tv_nsec));
}

// On the clock: making the inputs, as rarely as the real run does, and the boxed calls.
class Bare {
 public:
  explicit Bare(bool valid_only) : valid_only_(valid_only) {
    for (const Finding& finding :
         load_findings(std::array{shipped_findings()}, std::array<std::string_view, 1>{"eager"})) {
      for (const Witness& witness : finding.witnesses) {
        if (const std::optional<Hazard> hazard = hazard_of(witness.saved.program, *finding.target))
          known_.push_back(hazard->calls[0]);
      }
    }
  }

  void add(const Program& program) {
    Prepared& prepared = chunk_.emplace_back(Prepared{program, {}, {}, 0});
    while (prepared.shared < std::min(reusable_.size(), program.calls.size()) &&
           reusable_[prepared.shared] == program.calls[prepared.shared]) {
      ++prepared.shared;
    }
    reusable_.clear();
    reference_.rewind(0);
    bool declaring = true;
    for (const Call& call : program.calls) {
      declaring = declaring && call.op->is_declaration();
      if (declaring) reusable_.push_back(call);
      if (call.op->written_param()) reusable_.clear();
      if (!plan(call, prepared)) break;
    }
    if (chunk_.size() == kChunk) flush();
  }

  void report() {
    flush();
    fmt::print("{} {}\n", calls_, seconds_);
  }

 private:
  struct Prepared {
    Program program;
    std::vector<bool> runs;
    std::vector<std::vector<uint8_t>> bytes;
    size_t shared;  // declarations that the program before has left standing
  };

  // Calls that a known finding covers are left out. False if the two sides would then differ.
  bool plan(const Call& call, Prepared& prepared) {
    Features features = operand_features(call, reference_);
    const Outcome& outcome = reference_.step(call);
    add_outcome_features(features, *call.op, reference_);
    const bool known = std::any_of(known_.begin(), known_.end(),
                                   [&](const Hazard::Like& s) { return s.applies_to(*call.op, features); });
    const bool refused = outcome.status == Status::Refused;
    const bool runs = outcome.status != Status::Skipped && !known && !outcome.overflowed &&
                      !(valid_only_ && (refused || outcome.dangling));
    const Tensor* storage =
        call.op == &storage_op() ? reference_.find({static_cast<int32_t>(prepared.runs.size()), 0}) : nullptr;
    prepared.bytes.push_back(storage != nullptr ? storage->storage->bytes : std::vector<uint8_t>{});
    prepared.runs.push_back(runs);
    if (!runs) reference_.drop_results();
    return runs || !call.op->written_param() || outcome.status != Status::Done;
  }

  void flush() {
    const double start = cpu_seconds();
    for (const Prepared& prepared : chunk_) {
      session_->rewind(prepared.shared);
      for (size_t i = prepared.shared; i < prepared.runs.size(); ++i) {
        const Call& call = prepared.program.calls[i];
        if (!prepared.runs[i]) {
          session_->skip();
        } else if (call.op->is_declaration()) {
          session_->declare(call, prepared.bytes[i]);
        } else {
          ++calls_;
          if (session_->run(call).refused && valid_only_) break;
        }
      }
    }
    seconds_ += cpu_seconds() - start;
    chunk_.clear();
  }

  bool valid_only_;
  std::unique_ptr<Session> session_ = make_libtorch_session(std::nullopt);
  Interpreter reference_{Budget::small()};
  std::vector<Hazard::Like> known_;
  std::vector<Call> reusable_;
  std::vector<Prepared> chunk_;
  int64_t calls_ = 0;
  double seconds_ = 0;
};

// The calls of `sweep --shard 1/shards`.
void time_sweep(int64_t shards) {
  Bare bare(/*valid_only=*/false);
  const OpPool ops = all_callable_ops();
  for (size_t i = 0; i < ops.size(); i += shards) {
    for (const Block& block : plan_scope(*ops[i], calls_per_op(SweepScope::Quick))) {
      enumerate(*ops[i], block, [&](const Program& program) {
        bare.add(program);
        return true;
      });
    }
  }
  bare.report();
}

// The valid calls of programs that the campaign's mutator makes from a population of its own.
void time_fuzz(int64_t programs) {
  constexpr int64_t kPopulation = 2000;
  Bare bare(/*valid_only=*/true);
  Mutator mutator(all_callable_ops());
  Random random(1);
  std::vector<Program> population;
  population.reserve(kPopulation);
  for (int64_t i = 0; i < kPopulation; ++i) population.push_back(mutator.generate(random.next(), kMaxGeneratedCalls));
  // A program that diverges, or that was not run to its end, may spoil this process's heap.
  Sandboxes sandboxes({&target_named("eager")}, {}, Budget::small(), 1);
  for (int64_t i = 0; i < programs; ++i) {
    const Program& program = mutator.mutate(population[random.pick(kPopulation)], random.next());
    const Verdict verdict = sandboxes.run_one(Side::Subject, target_named("eager"), program);
    if (verdict.compared_last_call && !verdict.diverges()) bare.add(program);
  }
  bare.report();
}

OpPool ops_without_rule() {
  set_op_source(default_ops);
  return with_rule(op_pool(target_named("eager"), std::array{std::string(kAllOps)}), false);
}

// As --ops takes them.
void list_ops_without_rule() {
  for (const Op* op : ops_without_rule()) fmt::print("{}{}\n", op->name, op->name == op->base_name() ? ".default" : "");
}

void add_with_further_layouts(const Program& program, std::vector<Program>& programs) {
  Relayouts relayouts({&program, 1}, programs.size());
  programs.push_back(program);
  for (size_t i = 0; i < relayouts.size() && Relayouts::suits(program); ++i) programs.push_back(relayouts.at(i));
}

// A sandbox tells which of the campaign's generated calls are valid and safe.
std::vector<Program> valid_sampled_calls(int64_t programs) {
  constexpr size_t kBatch = 128;
  const OpPool pool = ops_without_rule();
  SampleRecorder recorder(Python{default_python()});
  recorder.add_opinfo(libtorch_version(), [](const std::string& /*progress*/) {});
  SamplePool samples = sample_pool_for(pool, recorder.samples(), 1);
  SampledCalls sampled(Sandboxes({&target_named("eager")}, {}, Budget::small(), 1));
  const auto tally = std::make_unique<Tally>();
  std::vector<Program> valid;
  while (std::ssize(valid) < programs) {
    std::vector<Draw> draws(kBatch);
    std::ranges::generate(draws, [&] { return samples.next(); });
    SampledCalls::Batch batch = sampled.try_out(std::move(draws), samples, *tally);
    for (size_t i = 0; i < batch.programs.size(); ++i) {
      if (batch.verdicts[i].compared_last_call && !batch.verdicts[i].diverges())
        add_with_further_layouts(batch.programs[i], valid);
    }
  }
  return valid;
}

double seconds_of(const Program& program, Session& session) {
  Interpreter reference(kSampleBudget);
  reference.run(program, program.calls.size() - 1);
  const double start = cpu_seconds();
  session.rewind(0);
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Call& call = program.calls[i];
    if (call.op->is_declaration()) session.declare(call, reference.find({i, 0})->storage->bytes);
    if (!call.op->is_declaration()) session.run(call);
  }
  return cpu_seconds() - start;
}

// A call and its twin count as one. A call that was safe in the sandbox may still crash here, which loses its chunk.
void time_twins(int64_t programs) {
  constexpr size_t kCallsInAProcess = 2048;
  const std::vector<Program> valid = valid_sampled_calls(programs);
  const Shared<std::pair<int64_t, double>> total;
  for (size_t first = 0; first < valid.size(); first += kCallsInAProcess) {
    Child([&](Channel& /*channel*/) {
      const std::unique_ptr<Session> session = make_libtorch_session(std::nullopt);
      for (const Program& program : std::span(valid).subspan(first, std::min(kCallsInAProcess, valid.size() - first))) {
        std::optional<Sample> twin = sample_of(program, kSampleBudget);
        if (!twin) continue;
        for (SampleTensor& tensor : twin->tensors)
          tensor = {contiguous_layout(tensor.sizes), tensor.dtype, tensor.values};
        total->second += seconds_of(program_of(*twin), *session) + seconds_of(program, *session);
        ++total->first;
      }
    }).wait();
  }
  fmt::print("{} {}\n", total->first, total->second);
}

}  // namespace

}  // namespace stridefuzz

// Prints the number of calls and their CPU seconds.
int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::map<std::string, void (*)(int64_t)> timers{
      {"sweep", stridefuzz::time_sweep}, {"fuzz", stridefuzz::time_fuzz}, {"twins", stridefuzz::time_twins}};
  if (words == std::vector<std::string>{"ops"}) {
    stridefuzz::list_ops_without_rule();
  } else if (words.size() == 2 && timers.contains(words[0])) {
    timers.at(words[0])(std::stoll(words[1]));
  } else {
    throw std::invalid_argument("usage: bare_libtorch sweep SHARDS | fuzz PROGRAMS | twins PROGRAMS | ops");
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

// The oracle's benchmark: ATen's calls as a campaign generates them, each with a fault planted in its result.
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "harness/campaign/run.h"
#include "harness/campaign/sampled_calls.h"
#include "harness/oracle/twin.h"
#include "harness/program/op_table.h"
#include "harness/program/spelling.h"
#include "harness/trace/exceptions.h"
#include "harness/worker/libtorch.h"
#include "harness/worker/sample_recorder.h"
#include "harness/worker/worker.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

enum class Fault : uint8_t { Misplaced, ZeroedTail, ShiftedRow, NotANumber, FlippedBit };
constexpr std::string_view kFaultNames[] = {"misplaced-element", "zeroed-tail", "shifted-row", "nan", "flipped-bit"};
constexpr DType kResultDTypes[] = {DType::Float32, DType::BFloat16, DType::Int64};

constexpr size_t kBatch = 128;
constexpr unsigned kMostSeconds = 5;
constexpr int64_t kProgramsOfACampaign = 500;

// It spoils the first output. The same sizes and salt give the same places, as a kernel's wrong index does.
void spoil(const Op& op, Snapshot& after, Fault fault, uint64_t salt) {
  const Outputs outputs = outputs_of(op, after);
  if (after.refusal || !after.excuse.empty() || outputs.empty() || after.tensors[outputs[0]].numel() < 2) return;
  const TensorState& output = after.tensors[outputs[0]];
  std::vector<uint8_t> bytes = packed(output);
  const int64_t count = output.numel();
  const int64_t size = itemsize(output.dtype);
  const int64_t row = output.sizes[output.dim() - 1];
  const auto at = [&](int64_t element) { return bytes.data() + (element * size); };
  Random random(salt);
  const int64_t chosen = random.pick(count);
  const bool is_floating = category(output.dtype) >= Category::Floating;
  switch (fault) {
    case Fault::Misplaced: std::memcpy(at(chosen), at((chosen + 1 + random.pick(count - 1)) % count), size); break;
    case Fault::ZeroedTail: std::fill(at(count - std::max<int64_t>(count % 8, 1)), at(count), 0); break;
    case Fault::ShiftedRow:
      std::rotate(at(chosen / row * row), at((chosen / row * row) + 1), at((chosen / row * row) + row));
      break;
    case Fault::NotANumber: std::fill_n(at(chosen), is_floating ? size : 0, 0xff); break;
    case Fault::FlippedBit: at(chosen)[random.pick(size)] ^= is_floating ? 0 : 1 << random.pick(8); break;
  }
  after.replace(with_elements(output, bytes));
}

enum class Outcome : uint8_t { NotPlanted, Missed, Caught };

// The kernel is right on contiguous operands and has the fault on any others, also when the oracle calls it again.
Outcome judge_with_fault(Session& session, const Program& program, Fault fault, uint64_t salt) {
  const Call& call = program.calls.back();
  Interpreter reference(kSampleBudget);
  reference.run(program, program.calls.size() - 1);
  const Snapshot before = operands_of(call, reference).value();
  const Perform sound = [&](const Snapshot& operands, CallConditions conditions) {
    return call_on(session, call, operands, conditions, kSampleBudget);
  };
  const Perform faulty = [&](const Snapshot& operands, CallConditions conditions) {
    Snapshot after = sound(operands, conditions);
    if (!std::ranges::all_of(operands.tensors, [](const Layout& layout) { return is_contiguous(layout); }))
      spoil(*call.op, after, fault, salt);
    return after;
  };
  Monitor monitor;
  TwinCheck check(call, before, faulty, {}, 1, monitor);
  if (!check.excuse().empty()) return Outcome::NotPlanted;
  const Snapshot seen = faulty(before, check.conditions());
  const Outputs outputs = outputs_of(*call.op, seen);
  // Moving an element onto an equal one is no fault.
  const auto are_equal = [](const Values& a, const Values& b) {
    return std::ranges::equal(a.elements, b.elements, [](Element x, Element y) { return is_close(x, y, {}); });
  };
  if (std::ranges::equal(values_at(seen, outputs), values_at(sound(before, check.conditions()), outputs), are_equal))
    return Outcome::NotPlanted;
  return check.judge(seen, faulty).empty() ? Outcome::Missed : Outcome::Caught;
}

// Until the first call in which the fault is planted, or with `goes_on` caught. A crash or a hang loses the rest.
Outcome judge_in_a_child(std::span<const Program> programs, Fault fault, uint64_t salt, bool goes_on) {
  const Shared<Outcome> best;
  Child([&](Channel& /*channel*/) {
    alarm(kMostSeconds);
    const std::unique_ptr<Session> session = make_libtorch_session(kSampleBudget);
    for (size_t i = 0; i < programs.size() && *best < (goes_on ? Outcome::Caught : Outcome::Missed); ++i)
      *best = std::max(*best, judge_with_fault(*session, programs[i], fault, salt + i));
  }).wait();
  return *best;
}

// By the op's index and the dtype of its first output.
using Calls = std::map<std::pair<size_t, DType>, std::vector<Program>>;

// Those that a sandbox finds valid and right, and whose operands are not all contiguous.
Calls generated_calls(const OpPool& pool, const SampleRecorder& recorder, uint64_t seed, int64_t programs,
                      size_t most_of_a_kind) {
  SamplePool samples = sample_pool_for(pool, recorder.samples(), seed);
  SampledCalls sampled(Sandboxes({&target_named("eager")}, {}, Budget::small(), 1));
  const auto tally = std::make_unique<Tally>();
  const auto is_strided = [](const Call& call) { return call.op == &input_op() && !is_contiguous(input_layout(call)); };
  Calls calls;
  for (int64_t made = 0; made < programs && !samples.pool().empty(); made += kBatch) {
    std::vector<Draw> draws(kBatch);
    std::ranges::generate(draws, [&] { return samples.next(); });
    SampledCalls::Batch batch = sampled.try_out(std::move(draws), samples, *tally);
    for (size_t i = 0; i < batch.programs.size(); ++i) {
      Program& program = batch.programs[i];
      const Verdict& verdict = batch.verdicts[i];
      if (!verdict.compared_last_call || verdict.diverges() || verdict.of_eager.empty() ||
          verdict.of_eager[0].outputs.empty() ||
          std::ranges::count(kResultDTypes, verdict.of_eager[0].outputs[0].dtype) == 0 ||
          std::ranges::none_of(program.calls, is_strided))
        continue;
      std::vector<Program>& own = calls[{program.calls.back().op->index, verdict.of_eager[0].outputs[0].dtype}];
      if (own.size() < most_of_a_kind) own.push_back(std::move(program));
    }
  }
  return calls;
}

bool is_caught_by_a_campaign(const Op& op, Fault fault, const SampleRecorder& recorder, uint64_t seed) {
  return std::ranges::any_of(generated_calls({&op}, recorder, seed, kProgramsOfACampaign, SIZE_MAX), [&](auto& own) {
    return judge_in_a_child(own.second, fault, seed, /*goes_on=*/true) == Outcome::Caught;
  });
}

// Of `shards` parts of the ops, it takes one.
void print_outcomes(uint64_t seed, int64_t calls_of_an_op, size_t shard, size_t shards) {
  constexpr size_t kMostOfAKind = 4;
  set_op_source(default_ops);
  OpPool pool = with_rule(op_pool(target_named("eager"), std::array{std::string(kAllOps)}), false);
  // Any value is right for these.
  std::erase_if(pool, [&](const Op* op) {
    return op->index % shards != shard || schema_of(*op).has_tag("nondeterministic_seeded") ||
           may_leave_unwritten(*op) || !why_output_is_free(*op, 0).empty();
  });
  SampleRecorder recorder(Python{default_python()});
  recorder.add_opinfo(libtorch_version(), [](const std::string& /*progress*/) {});
  uint64_t salt = seed << 32;
  for (const auto& [kind, programs] :
       generated_calls(pool, recorder, seed, calls_of_an_op * std::ssize(pool), kMostOfAKind)) {
    const Op& op = *programs.front().calls.back().op;
    for (size_t i = 0; i < std::size(kFaultNames); ++i) {
      const auto fault = static_cast<Fault>(i);
      if (fault == (kind.second == DType::Int64 ? Fault::NotANumber : Fault::FlippedBit)) continue;
      const Outcome outcome = judge_in_a_child(programs, fault, salt += kMostOfAKind, /*goes_on=*/false);
      if (outcome == Outcome::NotPlanted) continue;
      const std::string_view by = outcome == Outcome::Caught                           ? "call"
                                  : is_caught_by_a_campaign(op, fault, recorder, seed) ? "campaign"
                                                                                       : "nothing";
      fmt::print("{} {} {} {}\n", op.name, name_of(kind.second), kFaultNames[i], by);
      std::fflush(stdout);
    }
  }
}

}  // namespace
}  // namespace stridefuzz

// Prints a line for each fault: the op, the dtype of its result, the fault, and what caught it.
int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: spoilt_results SEED CALLS_OF_AN_OP SHARD SHARDS");
  stridefuzz::print_outcomes(std::stoull(argv[1]), std::stoll(argv[2]), std::stoull(argv[3]), std::stoull(argv[4]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

#include "harness/oracle/gradients.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "harness/generate/inline_operands.h"
#include "harness/oracle/scatter_add.h"
#include "harness/trace/exceptions.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

Snapshot snapshot_of_gradient(std::span<const double> numbers) {
  Snapshot snapshot{.subject = "the backward pass", .is_end_state = true};
  TensorState& gradient = snapshot.tensors.emplace_back();
  gradient.append_dim(std::ssize(numbers), 1);
  gradient.dtype = DType::Float64;
  gradient.storage.nbytes = static_cast<int64_t>(numbers.size_bytes());
  gradient.storage.bytes = {reinterpret_cast<const uint8_t*>(numbers.data()), numbers.size_bytes()};
  gradient.label = "the gradient";
  gradient.promised = Promised::Layout;
  gradient.promises_storage = false;
  return snapshot;
}

Divergences compare_gradient(Session& session, const GradientProbe& probe, bool reversed) {
  const std::optional<std::vector<double>> found = session.gradient(probe.result, probe.leaf, probe.upstream, reversed);
  const Snapshot observed = found ? snapshot_of_gradient(*found) : Snapshot{session.refusal()};
  Divergences divergences = compare(snapshot_of_gradient(probe.expected), observed, Contract{});
  for (Divergence& divergence : divergences) divergence.position = probe.result.call;
  return divergences;
}

struct Incoming {
  std::string_view name;
  int64_t step;  // between elements
  bool is_reversed;
};

// The expanded one is what the backward pass of a sum gives.
constexpr Incoming kIncomingGradients[] = {
    {"contiguous", 1, false}, {"transposed", 1, true}, {"gapped", 2, false}, {"expanded", 0, false}};

Snapshot with_incoming(Snapshot state, std::span<const TensorState> results, const Incoming& incoming) {
  for (const TensorState& result : results) {
    Layout layout = contiguous_layout(result.sizes);
    if (incoming.is_reversed) layout.strides = packed_strides(result.sizes, first_integers(result.dim()));
    for (int64_t& stride : layout.strides) stride *= incoming.step;
    layout.storage_offset = incoming.step / 2;
    const int64_t size = itemsize(result.dtype);
    std::vector<uint8_t> elements(result.numel() * size);
    std::array<uint8_t, 16> defined{};
    for (int64_t i = 0; i < result.numel(); ++i)
      encode(cast({static_cast<double>(1 + (i * 7 % 11))}, result.dtype), result.dtype, &elements[i * size],
             defined.data());
    add_operand(state, {layout, result.dtype}, elements);
  }
  return state;
}

// Keeps the forward pass to the calls that autograd follows.
class OnlyViews final : public Monitor {
  std::string_view veto(const Call& call, const Interpreter& /*reference*/) override {
    return is_differentiable_view(*call.op) ? "" : "not a differentiable view";
  }
};

// Makes a program of each call, on inputs like its operands.
class CallsApart final : public Monitor {
 public:
  void before(const Call& call, const Interpreter& reference) override {
    if (std::optional<Program> alone = inline_call(call, reference, /*keep_values=*/true))
      programs[reference.step_count()] = std::move(*alone);
  }

  std::map<size_t, Program> programs;  // by position
};

}  // namespace

GradientExecutor::GradientExecutor(std::unique_ptr<Session> session, StartEager eager, Budget budget)
    : forward_(std::move(session), nullptr, budget),
      eager_(eager),
      tracking_(eager),
      start_eager_(std::move(eager)),
      reference_(budget) {
  forward_.session().track_gradients(true);
}

// Gives the reason if it is skipped.
std::string_view GradientExecutor::check_by_twin(const Program& program, Monitor& monitor, Verdict& verdict) {
  const size_t position = reference_.step_count();
  const Call& call = program.calls[position];
  const Op& op = *call.op;
  const Budget& budget = reference_.memory().budget();
  const std::optional<Snapshot> before = operands_of(call, reference_);
  reference_.step(call);
  if (const std::string_view reason = why_never_called(op); !reason.empty()) return reason;
  if (op.written_param()) return "a leaf that requires a gradient cannot be written";
  if (!before) return "needs a result that is missing";
  if (!(*eager_).has(op)) return "this release lacks the op";
  const Perform forward = [&](const Snapshot& operands, CallConditions conditions) {
    return call_on(*eager_, call, operands, conditions, budget);
  };
  const TwinCheck plain(call, *before, forward, {.cosmetic = Severity::Note}, program.threads, monitor);
  verdict.excuse = plain.explanation();
  if (!plain.excuse().empty()) return plain.excuse();

  size_t leaves = before->tensors.size();
  const auto backward_on = [&](Session& session) -> Perform {
    return [&](const Snapshot& operands, CallConditions conditions) {
      return gradients_on(session, call, operands, leaves, conditions, budget);
    };
  };
  for (const Incoming& incoming : kIncomingGradients) {
    const Snapshot operands = with_incoming(*before, plain.right().results(), incoming);
    std::optional<TwinCheck> check(std::in_place, call, operands, backward_on(*eager_), Contract{}, program.threads,
                                   monitor);
    // Some ops have a gradient only for their first operand.
    if (check->right().refusal && std::exchange(leaves, 1) > 1)
      check.emplace(call, operands, backward_on(*eager_), Contract{}, program.threads, monitor);
    if (check->right().refusal) {
      verdict.excuse = check->right().refusal->message;
      return "the plain twin has no backward pass";
    }
    const Perform backward = backward_on(*tracking_);
    if (check->excuse().empty()) verdict.divergences = check->judge(backward(operands, check->conditions()), backward);
    if (!check->excuse().empty()) return check->excuse();
    for (Divergence& divergence : verdict.divergences) {
      divergence.position = position;
      divergence.subject.incoming = incoming.name;
      divergence.detail.insert(0, fmt::format("for an incoming gradient that is {}, ", incoming.name));
    }
    if (verdict.diverges()) break;
  }
  verdict.of_eager.push_back(plain.results_of(plain.right(), position));
  return {};
}

// Autograd's graph cannot be followed through a call without a rule. So eager works out the operands of the later
// calls, and each is judged by itself.
void GradientExecutor::check_apart(const Program& program, size_t first, Monitor& monitor, Verdict& verdict) {
  if (!values_) values_.emplace(start_eager_(), start_eager_, reference_.memory().budget());
  CallsApart apart;
  monitor.enters_twin(true);
  const Verdict of_eager = values_->check(program, apart);
  monitor.enters_twin(false);
  for (size_t position = first; position < program.calls.size(); ++position) {
    const Op& op = *program.calls[position].op;
    if (op.is_declaration()) continue;
    const auto alone = apart.programs.find(position);
    verdict.compared_last_call = false;
    if (verdict.diverges() || alone == apart.programs.end()) {
      monitor.skipped(op, verdict.diverges() ? "follows a divergence" : kEagersToAnswerFor);
      continue;
    }
    const Verdict own = check(alone->second, monitor);
    verdict.compared_last_call = own.compared_last_call;
    verdict.divergences = own.divergences;
    for (Divergence& divergence : verdict.divergences) divergence.position = position;
    if (own.diverges()) verdict.inlined = encode_program(alone->second);
  }
  verdict.of_eager = of_eager.of_eager;
}

Verdict GradientExecutor::check(const Program& program, Monitor& monitor) {
  OnlyViews only_views;
  const Verdict forward = forward_.check(program, only_views);
  const size_t sound = forward.diverges() ? forward.divergences.front().position : forward_.reference().step_count();
  Verdict verdict;
  ViewChains chains;
  reference_.rewind(0);
  for (size_t position = 0; position < sound; ++position) {
    const Call& call = program.calls[position];
    std::string_view excuse;
    if (!call.op->is_declaration()) monitor.before(call, reference_);
    if (!call.op->has_rule()) {
      excuse = check_by_twin(program, monitor, verdict);
      if (excuse.empty()) monitor.compared(call, reference_.outcome(position));
      if (!excuse.empty()) monitor.skipped(*call.op, excuse);
      if (verdict.excuse.empty()) verdict.excuse = excuse;
      verdict.compared_last_call = excuse.empty() && position + 1 == program.calls.size();
      if (verdict.diverges()) monitor.skip_rest(program, position + 1, "follows a divergence");
      if (!verdict.diverges() && position + 1 < program.calls.size())
        check_apart(program, position + 1, monitor, verdict);
      return verdict;
    }
    const std::vector<GradientProbe> probes = chains.step(call, reference_, excuse);
    if (call.op->is_declaration()) continue;
    if (call.op->written_param() && reference_.outcome(position).status == Status::Done) {
      monitor.skip_rest(program, position, "follows a write, which the forward pass leaves out");
      return verdict;
    }
    if (!probes.empty() && forward_.reference().find(probes[0].result) == nullptr)
      excuse = "needs a result that is missing";
    if (excuse.empty()) excuse = monitor.veto(call, reference_);
    if (!excuse.empty()) {
      monitor.skipped(*call.op, excuse);
      continue;
    }
    monitor.compared(call, reference_.outcome(position));
    verdict.compared_last_call = position + 1 == program.calls.size();
    for (const GradientProbe& probe : probes) {
      // Also tries a gradient in reversed order, as a later view would give. The blame then falls on this call, not on
      // that view.
      verdict.divergences = compare_gradient(forward_.session(), probe, /*reversed=*/false);
      if (!verdict.diverges() && reference_.find(probe.result)->dim() > 1)
        verdict.divergences = compare_gradient(forward_.session(), probe, /*reversed=*/true);
      if (!verdict.diverges()) continue;
      monitor.skip_rest(program, position + 1, "follows a divergence");
      return verdict;
    }
  }
  monitor.skip_rest(program, sound, kEagersToAnswerFor);
  return verdict;
}

}  // namespace stridefuzz

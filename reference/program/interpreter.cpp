#include "reference/program/interpreter.h"

#include "reference/ops/resolve_bits.h"

namespace stridefuzz {
namespace {

// SymInt keeps the numbers below this for pointers.
constexpr int64_t kLowestListEntry = -(int64_t{1} << 62);

bool can_be_passed(const Arg& arg) {
  const auto* list = std::get_if<Ints>(&arg);
  return list == nullptr || std::all_of(list->begin(), list->end(), [](int64_t v) { return v >= kLowestListEntry; });
}

}  // namespace

const Outcome& Interpreter::step(const Call& call) {
  steps_.push_back({{}, slots_.size(), tensors_.size(), memory_.storage_count()});
  Outcome& outcome = steps_.back().outcome;
  results_.clear();
  Invocation invocation{memory_, call.args, {}, {}, results_};
  if (!bind(call, invocation, outcome)) {
    outcome.status = Status::Skipped;
  } else if (call.op->has_rule()) {
    apply(*call.op, invocation, outcome);
  } else {
    forget_writes(call);
  }
  if (outcome.status == Status::Done) keep_results(outcome);
  return outcome;
}

bool Interpreter::bind(const Call& call, Invocation& invocation, Outcome& outcome) {
  const auto meet = [&](DType dtype) {
    if (!is_ruled(dtype) && call.op->has_rule() && !call.op->is_declaration())
      outcome.reason = "no rule models this dtype";
  };
  for (size_t p = 0; p < call.args.size(); ++p) {
    const Param& param = call.op->params[p];
    if (const auto* dtype = std::get_if<DType>(&call.args[p])) meet(*dtype);
    if (!can_be_passed(call.args[p])) outcome.reason = "a list entry is below -2^62";
    for_each_ref(call.args[p], [&](Ref ref) {
      Tensor* tensor = find(ref);
      if (tensor == nullptr) {
        outcome.reason = "needs a result that is missing";
        return;
      }
      if (has_overflowed(*tensor)) outcome.reason = "needs a layout that does not fit in 64 bits";
      meet(tensor->dtype);
      outcome.dangling |= param.role != Role::Storage && !tensor->fits_storage();
      if (p < kMaxParams) invocation.tensors[p] = tensor;
      if (type_of(param.role) == ArgType::Refs) invocation.list.push_back(tensor);
    });
  }
  return outcome.reason.empty();
}

void Interpreter::apply(const Op& op, Invocation& invocation, Outcome& outcome) {
  const std::optional<size_t> written = op.written_param();
  std::optional<Tensor> before;
  int64_t nbytes_before = 0;
  if (written) {
    before = *invocation.tensors[*written];
    nbytes_before = before->storage->nbytes;
  }
  memory_.overflowed = false;
  try {
    if (op.resolves_bits && has_operand_with_bits(op, invocation)) {
      apply_to_resolved_operands(op, invocation);
    } else {
      op.rule(invocation);
    }
    for (const Tensor& result : results_) {
      require(result.numel() != kOverflow, "numel-overflows");
      skip_unless(result.dim() <= kMaxRank, "more than 64 dims");
      memory_.note_overflow_in(result);
    }
    outcome.answer = invocation.answer;
    outcome.resized = written && invocation.tensors[*written]->sizes != before->sizes;
  } catch (const Refusal& refusal) {
    outcome.status = Status::Refused;
    outcome.reason = refusal.reason;
    outcome.error = refusal.error;
  } catch (const Skip& skip) {
    outcome.status = Status::Skipped;
    outcome.reason = skip.reason;
  }
  outcome.overflowed = memory_.overflowed;
  if (outcome.status == Status::Done) return;

  // Rules write values last, but may have resized first.
  memory_.rewind(steps_.back().first_storage);
  if (written) {
    *invocation.tensors[*written] = *before;
    if (before->storage->nbytes != nbytes_before) memory_.resize(*before->storage, nbytes_before);
  }
}

void Interpreter::forget_writes(const Call& call) {
  for (size_t p = 0; p < call.args.size(); ++p) {
    if (!call.op->params[p].written) continue;
    for_each_ref(call.args[p], [&](Ref ref) { std::ranges::fill(find(ref)->storage->defined, 0); });
  }
}

void Interpreter::adopt_results(Tensors results) {
  results_ = std::move(results);
  keep_results(steps_.back().outcome);
}

void Interpreter::keep_results(Outcome& outcome) {
  for (Tensor& result : results_) {
    if (result.identity == Tensor::kNew) {
      result.identity = static_cast<int>(tensors_.size());
      tensors_.push_back(result);
    }
    slots_.push_back(result.identity);
  }
  outcome.result_count = static_cast<int32_t>(results_.size());
}

void Interpreter::run(const Program& program, size_t count) {
  rewind(0);
  for (size_t i = 0; i < count; ++i) step(program.calls[i]);
}

void Interpreter::rewind(size_t count) {
  if (count >= steps_.size()) return;
  const Step& first_forgotten = steps_[count];
  slots_.resize(first_forgotten.first_slot);
  tensors_.resize(first_forgotten.first_tensor);
  memory_.rewind(first_forgotten.first_storage);
  steps_.resize(count);
}

}  // namespace stridefuzz

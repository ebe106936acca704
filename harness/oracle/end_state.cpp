#include "harness/oracle/end_state.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "harness/program/op_table.h"
#include "harness/program/python_spelling.h"
#include "harness/trace/exceptions.h"
#include "harness/trace/expected_call.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

// A write through another dtype can leave a bool that is neither 0 nor 1. Copying that back to an input is undefined.
bool forget_invalid_bools(const Program& program, Interpreter& reference) {
  bool any = false;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Tensor* tensor = reference.find({i, 0});
    if (tensor == nullptr || tensor->dtype != DType::Bool) continue;
    Storage& storage = *tensor->storage;
    for (size_t at = 0; at < storage.bytes.size(); ++at) {
      if (storage.bytes[at] > 1) any = std::exchange(storage.defined[at], 0) != 0 || any;
    }
  }
  return any;
}

// What the calls without a rule leave open about a storage and the tensors in it. Each is handed on by later calls.
struct Openness {
  bool values = false;       // only eager's run tells them
  bool free_values = false;  // nothing does
  bool offset = false;
  bool strides = false;

  void take_in(const Openness& other) {
    values = values || other.values;
    free_values = free_values || other.free_values;
    strides = strides || other.strides;
  }
};

class OpennessTracker {
 public:
  OpennessTracker(const Contract& contract, Interpreter& reference) : contract_(contract), reference_(reference) {}

  void step(const Call& call) {
    const Op& op = *call.op;
    const auto position = static_cast<int32_t>(reference_.step_count());
    const size_t old_storages = reference_.memory().storage_count();
    const int64_t old_bytes = reference_.memory().bytes_in_use();
    Openness from{.values = !op.has_rule(),
                  .free_values = reads_what_it_writes(call),
                  .strides = !op.has_rule() && contract_.meets_declared_needs && needs_contiguous_operands(op)};
    bool may_alias = !op.has_rule() && may_return_operands(op);
    for_each_operand(call, [&](Ref ref) {
      if (const Tensor* operand = reference_.find(ref)) from.take_in(of(*operand));
      may_alias = may_alias || (op.has_rule() && may_alias_[ref.call]);
    });
    may_alias_.push_back(may_alias);
    const Outcome& outcome = reference_.step(call);
    if (op.is_declaration() || outcome.status != Status::Done) return;
    // A resize that grows a storage leaves its new cells uninitialised.
    from.free_values =
        from.free_values || (op.family == Family::InPlaceLayout && reference_.memory().bytes_in_use() > old_bytes);
    for (int32_t i = 0; i < outcome.result_count; ++i) {
      const Storage& storage = *reference_.find({position, i})->storage;
      Openness& own = storages_[&storage];
      if (std::cmp_greater_equal(storage.index, old_storages)) {
        own.take_in(from);
        own.offset = from.values;
      }
      const bool is_uninitialised = op.family == Family::Factory && std::ranges::count(storage.defined, 0) > 0;
      own.free_values = own.free_values || is_uninitialised || (!op.has_rule() && call.results[i].has_free_values);
    }
    from.strides = false;
    for (size_t p = 0; p < call.args.size(); ++p) {
      if (op.params[p].written) for_each_ref(call.args[p], [&](Ref ref) { of(*reference_.find(ref)).take_in(from); });
    }
  }

  Openness& of(const Tensor& tensor) { return storages_[tensor.storage]; }
  bool may_alias(Ref ref) const { return may_alias_[ref.call]; }

 private:
  // The result then depends on the order of the elements.
  bool reads_what_it_writes(const Call& call) const {
    const std::optional<size_t> written = call.op->has_rule() ? call.op->written_param() : std::nullopt;
    const Tensor* target = written ? reference_.find(std::get<Ref>(call.args[*written])) : nullptr;
    bool reads = false;
    for_each_operand(call, [&](Ref ref) {
      const Tensor* other = reference_.find(ref);
      reads = reads || (target != nullptr && other != nullptr && other->storage == target->storage &&
                        other->layout() != target->layout());
    });
    return reads && call.op->family != Family::InPlaceLayout;
  }

  const Contract& contract_;
  Interpreter& reference_;
  std::map<const Storage*, Openness> storages_;
  std::vector<bool> may_alias_;  // by call: its results may be an operand's on one target and copies on another
};

// An op may write to more than its schema says.
bool forget_what_eager_changes(Storage& storage, std::span<const uint8_t> on_eager) {
  bool any = false;
  for (size_t at = 0; at < std::min(storage.bytes.size(), on_eager.size()); ++at) {
    if (((storage.bytes[at] ^ on_eager[at]) & storage.defined[at]) == 0) continue;
    storage.defined[at] = 0;
    any = true;
  }
  return any;
}

Refs returned_by(const Program& program) {
  Refs returned = program.returned;
  const auto last = static_cast<int32_t>(program.calls.size() - 1);
  for (int32_t i = 0; returns_last_results(program) && std::cmp_less(i, program.calls[last].results.size()); ++i)
    returned.push_back({last, i});
  return returned;
}

void loosen(TensorState& result, const Openness& open, bool may_alias) {
  if (open.offset || may_alias) result.promised = open.strides ? Promised::Sizes : Promised::Strides;
  if (open.offset && result.is_absent()) result.promised = Promised::Nothing;
  if (may_alias || (open.offset && result.is_empty())) result.sharing = Sharing::Any;
}

}  // namespace

std::vector<std::pair<Ref, Site>> shown_tensors(const Program& program, int64_t turn) {
  constexpr int64_t kSitesOfAKind = int64_t{1} << 20;
  Site storage = site_of(turn, 0);
  Site input = storage + kSitesOfAKind;
  Site result = input + kSitesOfAKind;
  std::vector<std::pair<Ref, Site>> shown;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    if (program.calls[i].op->is_declaration())
      shown.emplace_back(Ref{i, 0}, program.calls[i].op == &storage_op() ? storage++ : input++);
  }
  for (const Ref ref : returned_by(program)) shown.emplace_back(ref, result++);
  return shown;
}

void prepare_for_comparison(Snapshot& observed, const Program& program, int64_t turn) {
  const std::vector<std::pair<Ref, Site>> shown = shown_tensors(program, turn);
  observed.result_count = static_cast<int32_t>(observed.tensors.size() + returned_by(program).size() - shown.size());
  Naming names;
  for (size_t i = 0; i < std::min(shown.size(), observed.tensors.size()); ++i) {
    observed.tensors[i].site = shown[i].second;
    names.apply(observed.tensors[i]);
  }
}

EndState end_state_of(const Program& program, int64_t turn, const Snapshot* on_eager, const Contract& contract,
                      Interpreter& reference) {
  reference.rewind(0);
  OpennessTracker tracker(contract, reference);
  for (const Call& call : program.calls) tracker.step(call);
  EndState end{{.result_count = static_cast<int32_t>(returned_by(program).size()),
                .subject = "the program",
                .is_end_state = true,
                .most_elements = reference.memory().budget().elements}};
  Snapshot& expected = end.expected;
  if (const Outcome& outcome = reference.outcome(program.calls.size() - 1); outcome.status == Status::Refused) {
    expected.refusal = {outcome.error, std::string(outcome.reason)};
    return end;
  }
  end.has_invalid_bools = forget_invalid_bools(program, reference);
  const std::vector<std::pair<Ref, Site>> shown = shown_tensors(program, turn);
  const auto first_result = std::ssize(shown) - expected.result_count;
  // What such a call writes is compared in the input.
  const bool repeats_inputs = returns_last_results(program) && schema_of(*program.calls.back().op).returns_written;
  std::vector<const Storage*> declared;
  Naming names;
  for (const auto& [ref, site] : shown) {
    const int64_t position = std::ssize(expected.tensors);
    const Tensor& tensor = *reference.find(ref);
    Openness& open = tracker.of(tensor);
    TensorState& state = expected.tensors.emplace_back();
    describe(tensor, state);
    state.site = site;
    state.promised = Promised::Layout;
    names.apply(state);
    if (position < first_result && program.calls[ref.call].op == &storage_op()) {
      declared.push_back(tensor.storage);
      if (on_eager != nullptr && forget_what_eager_changes(*tensor.storage, on_eager->tensors[position].storage.bytes))
        open.values = true;
      continue;
    }
    const bool is_declared = std::ranges::count(declared, tensor.storage) > 0;
    state.promises_storage = false;
    state.label = position < first_result ? "an input" : "the result";
    state.is_inner_view =
        !is_declared && (tensor.tracked_view || tensor.storage_offset != 0 || !is_non_overlapping_and_dense(tensor));
    if (on_eager == nullptr) continue;
    if (position >= first_result && expected.result_count > 1)
      state.label = lasting_label(fmt::format("result {}", position - first_result));
    if (position >= first_result) loosen(state, open, tracker.may_alias(ref));
    const bool is_repeated = position >= first_result && repeats_inputs && is_declared;
    if (is_repeated) state.promised = Promised::Nothing;
    if (!open.values || is_repeated) continue;
    end.outputs.push_back(position);
    end.is_free.push_back(open.free_values);
  }
  return end;
}

EndState end_of_training(const Snapshot& on_eager) {
  EndState end{{.tensors = on_eager.tensors, .subject = "training", .is_end_state = true}};
  for (TensorState& gradient : end.expected.tensors) {
    gradient.label = lasting_label(fmt::format("gradient {}", end.outputs.size()));
    gradient.promised = Promised::Sizes;
    gradient.sharing = Sharing::Any;
    gradient.promises_storage = false;
    gradient.storage = {};
    end.outputs.push_back(end.outputs.size());
  }
  return end;
}

}  // namespace stridefuzz

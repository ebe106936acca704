#include "harness/minimize/plainer_ops.h"

#include <utility>

#include "harness/generate/editing.h"
#include "harness/generate/op_classes.h"
#include "harness/program/python_spelling.h"

namespace stridefuzz {
namespace {

bool is_among(const Op& op, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), op.name) != names.end();
}

std::optional<Ref> subject_of(const Call& call) {
  std::optional<Ref> subject;
  const auto take_first = [&](Ref ref) { subject = subject.value_or(ref); };
  if (const std::optional<size_t> written = call.op->written_param()) for_each_ref(call.args[*written], take_first);
  for_each_operand(call, take_first);
  return subject;
}

// The plainest calls of its class.
std::vector<Call> class_calls(const Call& call) {
  const std::optional<Ref> subject = subject_of(call);
  const OpClass of_sample = call.op->written_param() ? OpClass::Write : OpClass::Copy;
  const OpClass kind = call.op->has_rule() ? class_of(*call.op) : of_sample;
  if (!subject || kind == OpClass::Other) return {};
  const auto make = [](std::string_view name, std::vector<Arg> args) {
    return make_call(op_named(name), std::move(args));
  };
  if (kind == OpClass::View) return {make("alias", {*subject})};
  if (kind == OpClass::Relayout) return {make("transpose_", {*subject, int64_t{0}, int64_t{0}})};
  if (kind == OpClass::Copy) return {make("clone", {*subject})};
  // Both are tried, since adding a number does not change a tangent or a gradient.
  return {make("add_.Scalar", {*subject, Scalar::of_int(1)}), make("mul_.Scalar", {*subject, Scalar::of_int(2)})};
}

// With the arguments of the same names; a tensor gives way to a 1.
std::optional<Call> as_call_of(const Op& op, const Call& call) {
  Call variant{&op, {}};
  for (const Param& param : op.params) {
    const auto same = std::find_if(call.op->params.begin(), call.op->params.end(),
                                   [&](const Param& p) { return p.name == param.name; });
    std::optional<Arg> arg = param.fallback;
    if (same != call.op->params.end()) arg = call.args[same - call.op->params.begin()];
    if (arg && !param.accepts(*arg) && type_of(param.role) == ArgType::Scalar) arg = Scalar::of_int(1);
    if (!arg || !param.accepts(*arg)) return std::nullopt;
    variant.args.push_back(*arg);
  }
  return variant;
}

// Basic views that may turn `from` into `to`.
std::vector<Call> likely_views(Ref ref, const Tensor& from, const Tensor& to) {
  std::vector<Call> calls{make_call(op_named("view"), {ref, to.sizes}), make_call(op_named("expand"), {ref, to.sizes})};
  for (int64_t d = 0; d < from.dim(); ++d) {
    const int64_t stride = std::max<int64_t>(from.strides[d], 1);
    const int64_t start = std::clamp<int64_t>((to.storage_offset - from.storage_offset) / stride, 0, from.sizes[d]);
    calls.push_back(make_call(op_named("select.int"), {ref, d, start}));
    for (int64_t other = 0; other < d; ++other) calls.push_back(make_call(op_named("transpose.int"), {ref, other, d}));
    if (to.dim() == from.dim())
      calls.push_back(make_call(op_named("slice.Tensor"), {ref, d, start, exact_add(start, to.sizes[d])}));
  }
  return calls;
}

void offer_basic_views(const Program& program, int32_t position, Budget budget, const Offer& offer) {
  Interpreter reference(budget, Tracking::LayoutsOnly);
  reference.run(program, position + 1);
  const Ref subject = std::get<Ref>(program.calls[position].args[0]);
  for (int32_t i = 0; i < std::min(reference.outcome(position).result_count, 4); ++i) {
    const Tensor result = *reference.find({position, i});
    if (has_overflowed(result)) continue;
    Interpreter trying(budget, Tracking::LayoutsOnly);
    trying.run(program, position);
    for (Call& call : likely_views(subject, *reference.find(subject), result)) {
      trying.rewind(position);
      if (trying.step(call).status != Status::Done || !address_same_cells(*trying.find({position, 0}), result))
        continue;
      Program variant = program;
      variant.calls[position] = std::move(call);
      for (int32_t k = 1; k < reference.outcome(position).result_count; ++k)
        replace_uses(variant, {position, k}, {position, 0}, position);
      offer(std::move(variant));
    }
  }
}

}  // namespace

int elaborateness(const Op& op) {
  if (is_among(op, {"alias", "clone", "add_.Scalar", "transpose_"})) return 0;
  if (is_among(op, {"view", "expand", "select.int", "transpose.int", "slice.Tensor", "mul_.Scalar"})) return 1;
  return op.family == Family::ViewCopy || op.find(Role::Out) ? 3 : 2;
}

void offer_plainer_ops(const Program& program, Budget budget, size_t first_fixed, const Offer& offer) {
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const Call& call = program.calls[i];
    if (call.op->is_declaration()) continue;
    const auto offer_with = [&](std::optional<Call> other) {
      if (!other || elaborateness(*other->op) >= elaborateness(*call.op)) return;
      Program variant = program;
      variant.calls[i] = std::move(*other);
      if (returns_last_results(program) && &call == &program.calls.back()) variant.returned = {{i, 0}};
      offer(std::move(variant));
    };
    for (Call& plain : std::cmp_less(i, first_fixed) ? class_calls(call) : std::vector<Call>{})
      offer_with(std::move(plain));
    // The fault may lie in a further operand. A clone of that operand would then show it too.
    if (&call == &program.calls.back() && std::cmp_less(i, first_fixed)) {
      for_each_operand(call, [&](Ref ref) {
        if (ref != subject_of(call)) offer_with(make_call(op_named("clone"), {ref}));
      });
    }
    if (!call.op->has_rule()) continue;
    const std::string stem = stem_of(*call.op);
    for (const Op& op : all_ops()) {
      if (op.base_name().starts_with(stem) && stem_of(op) == stem) offer_with(as_call_of(op, call));
    }
    if (call.op->family == Family::View && elaborateness(*call.op) > 1) offer_basic_views(program, i, budget, offer);
  }
}

bool has_only_ops_of(const Program& variant, const Program& original) {
  return std::ranges::all_of(variant.calls, [&](const Call& call) {
    return call.op->is_declaration() || call.op->name == "alias" ||
           std::ranges::count(original.calls, call.op, &Call::op) > 0;
  });
}

}  // namespace stridefuzz

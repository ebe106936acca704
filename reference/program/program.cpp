#include "reference/program/program.h"

#include <algorithm>
#include <stdexcept>

namespace stridefuzz {
namespace {

bool points_back(const Program& program, Ref ref, size_t before, bool storage_allowed) {
  if (ref.call < 0 || static_cast<size_t>(ref.call) >= before || ref.result < 0) return false;
  const Returns returns = program.calls[ref.call].op->returns;
  if (returns == Returns::Tensors) return true;
  return ref.result == 0 && (returns == Returns::Tensor || (returns == Returns::Storage && storage_allowed));
}

}  // namespace

const Op& storage_op() {
  static const Op& op = op_named("storage");
  return op;
}

const Op& input_op() {
  static const Op& op = op_named("input");
  return op;
}

Call make_call(const Op& op, std::vector<Arg> args) {
  if (args.size() > op.params.size()) throw std::invalid_argument(op.name + ": too many arguments");
  args.reserve(op.params.size());
  for (size_t i = 0; i < op.params.size(); ++i) {
    const Param& param = op.params[i];
    if (i == args.size() && param.fallback) args.push_back(*param.fallback);
    if (i >= args.size() || !param.accepts(args[i])) {
      throw std::invalid_argument(op.name + ": '" + std::string(param.name) + "' is missing or of the wrong type");
    }
  }
  return {&op, std::move(args)};
}

Call storage_call(DType dtype, int64_t cells) { return {&storage_op(), {dtype, cells, None{}, true}}; }

Call input_call(Ref storage, const Layout& layout) {
  return {&input_op(), {storage, layout.sizes, layout.strides, layout.storage_offset, None{}, false, false}};
}

Layout input_layout(const Call& input) {
  return {std::get<Ints>(input.args[InputArg::kSizes]), std::get<Ints>(input.args[InputArg::kStrides]),
          std::get<int64_t>(input.args[InputArg::kOffset])};
}

Ref append(Program& program, Call call) {
  program.calls.push_back(std::move(call));
  return {static_cast<int32_t>(program.calls.size() - 1), 0};
}

Ref append_input(Program& program, Ref storage, const Layout& layout, DType dtype, bool conj, bool neg) {
  Call input = input_call(storage, layout);
  if (program.calls[storage.call].args[StorageArg::kDType] != Arg(dtype)) input.args[InputArg::kDType] = dtype;
  input.args[InputArg::kConj] = conj;
  input.args[InputArg::kNeg] = neg;
  return append(program, std::move(input));
}

int count_op_calls(const Program& program) {
  return static_cast<int>(
      std::count_if(program.calls.begin(), program.calls.end(), [](const Call& c) { return !c.op->is_declaration(); }));
}

bool is_well_formed(const Program& program, size_t first) {
  bool good = true;
  for (size_t i = first; i < program.calls.size() && good; ++i) {
    const Call& call = program.calls[i];
    if (call.op == nullptr || call.args.size() != call.op->params.size()) return false;
    for (const Adopted& result : call.results)
      good = good && !call.op->has_rule() && result.sizes.size() == result.strides.size() && result.dim() <= kMaxRank;
    for (size_t p = 0; p < call.args.size(); ++p) {
      const Param& param = call.op->params[p];
      const auto* list = std::get_if<Refs>(&call.args[p]);
      good = good && param.accepts(call.args[p]) &&
             (list == nullptr || param.role == Role::OptionalTensors || !list->contains(kNoTensor));
      for_each_ref(call.args[p],
                   [&](Ref ref) { good = good && points_back(program, ref, i, param.role == Role::Storage); });
    }
  }
  for (const Ref ref : program.returned) good = good && points_back(program, ref, program.calls.size(), false);
  return good;
}

}  // namespace stridefuzz

#include "harness/generate/inline_operands.h"

#include <map>

#include "harness/program/printer.h"
#include "reference/model/access.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {
namespace {

Scalars values_of(const Tensor& tensor, DType dtype, int64_t cells) {
  const Tensor whole{{}, tensor.storage, dtype};
  Scalars values;
  for (int64_t cell = 0; cell < cells; ++cell) {
    const Number value =
        (cell + 1) * itemsize(dtype) <= tensor.storage->nbytes ? load(whole, cell) : Number::undefined();
    values.push_back(as_scalar(value.defined ? value : Number{1}, dtype));
  }
  return values;
}

}  // namespace

std::optional<Program> inline_operands(const Program& program, Budget budget, bool keep_values) {
  Interpreter reference(budget, keep_values ? Tracking::Values : Tracking::LayoutsOnly);
  reference.run(program, program.calls.size() - 1);
  std::optional<Program> alone = inline_call(program.calls.back(), reference, keep_values);
  if (alone) alone->threads = program.threads;
  return alone;
}

std::optional<Program> inline_call(Call last, const Interpreter& reference, bool keep_values) {
  constexpr int64_t kMostValues = 4096;

  // A storage that was shrunk is declared large enough for its tensors, and then shrunk again.
  std::map<int, int64_t> bytes_to_declare;
  bool complete = true;
  for_each_operand(last, [&](Ref ref) {
    const Tensor* tensor = reference.find(ref);
    complete = complete && tensor != nullptr && !has_overflowed(*tensor);
    if (!complete) return;
    int64_t& bytes = bytes_to_declare[tensor->storage->index];
    bytes = std::max({bytes, tensor->storage->nbytes, exact_mul(cells_needed(*tensor), itemsize(tensor->dtype))});
  });
  if (!complete) return std::nullopt;

  Program result;
  std::map<int, Ref> storages;
  std::map<int, Ref> inputs;
  for_each_operand(last, [&](Ref& ref) {
    const Tensor& tensor = *reference.find(ref);
    const int index = tensor.storage->index;
    if (!storages.contains(index)) {
      const DType dtype = bytes_to_declare[index] % itemsize(tensor.dtype) == 0 ? tensor.dtype : DType::UInt8;
      const int64_t cells = bytes_to_declare[index] / itemsize(dtype);
      Call storage = storage_call(dtype, cells);
      storage.args[StorageArg::kResizable] = tensor.storage->resizable;
      if (keep_values && cells <= kMostValues) storage.args[StorageArg::kValues] = values_of(tensor, dtype, cells);
      storages[index] = append(result, std::move(storage));
    }
    if (!inputs.contains(tensor.identity))
      inputs[tensor.identity] = append_input(result, storages[index], tensor, tensor.dtype, tensor.conj, tensor.neg);
    ref = inputs[tensor.identity];
  });
  for (const auto& [index, ref] : storages) {
    const int64_t nbytes = reference.memory().storage(index).nbytes;
    if (nbytes != bytes_to_declare[index]) append(result, make_call(op_named("resize_storage"), {ref, nbytes}));
  }
  append(result, std::move(last));
  return result;
}

}  // namespace stridefuzz

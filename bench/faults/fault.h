// A planted fault: an op's real CPU kernel, which misbehaves under one narrow condition.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <span>

namespace stridefuzz {

// A call as it reaches the kernel.
struct Intercepted {
  std::vector<c10::IValue> args;
  std::function<c10::IValue()> real;  // runs the real kernel

  const at::Tensor& tensor(size_t position = 0) const { return args[position].toTensor(); }
  int64_t number(size_t position) const { return args[position].isNone() ? 0 : args[position].toInt(); }
  std::vector<int64_t> list(size_t position) const { return args[position].toIntVector(); }
};

using Condition = bool (*)(const Intercepted&);
using Misdeed = c10::IValue (*)(const Intercepted&);

struct Fault {
  std::string_view name;
  std::string_view op;
  Condition when;
  Misdeed misdeed;
};

std::span<const Fault> planted_faults();

c10::IValue segfaults(const Intercepted& call);
c10::IValue aborts(const Intercepted& call);
c10::IValue exits(const Intercepted& call);
c10::IValue spins(const Intercepted& call);
c10::IValue sleeps(const Intercepted& call);
c10::IValue hoards_memory(const Intercepted& call);
c10::IValue refuses(const Intercepted& call);
c10::IValue swallows_refusal(const Intercepted& call);
c10::IValue raises_other_class(const Intercepted& call);
c10::IValue copies(const Intercepted& call);
c10::IValue returns_its_input(const Intercepted& call);
c10::IValue shifts_offset(const Intercepted& call);
c10::IValue resets_unit_strides(const Intercepted& call);
c10::IValue makes_contiguous(const Intercepted& call);
c10::IValue shortens_last_dim(const Intercepted& call);
c10::IValue drops_last_result(const Intercepted& call);
c10::IValue drops_conjugate_bit(const Intercepted& call);
c10::IValue inverts_answer(const Intercepted& call);
c10::IValue spoils_last_element(const Intercepted& call);
c10::IValue spoils_its_input(const Intercepted& call);
c10::IValue writes_neighbouring_cell(const Intercepted& call);
c10::IValue writes_past_storage(const Intercepted& call);
c10::IValue shrinks_storage(const Intercepted& call);

}  // namespace stridefuzz

// The operands of one call, and after it the results too. It owns its bytes, so that calls can be laid side by side.
#pragma once

#include "harness/trace/snapshot.h"
#include "harness/trace/variation.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {

struct CallState {
  struct Bytes {
    int64_t nbytes = 0;
    std::vector<uint8_t> data;  // empty on a target without memory
    bool resizable = true;
  };

  struct View : Layout {
    DType dtype = DType::Float32;
    bool conj = false;
    bool neg = false;
    size_t storage = 0;
    const Param* param = nullptr;  // null for a result, and for an incoming gradient

    bool is_written() const { return param != nullptr && param->written; }
    bool is_out() const { return param != nullptr && param->is_out(); }
    // How a target shows None, or an undefined tensor, among the results.
    bool is_absent() const { return dtype == DType::UInt8 && sizes == Ints{0}; }
  };

  std::vector<Bytes> storages;
  std::vector<View> operands;  // in the order of for_each_operand, then any incoming gradients
  std::vector<View> results;
  std::optional<Raised> refusal;
  bool are_gradients = false;  // the results are those of the backward pass, one for each operand
  bool has_stray_write = false;
  std::string_view excuse;  // why the call could not be observed

  bool is_inside(const View& view) const;
  // The bytes of each element, in row-major order.
  std::vector<uint8_t> packed(const View& view) const;
  // With NaN and the infinities, which the reference's own numbers leave out.
  Values values(const View& view) const;
  void unpack(const View& view, std::span<const uint8_t> elements);
  // In a storage of its own, whose other cells hold zeros.
  void add_operand(View view, std::span<const uint8_t> elements);
};

// Before the reference runs the call. Nothing if an operand is missing.
std::optional<CallState> operands_of(const Call& call, const Interpreter& reference);

// Whether the reference lacks the value of any cell in the storage of an operand.
bool has_undefined_operand(const Call& call, const Interpreter& reference);

// The plain twin: each operand is a fresh contiguous copy.
CallState plain_twin(const CallState& before);

// For experiments on a plain twin: with other bytes behind every operand that is read, and in every `out`.
CallState padded(CallState twin);
CallState with_other_outs(CallState twin);

// Of any operand.
int64_t most_elements(const CallState& before);

// Whether any operand that is read is complex, or a float of 16 bits or more.
bool reads_floats(const CallState& before);

// The same layouts, each in a storage of its own. If the call reads no such floats, its integers and float8s are varied
// as float64, since it may compute in floats all the same.
CallState varied(const CallState& before, const Variation& variation);

// The same layouts and storages. Integers stay, since they may be indices or lengths.
CallState with_plain_values(CallState before);

}  // namespace stridefuzz

// Compares tensors and storages of the reference with a target's, and keeps the worst difference that its contract
// knows.
#pragma once

#include "harness/compare/contract.h"
#include "harness/compare/judge.h"
#include "harness/targets/observer.h"

namespace stridefuzz {

class Comparison {
 public:
  Comparison(Interpreter& reference, Observer& target, Contract contract)
      : reference_(reference), target_(target), contract_(contract) {}

  // Forgets what was paired up beyond the reference's present state.
  void rewind();

  void begin_call() {
    worst_.reset();
    touched_.clear();
  }

  // Sizes, dtype, bounds, aliasing and strides. With `loose`, any layout of the same cells is right.
  // Says whether the layout is exactly the expected one.
  bool tensor(Ref ref, std::string_view what, bool loose = false);

  // For a target that shows only its end state, in which `seen` finds the counterpart: first each declared storage
  // with its contents, then tensors by their layouts, aliasing and values.
  void declared_storage(const Tensor& expected, Ref seen);
  void shown(const Tensor& expected, Ref seen, std::string_view what);

  // Only whether a tensor that should not exist lies inside its storage, with nothing written beside it.
  void bounds(Ref ref, std::string_view what);

  // Size, guards and contents of the storages of the tensors compared since begin_call.
  void touched_storages();

  // After a refusal eager may have resized what it was to write. If that is safe, the reference follows it;
  // if not, it is reported, and the answer is false.
  bool adopt_resize(Ref ref, std::string_view what);

  // Pairs up what a declaration made, without comparing.
  void pair(Ref ref);

  void report(Kind kind, std::string detail);
  const std::optional<std::pair<Kind, std::string>>& worst() const { return worst_; }

 private:
  bool pair_storage(const Tensor& expected);
  bool pair_identity(const Tensor& expected);
  bool observed_fits();
  void check_bounds(std::string_view what);
  void check_guards(int storage);
  void layout_differs(const Tensor& expected, std::string_view what);
  void check_dtype(const Tensor& expected, std::string_view what);
  void check_values(const Tensor& expected, std::string_view what);
  void aliasing_differs(const Tensor& expected, std::string_view what);
  void contents(const Storage& expected, DType dtype);

  Interpreter& reference_;
  Observer& target_;
  Contract contract_;
  Observed observed_;
  std::vector<int> storage_pairs_;  // the target's storage for each of the reference's, or kUnpaired
  std::vector<uintptr_t> identity_pairs_;
  std::vector<const Storage*> declared_;
  SmallVector<const Tensor*, 8> touched_;  // one tensor for each storage
  std::optional<std::pair<Kind, std::string>> worst_;
};

}  // namespace stridefuzz

// Supplies a sweep's call with new inputs, from every choice that its block allows.
#pragma once

#include "harness/generate/scope.h"
#include "harness/generate/supply.h"

namespace stridefuzz {

class ScopeSupply final : public Supply {
 public:
  ScopeSupply(const Op& op, const Block& block, Choices& choices);

  // Draws the program that the choices now stand for.
  const Program& draw();

  Operand subject(const Wants& wants) override;
  Operand partner(const Ints& sizes, DType dtype, const Operand* beside, bool exact_dtype) override;
  Operand integers(const Ints& sizes, const Ints& values) override;
  Ints sizes(int64_t min_rank, bool of_subject) override;
  int64_t reach() const override { return std::max<int64_t>(level_.max_stride, 2); }
  DType dtype(DType usual) override;
  Scalar value(DType of) override;
  bool varies_options() const override { return block_.theme == Block::DTypes; }

 private:
  Ints subject_sizes();
  Layout subject_layout(const Ints& sizes);
  Layout typical_layout(const Ints& sizes, int64_t kinds);
  Layout partner_layout(const Ints& sizes);
  template <typename... Args>
  Ref put(const Op& op, const Args&... args);
  Operand declare(const Layout& layout, DType dtype, int64_t spare_cells);
  Operand input_over(Ref storage, Storage& held, const Layout& layout, DType dtype);

  const Op& op_;
  Block block_;
  Level level_;
  Choices& choices_;
  Program program_;
  Call drawn_;
  size_t used_ = 0;  // calls of program_; the rest are kept for their capacity
  Memory memory_{Budget{}, Tracking::LayoutsOnly};
  std::optional<int64_t> shrunk_to_;
};

}  // namespace stridefuzz

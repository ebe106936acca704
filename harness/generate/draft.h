// A program under construction, which supplies new calls with its own tensors or with new inputs.
#pragma once

#include <functional>

#include "harness/generate/random.h"
#include "harness/generate/sample.h"
#include "harness/generate/supply.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {

inline constexpr int kMaxGeneratedCalls = 16;

// Of a call without a rule. None if it is invalid.
using ResultsOf = std::function<std::vector<Adopted>(const Sample&)>;

class Draft final : public Supply {
 public:
  Draft(Random& random, int most_calls) : random_(random), most_calls_(most_calls) {}

  void clear(int most_calls);

  // New inputs are then mostly contiguous float32 tensors.
  void prefer_plain_inputs(bool plain) { plain_ = plain; }
  // For a target whose only layout beside the contiguous one is channels-last, which only an image can show.
  void prefer_images() { prefers_images_ = true; }
  // If they are preferred, mostly one of the program or else a new one: four dims, each longer than 1.
  std::optional<Operand> image();
  // Until it is cleared, further operands are mostly tensors that the program has already.
  void prefer_own_tensors() { reuse_percent_ = 75; }
  // It is the next call's further operand, if its sizes suit.
  void offer_as_partner(std::optional<Ref> ref) { offered_ = ref; }

  // Appends a call, unless the reference skips it. Gives its position.
  std::optional<int32_t> add(Call call);
  // Takes back the last call, which must have changed nothing.
  void undo();
  // Keeps the first `count` calls.
  void truncate(size_t count);

  // Draws a call and adds it. `subject` is used if it is given.
  std::optional<int32_t> add_drawn(const Op& op, std::optional<Ref> subject = std::nullopt);

  // The same for an op without a rule. `subject` takes the place of its first operand. Other operands that it
  // reads may be tensors of the program too; integers keep their values, since they may be indices.
  std::optional<int32_t> add_sample(Sample sample, Ref subject, const ResultsOf& results_of);

  // Declares an input with these sizes, in a new storage or one that is there.
  Operand new_input(const Ints& sizes, DType dtype, const Wants& wants = {});
  // Declares an input in the storage of another.
  Operand input_beside(Ref input, const Layout& layout);

  // A random tensor of the program for which `suits` holds, mostly a recent one.
  template <typename Predicate>
  std::optional<Operand> existing(Predicate suits) {
    const auto count = std::ssize(tensors_);
    int64_t at = random_.percent(55) ? count - 1 : random_.pick(count);
    for (int64_t tried = 0; tried < count; ++tried, at = (at == 0 ? count : at) - 1) {
      const Tensor& tensor = *reference_.find(tensors_[at]);
      if (!has_overflowed(tensor) && suits(tensor)) return Operand{tensors_[at], tensor};
    }
    return std::nullopt;
  }

  std::optional<Ref> last_tensor() const { return tensors_.empty() ? std::nullopt : std::optional(tensors_.back()); }
  Program& program() { return program_; }
  const Interpreter& reference() const { return reference_; }
  bool is_full() const { return op_calls_ >= most_calls_; }

  Operand subject(const Wants& wants) override;
  Operand partner(const Ints& sizes, DType dtype, const Operand* beside, bool exact_dtype) override;
  Operand integers(const Ints& sizes, const Ints& values) override;
  Ints sizes(int64_t min_rank, bool of_subject) override;
  int64_t reach() const override { return 6; }
  DType dtype(DType usual) override;
  Scalar value(DType of) override;
  bool varies_options() const override { return true; }

 private:
  std::optional<Operand> reused(const Ints& sizes, DType dtype);
  Operand declare(Call call);
  Ref new_storage(DType dtype, int64_t cells);
  Operand input_over(Ref storage, const Layout& layout, DType dtype);
  std::optional<Operand> input_sharing(const Operand& other, Layout layout, DType dtype);

  Random& random_;
  int most_calls_;
  Program program_;
  // With no limit on bytes, declaring an input never fails.
  Interpreter reference_{{kInt64Max, Budget::small().elements, Budget::small().results}, Tracking::LayoutsOnly};
  std::vector<Ref> tensors_;
  std::vector<Ref> storages_;
  std::optional<Ref> forced_subject_;
  std::optional<Ref> offered_;
  int64_t reuse_percent_ = 35;
  int op_calls_ = 0;
  bool plain_ = false;
  bool prefers_images_ = false;
};

}  // namespace stridefuzz

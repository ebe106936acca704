#include "harness/minimize/passes.h"

#include <set>
#include <utility>

#include "harness/generate/editing.h"
#include "harness/generate/reshaping.h"
#include "reference/model/dense_strides.h"

namespace stridefuzz {
namespace {

bool is_input(const Call& call) { return call.op == &input_op(); }

Ints& input_list(Call& call, size_t position) { return std::get<Ints>(call.args[position]); }

// An edit of inputs may need other storages: tight ones are simplest, but the spare cells may matter.
bool offer_refitted(Program variant, const Offer& offer) {
  Program tight = variant;
  fit_storages(tight, false);
  fit_storages(variant, true);
  return offer(tight) || (variant != tight && offer(std::move(variant)));
}

template <typename Edit>
bool offer_for_each_call(const Program& program, const Offer& offer, Edit edit) {
  for (size_t i = 0; i < program.calls.size(); ++i) {
    Call edited = program.calls[i];
    edit(edited);
    if (edited == program.calls[i]) continue;
    Program variant = program;
    variant.calls[i] = std::move(edited);
    if (offer_refitted(std::move(variant), offer)) return true;
  }
  return false;
}

bool drop_list_operands(const Program& program, const Offer& offer) {
  for (size_t item = 0; item < 8; ++item) {
    const auto drop = [&](Call& call) {
      auto* list = std::get_if<Refs>(call.args.data());
      if (list != nullptr && item < list->size()) list->erase_at(item);
    };
    if (offer_for_each_call(program, offer, drop)) return true;
  }
  return false;
}

bool use_defaults(const Program& program, const Offer& offer) {
  for (size_t p = 0; p < kMaxParams; ++p) {
    const auto reset = [&](Call& call) {
      if (p >= call.args.size()) return;
      if (type_of(call.args[p]) == ArgType::Scalar) call.args[p] = Scalar::of_int(1);
      call.args[p] = call.op->params[p].fallback.value_or(call.args[p]);
    };
    if (offer_for_each_call(program, offer, reset)) return true;
  }
  return false;
}

void retype(Call& call, DType dtype) {
  for (Arg& arg : call.args) {
    if (type_of(arg) == ArgType::DType) arg = dtype;
  }
  if (is_input(call) && !is_complex(dtype)) call.args[InputArg::kConj] = false;
}

// All at once, since operands often have to agree; then all but one call's; then one by one.
bool use_plain_dtypes(const Program& program, const Offer& offer) {
  for (const DType dtype : {DType::Float32, DType::Int64, DType::Complex64}) {
    for (size_t back = 0; back <= std::min<size_t>(program.calls.size(), 15); ++back) {
      const size_t spared = program.calls.size() - back;
      Program variant = program;
      for (size_t i = 0; i < variant.calls.size(); ++i) {
        if (i != spared) retype(variant.calls[i], dtype);
      }
      if (offer_refitted(std::move(variant), offer)) return true;
    }
    if (offer_for_each_call(program, offer, [&](Call& call) { retype(call, dtype); })) return true;
  }
  return false;
}

bool separate_storages(const Program& program, const Offer& offer) {
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    if (!is_input(program.calls[i])) continue;
    Call storage = program.calls[std::get<Ref>(program.calls[i].args[0]).call];
    if (storage.op != &storage_op()) continue;
    Program variant = program;
    Arg& own_dtype = variant.calls[i].args[InputArg::kDType];
    if (type_of(own_dtype) == ArgType::DType)
      storage = storage_call(std::get<DType>(std::exchange(own_dtype, None{})), 0);
    insert_calls(variant, i, {storage});
    variant.calls[i + 1].args[0] = Ref{i, 0};
    if (offer_refitted(std::move(variant), offer)) return true;
  }
  return false;
}

void make_contiguous(Call& call) {
  if (is_input(call)) call.args[InputArg::kStrides] = contiguous_layout(input_list(call, InputArg::kSizes)).strides;
}

// Keeps the order of the strides, and closes the gaps.
void make_dense(Call& call) {
  if (is_input(call)) call.args[InputArg::kStrides] = preserved_layout(input_layout(call)).strides;
}

bool use_plain_layouts(const Program& program, const Offer& offer) {
  return offer_refitted(program, offer) || offer_for_each_call(program, offer, make_contiguous) ||
         offer_for_each_call(program, offer, make_dense);
}

// After a change of sizes, an input that was contiguous should stay so.
bool offer_resized(const Program& program, const Program& variant, const Offer& offer) {
  Program packed = variant;
  for (size_t i = 0; i < packed.calls.size(); ++i) {
    if (!is_input(program.calls[i])) continue;
    const Layout before = input_layout(program.calls[i]);
    if (before.strides == contiguous_layout(before.sizes).strides) make_contiguous(packed.calls[i]);
  }
  return offer_refitted(packed, offer) || (packed != variant && offer_refitted(variant, offer));
}

bool has_entry_for_each_dim(Role role) {
  return role == Role::Sizes || role == Role::Strides || role == Role::FreeStrides || role == Role::Expansion ||
         role == Role::Repeats;
}

void drop_dim_from(Arg& arg, Role role, int64_t from_end, int64_t rank) {
  const int64_t dropped = rank - from_end;
  const auto renumber = [&](int64_t& dim) {
    dim += dim >= 0 ? -static_cast<int>(dim > dropped) : static_cast<int>(dim < -from_end);
  };
  auto* list = std::get_if<Ints>(&arg);
  if (role >= Role::Dim && role <= Role::NewDim) {
    renumber(std::get<int64_t>(arg));
  } else if (has_entry_for_each_dim(role) && length_of(*list) >= from_end) {
    list->erase_at(list->size() - from_end);
  } else if (role == Role::Permutation || role == Role::Dims || role == Role::MatchingDims) {
    const auto* named =
        std::find_if(list->begin(), list->end(), [&](int64_t dim) { return dim == dropped || dim == -from_end; });
    if (named != list->end()) list->erase_at(named - list->begin());
    std::for_each(list->begin(), list->end(), renumber);
  }
}

// The same dim, counted from the end as broadcasting does, out of every tensor and list; then out of one call's.
bool drop_dims(const Program& program, const Offer& offer) {
  int64_t rank = 0;
  for (const Call& call : program.calls) {
    if (const auto sizes = call.op->find(Role::Sizes))
      rank = std::max(rank, length_of(std::get<Ints>(call.args[*sizes])));
  }
  for (int64_t from_end = rank; from_end > 0; --from_end) {
    for (size_t only = program.calls.size() + 1; only-- > 0;) {
      Program variant = program;
      for (size_t i = 0; i < variant.calls.size(); ++i) {
        Call& call = variant.calls[i];
        if (only != program.calls.size() && i != only) continue;
        for (size_t p = 0; p < call.args.size(); ++p)
          drop_dim_from(call.args[p], call.op->params[p].role, from_end, rank);
      }
      if (variant != program && offer_resized(program, variant, offer)) return true;
    }
  }
  return false;
}

// A vector is plainer than a 0-d tensor, though larger.
bool give_dims(const Program& program, const Offer& offer) {
  const auto give = [](Call& call) {
    if (is_input(call) && input_list(call, InputArg::kSizes).empty()) {
      call.args[InputArg::kSizes] = Ints{2};
      make_contiguous(call);
    }
  };
  Program variant = program;
  std::for_each(variant.calls.begin(), variant.calls.end(), give);
  return offer_refitted(std::move(variant), offer) || offer_for_each_call(program, offer, give);
}

std::vector<int64_t*> integers_in(Program& program) {
  std::vector<int64_t*> integers;
  for (Call& call : program.calls) {
    for (Arg& arg : call.args) {
      if (auto* number = std::get_if<int64_t>(&arg)) integers.push_back(number);
      if (auto* list = std::get_if<Ints>(&arg)) {
        for (int64_t& number : *list) integers.push_back(&number);
      }
    }
  }
  return integers;
}

// A huge number stays near its power of two, where its meaning is plain, or becomes small.
std::set<int64_t> simpler_than(int64_t value) {
  std::set<int64_t> simpler{0, 1, 2, 3, -1, kInt64Max};
  if (value > -65536 && value < 65536) {
    simpler.insert({value / 2, value - (value > 0 ? 1 : -1), -value});
  } else {
    simpler.insert({int64_t{1} << 31, int64_t{1} << 61, int64_t{1} << 62, kInt64Min, value / 65536});
  }
  simpler.erase(value);
  return simpler;
}

// Equal numbers are often equal for a reason, so they change together.
bool shrink_equal_numbers(const Program& program, const Offer& offer) {
  Program variant = program;
  std::set<int64_t> values;
  for (const int64_t* number : integers_in(variant)) values.insert(*number);
  for (const int64_t value : values) {
    for (const int64_t simpler : simpler_than(value)) {
      if (simpler < 1 || (value > 1 && simpler > value) || value < 1) continue;
      variant = program;
      for (int64_t* number : integers_in(variant)) *number = *number == value ? simpler : *number;
      for (Call& call : variant.calls) {
        for (Adopted& result : call.results) {
          Ints sizes = result.sizes;
          std::ranges::replace(sizes, value, simpler);
          static_cast<Layout&>(result) = {sizes, strides_like(result, sizes), result.storage_offset};
        }
      }
      if (offer_resized(program, variant, offer)) return true;
    }
  }
  return false;
}

bool shrink_each_number(const Program& program, const Offer& offer) {
  Program variant = program;
  for (int64_t* number : integers_in(variant)) {
    const int64_t value = *number;
    for (const int64_t simpler : simpler_than(value)) {
      *number = simpler;
      if (offer(variant) || offer_resized(program, variant, offer)) return true;
    }
    *number = value;
  }
  return false;
}

bool shorten_lists(const Program& program, const Offer& offer) {
  for (size_t width = 1; width <= 2; ++width) {
    for (size_t item = 0; item < 8; ++item) {
      const auto shorten = [&](Call& call) {
        for (Arg& arg : call.args) {
          auto* list = call.op->is_declaration() ? nullptr : std::get_if<Ints>(&arg);
          if (list == nullptr || item + width > list->size()) continue;
          for (size_t k = 0; k < width; ++k) list->erase_at(item);
        }
      };
      if (offer_for_each_call(program, offer, shorten)) return true;
    }
  }
  return false;
}

}  // namespace

bool drop_calls(const Program& program, const Offer& offer) {
  const size_t last = program.calls.size() - 1;
  for (size_t run = last; run > 0; run /= 2) {
    for (size_t first = 0; first < last; first += run) {
      Program variant = program;
      std::vector<bool> removed(program.calls.size());
      for (size_t i = first; i < std::min(first + run, last); ++i) {
        const Call& call = variant.calls[i];
        removed[i] = !call.op->is_declaration();
        std::optional<Ref> self;
        if (const std::optional<size_t> param = call.op->find(Role::Self)) self = std::get<Ref>(call.args[*param]);
        if (!call.op->has_rule()) for_each_operand(call, [&](Ref ref) { self = self.value_or(ref); });
        const auto position = static_cast<int32_t>(i);
        if (self) replace_uses(variant, {position, 0}, *self, position);
      }
      remove_calls(variant, removed);
      if (offer(std::move(variant))) return true;
    }
  }
  return false;
}

void offer_fitting_outs(const Program& program, Budget budget, const Offer& offer) {
  Interpreter reference(budget, Tracking::LayoutsOnly);
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    const std::optional<size_t> out = program.calls[i].op->find(Role::Out);
    if (!reference.step(program.calls[i]).resized || !out) continue;
    const Tensor& result = *reference.find({i, 0});
    Program variant = program;
    insert_calls(variant, i,
                 {storage_call(result.dtype, result.numel()), input_call({i, 0}, contiguous_layout(result.sizes))});
    variant.calls[i + 2].args[*out] = Ref{i + 1, 0};
    offer(std::move(variant));
  }
}

std::span<const Pass> argument_passes() {
  static constexpr Pass kPasses[] = {drop_list_operands,   drop_dims,         give_dims,         use_plain_layouts,
                                     use_defaults,         use_plain_dtypes,  separate_storages, shorten_lists,
                                     shrink_equal_numbers, shrink_each_number};
  return kPasses;
}

}  // namespace stridefuzz

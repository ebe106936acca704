#include "harness/trace/exceptions.h"

#include <set>
#include <sstream>

#include "harness/os/embedded.h"
#include "harness/program/op_table.h"
#include "harness/program/spelling.h"
#include "harness/trace/operands.h"

namespace stridefuzz {
namespace {

struct Exception {
  std::string what;
  std::vector<std::string> subjects;
  std::string reason;
  std::vector<std::string> patterns;

  bool is_about(std::string_view subject) const { return std::ranges::find(subjects, subject) != subjects.end(); }
  bool is_about(const TensorState& operand) const { return operand.param != nullptr && is_about(operand.param->name); }
};

std::vector<Exception> read_exceptions() {
  std::vector<Exception> all;
  std::istringstream lines{std::string(embedded_file("harness/trace/exceptions.txt"))};
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    if (!line.starts_with(' ')) {
      Exception& exception = all.emplace_back(Exception{.reason = line.substr(line.find(':') + 2)});
      std::istringstream words(line.substr(0, line.find(':')));
      words >> exception.what;
      for (std::string word; words >> word;) exception.subjects.push_back(word);
      continue;
    }
    std::istringstream words(line);
    for (std::string word; words >> word;) all.back().patterns.push_back(word);
  }
  return all;
}

const std::vector<const Exception*>& exceptions_of(const Op& op) {
  static const std::vector<Exception> all = read_exceptions();
  static std::vector<std::optional<std::vector<const Exception*>>> by_op(kMaxOps);
  std::optional<std::vector<const Exception*>>& own = by_op[op.index];
  if (own) return *own;
  own.emplace();
  for (const Exception& exception : all) {
    if (std::ranges::any_of(exception.patterns, [&](const std::string& pattern) { return is_named(op, pattern); }))
      own->push_back(&exception);
  }
  return *own;
}

template <typename Applies>
std::string_view reason_for(const Op& op, std::string_view what, Applies applies) {
  for (const Exception* exception : exceptions_of(op)) {
    if (exception->what == what && applies(*exception)) return exception->reason;
  }
  return {};
}

std::string_view reason_for(const Op& op, std::string_view what) {
  return reason_for(op, what, [](const Exception&) { return true; });
}

bool is_about_layout(const Op& op) {
  const Schema& schema = schema_of(op);
  const auto takes = [&](std::string_view name) {
    return std::ranges::find(op.params, name, &Param::name) != op.params.end();
  };
  // A convolution has a stride too, but no size beside it.
  return schema.is_view || schema.has_tag("view_copy") || schema.has_tag("inplace_view") || takes("storage_offset") ||
         (takes("size") && takes("stride"));
}

bool has_ties(const TensorState& operand) {
  const bool is_index = operand.param->name != "self";
  std::set<std::pair<Real, Real>> seen;
  if (is_index && operand.dtype == DType::Bool) return false;  // a mask names no place twice
  return std::ranges::any_of(values_of(operand).elements, [&](Element value) {
    return (is_index && value.real() < 0) || !seen.emplace(value.real(), value.imag()).second;
  });
}

bool fits_batch_of(const Layout& matrices, const Layout& operand) {
  const int64_t missing = matrices.dim() - 2 - operand.dim();
  for (int64_t d = 0; d < operand.dim() && missing >= 0; ++d) {
    if (operand.sizes[d] != 1 && operand.sizes[d] != matrices.sizes[missing + d]) return false;
  }
  return missing >= 0;
}

bool is_below(const TensorState& indices, int64_t limit) {
  return std::ranges::all_of(values_of(indices).elements, [&](Element value) {
    return value.real() >= 0 && value.real() < static_cast<Real>(limit);
  });
}

// Within the rounding of its dtype. By Gaussian elimination.
bool has_singular_matrix(const TensorState& matrices) {
  if (matrices.dim() < 2 || matrices.is_empty()) return false;
  const auto n = static_cast<size_t>(matrices.sizes[matrices.dim() - 1]);
  Values values = values_of(matrices);
  for (size_t first = 0; first + (n * n) <= values.elements.size(); first += n * n) {
    const std::span<Element> matrix = std::span(values.elements).subspan(first, n * n);
    const auto row = [&](size_t i) { return matrix.subspan(i * n, n); };
    const Real least = tolerance_of(values.dtype).rtol * largest_finite({values.dtype, {matrix.begin(), matrix.end()}});
    for (size_t k = 0; k < n; ++k) {
      for (size_t i = k + 1; i < n; ++i) {
        if (magnitude_of(row(i)[k]) > magnitude_of(row(k)[k])) std::ranges::swap_ranges(row(i), row(k));
      }
      if (magnitude_of(row(k)[k]) <= least) return true;
      for (size_t i = k + 1; i < n; ++i) {
        const Element factor = row(i)[k] / row(k)[k];
        for (size_t j = k; j < n; ++j) row(i)[j] -= factor * row(k)[j];
      }
    }
  }
  return false;
}

std::vector<Ints> sizes_in_list(const TensorState& member, const Snapshot& before) {
  std::vector<Ints> sizes;
  for (const TensorState& other : before.tensors) {
    if (other.param == member.param) sizes.push_back(other.sizes);
  }
  return sizes;
}

// Whether the operand, which the exception names, breaks its precondition.
bool breaks(const Exception& exception, const Call& call, const Snapshot& before, const TensorState& operand) {
  const TensorState& first = before.tensors.front();
  if (exception.what == "channels")
    return !operand.param->is_out() && (first.dim() < 2 || operand.sizes != Ints{first.sizes[1]});
  if (exception.what == "lines") return std::ranges::count_if(operand.sizes, [](int64_t size) { return size > 1; }) > 1;
  if (exception.what == "dims") return operand.dim() != std::stoll(exception.subjects.back());
  if (exception.what == "indices") return category(operand.dtype) != Category::Integer;
  if (exception.what == "batched") return !fits_batch_of(first, operand);
  const bool is_for_a_gradient = before.tensors.back().param == nullptr;
  if (exception.what == "disjoint") return is_for_a_gradient && may_overlap_itself(operand);
  if (exception.what == "regular") return is_for_a_gradient && has_singular_matrix(operand);
  if (exception.what == "updated") return asks_for(call, "training") && may_overlap_itself(operand);
  if (exception.what == "extends")
    return first.dim() != operand.dim() + 1 ||
           !std::equal(operand.sizes.begin(), operand.sizes.end(), first.sizes.begin());
  const auto differs = [&](auto&& key) {
    return std::ranges::any_of(before.tensors, [&](const TensorState& other) {
      return exception.is_about(other) && key(other) != key(operand);
    });
  };
  if (exception.what == "alike") return differs([](const TensorState& each) { return each.sizes; });
  if (exception.what == "typed") return differs([](const TensorState& each) { return each.dtype; });
  if (exception.what == "ranked") return differs([](const TensorState& each) { return each.dim(); });
  if (exception.what == "paired") return differs([&](const TensorState& each) { return sizes_in_list(each, before); });
  if (exception.what == "classes")
    return first.dim() == 0 || category(operand.dtype) != Category::Integer ||
           !is_below(operand, first.sizes[first.dim() - 1]);
  const Arg* arg = argument_named(call, exception.subjects.back());
  // A softmax of half precision may give float32, and then so is its gradient.
  if (const auto* dtype = std::get_if<DType>(arg); dtype != nullptr && exception.what == "named")
    return *dtype != operand.dtype && (*dtype != DType::Float16 || operand.dtype != DType::Float32);
  const auto* list = std::get_if<Ints>(arg);
  if (list != nullptr && exception.what == "rows") {
    Ints leading = first.sizes;
    for (size_t d = 0; d < list->size() && !leading.empty(); ++d) leading.pop_back();
    return operand.numel() != exact_product(leading);
  }
  if (list != nullptr && exception.what == "ends")
    return list->size() > operand.sizes.size() ||
           !std::equal(list->begin(), list->end(), operand.sizes.end() - list->size());
  const auto* limit = std::get_if<int64_t>(arg);
  if (limit != nullptr && exception.what == "ends")
    return operand.dim() == 0 || operand.sizes[operand.dim() - 1] != *limit;
  return exception.what == "below" && limit != nullptr && !is_below(operand, *limit);
}

}  // namespace

std::string_view why_never_called(const Op& op) {
  if (const std::string_view reason = reason_for(op, "never"); !reason.empty()) return reason;
  if (is_about_layout(op)) return "the op is about layout by definition, so it needs a rule";
  if (!schema_of(op).unknown_type.empty()) return "the op takes or gives a type that a case cannot hold";
  if (std::ranges::none_of(op.params, &Param::is_tensor)) return "the op takes no tensor";
  return op.returns == Returns::Nothing && !op.written_param() ? "the op is called only for its side effect" : "";
}

std::string_view why_only_on_eager(const Op& op) { return reason_for(op, "redundant"); }

std::string_view why_only_sampled(const Op& op) {
  return schema_of(op).has_tag(kOnlyLayouts) ? "only the layouts of its samples are varied, and it has none"
                                             : reason_for(op, "trusts");
}

std::string_view why_invalid(const Call& call, const Snapshot& before) {
  for (const Exception* exception : exceptions_of(*call.op)) {
    const auto* choice =
        exception->what == "choice" ? std::get_if<int64_t>(argument_named(call, exception->subjects[0])) : nullptr;
    if (choice != nullptr && (*choice < 0 || *choice >= std::stoll(exception->subjects[1]))) return exception->reason;
    for (const TensorState& operand : before.tensors) {
      if (exception->is_about(operand) && breaks(*exception, call, before, operand)) return exception->reason;
    }
  }
  return {};
}

bool needs_contiguous_operands(const Op& op) {
  // Of several such tags, PyTorch heeds the most restrictive.
  return schema_of(op).has_tag("needs_contiguous_strides") && !schema_of(op).has_tag("needs_exact_strides");
}

bool breaks_declared_needs(const Op& op, const Snapshot& before) {
  return needs_contiguous_operands(op) && std::ranges::any_of(before.tensors, [](const TensorState& operand) {
           return operand.param != nullptr && !is_contiguous(operand);
         });
}

std::string_view why_it_may_refuse(const Op& op, const Snapshot& before) {
  if (schema_of(op).has_tag(kMayRefuse)) return "the op is declared to refuse some layouts";
  return reason_for(op, "refuses", [&](const Exception& exception) {
    return std::ranges::any_of(before.tensors, [&](const TensorState& operand) {
      return exception.is_about(operand) && !is_contiguous(operand);
    });
  });
}

bool may_leave_unwritten(const Op& op) { return is_atens(op) && !reason_for(op, "undefined").empty(); }

std::string_view why_output_is_free(const Op& op, size_t output) {
  return reason_for(op, "outputs",
                    [&](const Exception& exception) { return exception.is_about(std::to_string(output)); });
}

std::string_view why_values_are_free(const Call& call, std::optional<size_t> output, const Snapshot& before,
                                     int threads) {
  const Op& op = *call.op;
  const auto is_tied = [&](const Exception& exception) {
    return (!output || exception.is_about(std::to_string(*output))) &&
           std::ranges::any_of(before.tensors, [&](const TensorState& operand) {
             return exception.is_about(operand) && has_ties(operand);
           });
  };
  std::string_view reason = output ? why_output_is_free(op, *output) : "";
  if (reason.empty() && !asks_for(call, "stable") && !asks_for(call, "accumulate"))
    reason = reason_for(op, "ties", is_tied);
  return reason.empty() && threads > 1 ? reason_for(op, "races", is_tied) : reason;
}

}  // namespace stridefuzz

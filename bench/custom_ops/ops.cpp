// Custom ops in C++, each with one bug, and a correct twin of each. They are those of ops.py, on float32.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

namespace {

at::Tensor contiguous_like(const at::Tensor& x) { return at::empty_symint(x.sym_sizes(), x.options()); }
at::Tensor like(const at::Tensor& x) { return at::empty_like(x); }

void double_cells(const at::Tensor& x, const at::Tensor& out) {
  const auto* from = x.const_data_ptr<float>();
  auto* to = out.mutable_data_ptr<float>();
  for (int64_t i = 0; i < x.numel(); ++i) to[i] = 2 * from[i];
}

at::Tensor assumes_contiguous(const at::Tensor& x) {
  const at::Tensor result = contiguous_like(x);
  double_cells(x, result);
  return result;
}

at::Tensor right_double(const at::Tensor& x) { return assumes_contiguous(x.contiguous()); }
at::Tensor ignores_offset(const at::Tensor& x) { return right_double(x.as_strided(x.sizes(), x.strides(), 0)); }
at::Tensor right_like_input(const at::Tensor& x) { return like(x).copy_(right_double(x)); }
at::Tensor double_in_place(const at::Tensor& x) { return contiguous_like(x).copy_(x.copy_(right_double(x))); }

at::Tensor fake_row_sums(const at::Tensor& x) {
  TORCH_CHECK(x.dim() == 2, "expected a matrix");
  return at::empty_symint({x.sym_size(0)}, x.options());
}

template <bool FollowsLastStride>
at::Tensor row_sums(const at::Tensor& x) {
  const at::Tensor result = fake_row_sums(x).zero_();
  const auto* from = x.const_data_ptr<float>();
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t k = 0; k < x.size(1); ++k)
      result.mutable_data_ptr<float>()[i] += from[(i * x.stride(0)) + (k * (FollowsLastStride ? x.stride(1) : 1))];
  }
  return result;
}

void fake_out(const at::Tensor& x, const at::Tensor& out) {
  TORCH_CHECK(x.sym_sizes() == out.sym_sizes(), "expected equal sizes");
}

void writes_out_densely(const at::Tensor& x, const at::Tensor& out) {
  fake_out(x, out);
  double_cells(x.contiguous(), out);
}

void right_out(const at::Tensor& x, const at::Tensor& out) {
  fake_out(x, out);
  out.copy_(right_double(x));
}

at::Tensor call(const char* name, const at::Tensor& x) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<at::Tensor(const at::Tensor&)>().call(x);
}

template <bool IsRight>
struct Doubling : torch::autograd::Function<Doubling<IsRight>> {
  static at::Tensor forward(torch::autograd::AutogradContext* /*context*/, const at::Tensor& x) {
    return call("cppops::right_double", x);
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* /*context*/,
                                                 const torch::autograd::variable_list& gradients) {
    return {call(IsRight ? "cppops::right_double" : "cppops::assumes_contiguous", gradients[0])};
  }

  static at::Tensor run(const at::Tensor& x) { return Doubling::apply(x); }
};

// What it reads there has no part in its result.
at::Tensor reads_one_more(const at::Tensor& x) {
  const at::Tensor plain = x.contiguous();
  if (plain.numel() > 0)
    static_cast<void>(static_cast<const volatile float*>(plain.const_data_ptr<float>())[x.numel()]);
  return right_double(plain);
}

at::Tensor by_rows(const at::Tensor& x) { return right_double(x.reshape({-1, x.size(-1)})).view(x.sizes()); }

at::Tensor square_of(const at::Tensor& x) { return x.mul(x); }

at::Tensor only_contiguous(const at::Tensor& x) {
  TORCH_CHECK_NOT_IMPLEMENTED(x.is_contiguous(), "no kernel for this layout");
  return square_of(x);
}

at::Tensor dies_at_an_offset(const at::Tensor& x) {
  if (x.storage_offset() == 3 && x.dim() == 2 && x.stride(1) > 1) std::abort();
  return x.clone();
}

}  // namespace

// Their plain twins share their bugs.
TORCH_LIBRARY(cppedges, library) {
  library.def("square(Tensor x) -> Tensor", torch::dispatch(c10::DispatchKey::CPU, square_of));
  library.def("only_contiguous(Tensor x) -> Tensor", torch::dispatch(c10::DispatchKey::CPU, only_contiguous));
  library.def("dies_at_an_offset(Tensor x) -> Tensor", torch::dispatch(c10::DispatchKey::CPU, dies_at_an_offset));
  library.def("reads_one_more(Tensor x) -> Tensor", torch::dispatch(c10::DispatchKey::CPU, reads_one_more));
  library.def("by_rows_without_meta(Tensor x) -> Tensor", torch::dispatch(c10::DispatchKey::CPU, by_rows));
  library.def("by_rows(Tensor x) -> Tensor", torch::dispatch(c10::DispatchKey::CPU, by_rows));
  library.impl("by_rows", torch::dispatch(c10::DispatchKey::Meta, contiguous_like));
}

TORCH_LIBRARY(cppops, library) {
  const auto define = [&](const char* name, auto kernel, auto fake, const char* schema = "(Tensor x) -> Tensor") {
    library.def((std::string(name) + schema).c_str());
    library.impl(name, torch::dispatch(c10::DispatchKey::CPU, kernel));
    library.impl(name, torch::dispatch(c10::DispatchKey::Meta, fake));
  };
  constexpr const char* kOut = "(Tensor x, *, Tensor(a!) out) -> ()";

  define("assumes_contiguous", assumes_contiguous, contiguous_like);
  define("ignores_offset", ignores_offset, contiguous_like);
  define("wrong_fake_strides", right_double, like);
  define("assumes_dense_last_dim", row_sums<false>, fake_row_sums);
  define("writes_input", double_in_place, contiguous_like);
  define("writes_out_densely", writes_out_densely, fake_out, kOut);
  define("backward_assumes_contiguous", right_double, contiguous_like);
  library.impl("backward_assumes_contiguous", torch::dispatch(c10::DispatchKey::Autograd, Doubling<false>::run));

  define("right_double", right_double, contiguous_like);
  define("right_like_input", right_like_input, like);
  define("right_row_sums", row_sums<true>, fake_row_sums);
  define("right_in_place", double_in_place, contiguous_like, "(Tensor(a!) x) -> Tensor");
  define("right_out", right_out, fake_out, kOut);
  define("right_backward", right_double, contiguous_like);
  library.impl("right_backward", torch::dispatch(c10::DispatchKey::Autograd, Doubling<true>::run));
}

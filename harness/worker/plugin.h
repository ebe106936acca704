// Between the harness and its plug-in for one PyTorch. The two may be built by different compilers, with different C++
// libraries, so only plain data and virtual calls cross, and never an exception. What the plug-in hands out lasts until
// the next call.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stridefuzz::plugin {

template <typename T>
struct List {
  const T* first = nullptr;
  size_t size = 0;

  const T* begin() const { return first; }
  const T* end() const { return first + size; }
  const T& operator[](size_t i) const { return first[i]; }
};

template <typename Container>
auto list_of(const Container& items) {
  return List<typename Container::value_type>{items.data(), items.size()};
}

using Text = List<char>;
// A tensor's position among those that a Stepper keeps.
using Slot = int64_t;

// An argument. Dtypes and memory formats are integers, by libtorch's numbering.
struct Value {
  enum class Type : uint8_t { None, Bool, Int, Float, Complex, Text, Device, Tensor, Storage, Ints, Items, Unknown };

  Type type = Type::None;
  int64_t integer = 0;  // of a tensor or a storage, its slot
  double re = 0;
  double im = 0;
  Text text;
  List<int64_t> ints;
  List<Value> items;
};

struct Tensor {
  List<int64_t> sizes;
  List<int64_t> strides;
  int64_t storage_offset = 0;
  int scalar_type = 0;
  bool conj = false;
  bool neg = false;

  // Only in a description. Addresses serve as names.
  int64_t identity = 0;
  int64_t storage = 0;
  int64_t nbytes = 0;
  List<uint8_t> bytes;
  bool resizable = false;
  bool has_stray_write = false;
};

struct Error {
  enum class Class : uint8_t { Runtime, Index, Value, Type, NotImplemented, Other };

  Class error_class = Class::Runtime;
  Text message;
  bool out_of_memory = false;
};

// What the dispatcher cannot call.
enum class Direct : uint8_t { Numel, IsNonOverlappingAndDense, SuggestMemoryFormat, IsContiguous, ResizeStorage };

// Hears of each call that a kernel makes, just before it starts. Its tensors are kept until `on_call` returns.
class Tracer {
 public:
  virtual void on_call(Text name, Text overload, List<Text> formals, List<Value> values) = 0;
  // An exception leaves that call.
  virtual void on_throw(Text /*name*/) {}

 protected:
  ~Tracer() = default;
};

// As harness/os/guard_pages.h.
class Pages {
 public:
  virtual void* take(size_t size, size_t alignment, uint8_t fill) = 0;
  virtual bool give_back(void* data) = 0;
  virtual bool take_damage() = 0;

 protected:
  ~Pages() = default;
};

// Runs calls, and keeps the tensors that they give. Whatever gives false has raised `error()`.
class Stepper {
 public:
  virtual void destroy() = 0;
  virtual Error error() = 0;

  // For the target `eager`, `functionalize` or `lazy`; only the first takes a device.
  virtual bool open(Text target, Text device) = 0;

  virtual Slot size() = 0;
  virtual void truncate(Slot size) = 0;

  // Gives the op's number, or -1 if there is no such op. Calls then give one value for each of `params`.
  virtual int bind(Text name, Text overload, List<Text> params, bool is_factory, bool has_rule) = 0;
  virtual bool call(int op, List<Value> values, int64_t& answer) = 0;
  // Keeps zeros, in the sizes that the op's own Meta kernel gives.
  virtual bool predict(int op, List<Value> values) = 0;
  virtual bool call_directly(Direct what, Slot self, int64_t argument, int64_t& answer) = 0;
  // For the calls that follow; null for none.
  virtual void set_tracer(Tracer* tracer) = 0;
  virtual void set_conditions(uint64_t seed, uint8_t fill, int threads) = 0;
  // Tensors get their memory from these; with null, from the plug-in again.
  virtual void use_pages(Pages* pages) = 0;

  // Each keeps one tensor.
  virtual bool add_storage(List<uint8_t> bytes, bool resizable, int scalar_type) = 0;
  virtual bool add_view(Slot over, const Tensor& layout, bool is_leaf) = 0;
  virtual bool enter_target(Slot outside) = 0;
  virtual bool leave_target(Slot inside) = 0;
  // In float64 and row-major order, as `upstream` is. With `reversed`, the upstream tensor has its strides reversed.
  virtual bool add_gradient(Slot result, Slot leaf, List<double> upstream, bool reversed) = 0;

  // Keeps the gradient of each operand. The results lie from `first_result` on, one for each incoming gradient.
  virtual bool backward(Slot first_result, List<Slot> incoming, List<Slot> operands) = 0;
  // Unless the two are one tensor.
  virtual bool copy(Slot to, Slot from) = 0;

  // With `watches`, it checks the guard bytes, fetches the bytes from a device, and holds on to the storage so that its
  // address is not used again.
  virtual bool describe(Slot slot, bool watches, Tensor& description) = 0;

 protected:
  ~Stepper() = default;
};

class Libtorch {
 public:
  virtual Text version() = 0;
  // A line for each op: its schema, and a tab before each of its tags.
  virtual Text list_ops() = 0;
  // It sets libtorch up for the whole process: one thread, no warnings and, unless `most_block_bytes` is 0, guarded
  // memory. A `fill` other than 0 is what fresh memory holds.
  virtual Stepper* make_stepper(size_t most_block_bytes, uint8_t fill) = 0;

 protected:
  ~Libtorch() = default;
};

}  // namespace stridefuzz::plugin

extern "C" [[gnu::visibility("default")]] stridefuzz::plugin::Libtorch* stridefuzz_libtorch();

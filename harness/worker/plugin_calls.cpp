#include "harness/worker/plugin_calls.h"

#include <map>

#include "harness/worker/libtorch.h"

namespace stridefuzz {
namespace {

using plugin::list_of;
using ValueType = plugin::Value::Type;

// By DType. libtorch's numbers are part of its saved files, so they never change. Memory formats have the same in both.
constexpr std::array<int, kDTypeCount> kScalarTypes{11, 0,  1,  2,  3,  4,  5,  15, 6,  7,
                                                    9,  10, 27, 28, 29, 24, 23, 26, 25, 8};

int scalar_type_of(DType dtype) { return kScalarTypes[static_cast<size_t>(dtype)]; }

std::optional<DType> dtype_of(int64_t scalar_type) {
  const auto* found = std::ranges::find(kScalarTypes, scalar_type);
  return found == kScalarTypes.end() ? std::nullopt : std::optional(static_cast<DType>(found - kScalarTypes.begin()));
}

std::string_view view_of(plugin::Text text) { return {text.first, text.size}; }

// The categories and the types of numbers are in the same order.
plugin::Value number_value(const Scalar& number) {
  return {static_cast<ValueType>(static_cast<int>(ValueType::Bool) + static_cast<int>(number.category)), number.integer,
          number.re, number.im};
}

void read_layout(const plugin::Tensor& seen, Layout& layout) {
  layout.sizes.clear();
  layout.strides.clear();
  for (size_t d = 0; d < seen.sizes.size; ++d) layout.append_dim(seen.sizes[d], seen.strides[d]);
  layout.storage_offset = seen.storage_offset;
}

// Turns the arguments of each call that a kernel makes into a program.
class Transcriber final : public plugin::Tracer {
 public:
  Transcriber(plugin::Stepper& stepper, const std::function<void(const Program&)>& report)
      : stepper_(stepper), report_(report) {}

  void on_call(plugin::Text name, plugin::Text overload, plugin::List<plugin::Text> formals,
               plugin::List<plugin::Value> values) override {
    const Op* op = find_op(
        op_name_in(std::string(view_of(name)) + (overload.size > 0 ? "." : "") + std::string(view_of(overload))));
    if (op == nullptr || formals.size != values.size) return;
    program_ = {};
    declared_.clear();
    known_ = true;
    Call call{op, std::vector<Arg>(op->params.size())};
    for (size_t i = 0; i < values.size; ++i) {
      const auto param = std::ranges::find(op->params, view_of(formals[i]), &Param::name);
      if (param != op->params.end() && values[i].type != ValueType::None)
        call.args[param - op->params.begin()] = argument(values[i], type_of(param->role));
    }
    append(program_, std::move(call));
    if (known_ && is_well_formed(program_)) report_(program_);
  }

 private:
  DType dtype(int64_t scalar_type) {
    known_ = known_ && dtype_of(scalar_type);
    return dtype_of(scalar_type).value_or(DType::Float32);
  }

  Ref storage(const plugin::Tensor& seen, DType dtype) {
    const auto [entry, is_new] = declared_.try_emplace(seen.storage);
    if (!is_new) return entry->second;
    if (seen.nbytes % itemsize(dtype) != 0) dtype = DType::UInt8;
    Call call = storage_call(dtype, seen.nbytes / itemsize(dtype));
    call.args[StorageArg::kResizable] = seen.resizable;
    return entry->second = append(program_, std::move(call));
  }

  Ref operand(const plugin::Value& value) {
    plugin::Tensor seen;
    known_ = known_ && (value.type == ValueType::Tensor || value.type == ValueType::Storage) &&
             stepper_.describe(value.integer, false, seen);
    if (!known_) return {};
    const DType type = dtype(seen.scalar_type);
    if (value.type == ValueType::Storage) return storage(seen, type);
    const auto [entry, is_new] = declared_.try_emplace(seen.identity);
    if (!is_new) return entry->second;
    Layout layout;
    read_layout(seen, layout);
    const Ref held = storage(seen, type);
    return entry->second = append_input(program_, held, layout, type, seen.conj, seen.neg);
  }

  Arg argument(const plugin::Value& value, ArgType type) {
    Refs refs;
    Ints ints;
    switch (type) {
      case ArgType::Ref: return operand(value);
      case ArgType::Refs:
        for (const plugin::Value& item : value.items) refs.push_back(operand(item));
        return refs;
      case ArgType::Int: return value.integer;
      case ArgType::Ints:
        for (const plugin::Value& item : value.items) ints.push_back(item.integer);
        return ints;
      case ArgType::Scalar:
        known_ = known_ && value.type <= ValueType::Complex;
        return Scalar{static_cast<Category>(static_cast<int>(value.type) - static_cast<int>(ValueType::Bool)),
                      value.integer, value.re, value.im};
      case ArgType::Bool: return value.integer != 0;
      case ArgType::DType: return dtype(value.integer);
      case ArgType::MemoryFormat: return static_cast<MemoryFormat>(value.integer);
      default: return Device{};
    }
  }

  plugin::Stepper& stepper_;
  const std::function<void(const Program&)>& report_;
  Program program_;
  std::map<int64_t, Ref> declared_;  // by address
  bool known_ = true;
};

plugin::Direct direct_call_of(std::string_view name) {
  if (name == "numel") return plugin::Direct::Numel;
  if (name == "is_non_overlapping_and_dense") return plugin::Direct::IsNonOverlappingAndDense;
  if (name == "suggest_memory_format") return plugin::Direct::SuggestMemoryFormat;
  return name == "is_contiguous" ? plugin::Direct::IsContiguous : plugin::Direct::ResizeStorage;
}

}  // namespace

bool is_called_directly(const Op& op) {
  return op.is_declaration() || op.family == Family::Storage || (op.family == Family::Query && op.name != "is_set_to");
}

// Twice the budget leaves room for a kernel's temporaries.
PluginCalls::PluginCalls(std::string_view target, std::string_view device, std::optional<Budget> budget, uint8_t fill)
    : stepper_(libtorch().make_stepper(budget ? 2 * budget->bytes : 0, fill)) {
  if (stepper_->open(list_of(target), list_of(device))) return;
  Raised raised;
  read_error(raised);
  stepper_->destroy();
  throw TargetError("libtorch has no such device; --load or --in-python may bring it (" +
                    raised.message.substr(0, 120) + ")");
}

int PluginCalls::number_of(const Op& op) {
  if (op.index >= numbers_.size()) numbers_.resize(op.index + 1);
  std::optional<int>& number = numbers_[op.index];
  if (number) return *number;
  const std::string base(op.base_name());
  const std::string name = base.find("::") == std::string::npos ? "aten::" + base : base;
  const std::string overload = op.name.substr(std::min(base.size() + 1, op.name.size()));
  std::vector<plugin::Text> params;
  params.reserve(op.params.size());
  for (const Param& param : op.params) params.push_back(list_of(param.name));
  return number.emplace(
      stepper_->bind(list_of(name), list_of(overload), list_of(params), op.family == Family::Factory, op.has_rule()));
}

bool PluginCalls::has(const Op& op) { return is_called_directly(op) || number_of(op) >= 0; }

void PluginCalls::rewind(size_t count) {
  if (count >= first_slots_.size()) return;
  stepper_->truncate(first_slots_[count]);
  first_slots_.resize(count);
}

plugin::Value PluginCalls::value_of(const Arg& arg) {
  const auto tensor = [&](Ref ref) {
    return ref == kNoTensor ? plugin::Value{} : plugin::Value{ValueType::Tensor, slot_of(ref)};
  };
  const auto items = [&](const auto& list, auto convert) {
    std::ranges::transform(list, std::back_inserter(lists_.emplace_back()), convert);
    return plugin::Value{.type = ValueType::Items, .items = list_of(lists_.back())};
  };
  switch (type_of(arg)) {
    case ArgType::Ref: return tensor(std::get<Ref>(arg));
    case ArgType::Refs: return items(std::get<Refs>(arg), tensor);
    case ArgType::Scalars: return items(std::get<Scalars>(arg), number_value);
    case ArgType::Text: return {.type = ValueType::Text, .text = list_of(std::get<std::string>(arg))};
    case ArgType::Int: return {ValueType::Int, std::get<int64_t>(arg)};
    case ArgType::Ints: return {.type = ValueType::Ints, .ints = list_of(std::get<Ints>(arg))};
    case ArgType::Scalar: return number_value(std::get<Scalar>(arg));
    case ArgType::Bool: return {ValueType::Bool, std::get<bool>(arg) ? 1 : 0};
    case ArgType::DType: return {ValueType::Int, scalar_type_of(std::get<DType>(arg))};
    case ArgType::MemoryFormat: return {ValueType::Int, static_cast<int64_t>(std::get<MemoryFormat>(arg))};
    case ArgType::Device: return {ValueType::Device};
    default: return {};
  }
}

plugin::List<plugin::Value> PluginCalls::values_of(const Call& call) {
  values_.clear();
  lists_.clear();
  for (const Arg& arg : call.args) values_.push_back(value_of(arg));
  return list_of(values_);
}

bool PluginCalls::predict(const Call& call) { return stepper_->predict(number_of(*call.op), values_of(call)); }

bool PluginCalls::call(const Call& call, int64_t& answer) {
  const plugin::List<plugin::Value> values = values_of(call);
  if (!is_called_directly(*call.op)) return stepper_->call(number_of(*call.op), values, answer);
  return stepper_->call_directly(direct_call_of(call.op->base_name()), values_[0].integer,
                                 values_.size() > 1 ? values_[1].integer : 0, answer);
}

bool PluginCalls::add_storage(std::span<const uint8_t> bytes, bool resizable, DType dtype) {
  return stepper_->add_storage(list_of(bytes), resizable, scalar_type_of(dtype));
}

bool PluginCalls::add_view(plugin::Slot over, const TensorState& layout, bool is_leaf) {
  return stepper_->add_view(over,
                            {list_of(layout.sizes), list_of(layout.strides), layout.storage_offset,
                             scalar_type_of(layout.dtype), layout.conj, layout.neg},
                            is_leaf);
}

bool PluginCalls::describe(plugin::Slot slot, bool watches, TensorState& state) {
  plugin::Tensor seen;
  if (!stepper_->describe(slot, watches, seen)) return false;
  read_layout(seen, state);
  state.dtype = dtype_of(seen.scalar_type).value_or(DType::UInt8);
  state.has_unknown_dtype = !dtype_of(seen.scalar_type);
  state.conj = seen.conj;
  state.neg = seen.neg;
  state.identity = seen.identity;
  state.storage = {seen.storage, seen.nbytes, {seen.bytes.first, seen.bytes.size}, {}, seen.has_stray_write};
  return true;
}

bool PluginCalls::read_error(Raised& raised) {
  const plugin::Error error = stepper_->error();
  std::string_view message = view_of(error.message);
  message.remove_prefix(std::min(message.find_first_not_of('\n'), message.size()));
  // TorchScript puts its traceback before the error itself.
  constexpr std::string_view kInner = "RuntimeError: ";
  if (message.starts_with("The following operation failed") && message.find(kInner) != std::string_view::npos)
    message.remove_prefix(message.rfind(kInner) + kInner.size());
  raised.declared.clear();
  raised.error = static_cast<ErrorClass>(error.error_class);
  raised.message = message.substr(0, message.find('\n'));
  return error.out_of_memory;
}

std::string PluginCalls::atens_op_that_throws(const std::function<void()>& body) {
  struct Listener final : plugin::Tracer {
    void on_call(plugin::Text /*name*/, plugin::Text /*overload*/, plugin::List<plugin::Text> /*formals*/,
                 plugin::List<plugin::Value> /*values*/) override {}
    void on_throw(plugin::Text name) override {
      if (view_of(name).starts_with("aten::")) outermost = view_of(name);
    }
    std::string outermost;
  } listener;
  stepper_->set_tracer(&listener);
  body();
  stepper_->set_tracer(nullptr);
  return listener.outermost;
}

void PluginCalls::trace(const std::function<void()>& body, const std::function<void(const Program&)>& report) {
  Transcriber transcriber(*stepper_, report);
  stepper_->set_tracer(&transcriber);
  body();
  stepper_->set_tracer(nullptr);
}

}  // namespace stridefuzz

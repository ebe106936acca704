#include "harness/generate/schema_drawing.h"

#include "harness/program/op_table.h"

namespace stridefuzz {
namespace {

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

class SchemaDrawer {
 public:
  SchemaDrawer(Sample& sample, Random& random, const Sample* donor) : sample_(sample), random_(random), donor_(donor) {
    const Sample& model = donor != nullptr ? *donor : sample;
    if (!model.tensors.empty()) {
      sizes_ = model.tensors.front().sizes;
      dtype_ = model.tensors.front().dtype;
    } else {
      draw_usual_tensor();
    }
    for (const Arg& arg : model.call.args) {
      if (const auto* list = std::get_if<Refs>(&arg); list != nullptr && !list->empty())
        list_length_ = std::ssize(*list);
    }
  }

  Arg argument(size_t position) {
    const Param& param = sample_.call.op->params[position];
    if (std::optional<Arg> given = donor_ != nullptr && random_.percent(95) ? donated(param) : std::nullopt)
      return *given;
    if (param.fallback && random_.percent(keeps_defaults_ ? 85 : 30)) return *param.fallback;
    if (param.is_optional() && random_.percent(40)) return None{};
    switch (param.role) {
      case Role::AnyTensor:
      case Role::Out: return tensor(param);
      case Role::AnyTensors:
      case Role::OptionalTensors: return tensors(param);
      case Role::AnyInteger: return integer();
      case Role::AnyIntegers: return integers(schema_of(*sample_.call.op).list_lengths[position]);
      case Role::Real: return real();
      case Role::Value:
        return random_.flip() || category(dtype_) < Category::Floating ? Scalar::of_int(random_.between(0, 3)) : real();
      case Role::Values:
      case Role::Reals:
      case Role::Flags: return numbers(param.role, schema_of(*sample_.call.op).list_lengths[position]);
      case Role::Flag: return random_.flip();
      case Role::DType: return random_.flip() ? dtype_ : static_cast<DType>(random_.pick(kRuledDTypeCount));
      case Role::MemoryFormat: return static_cast<MemoryFormat>(random_.pick(std::ssize(kMemoryFormatNames)));
      case Role::Text:
        return std::string(random_.one_of({"sum", "mean", "none", "amax", "prod", "floor", "linear", "same", ""}));
      case Role::Device: return Device{};
      default: return None{};
    }
  }

  std::optional<Arg> argument_of_donor(const Param& param) {
    if (std::optional<Arg> given = donated(param)) return given;
    return param.role == Role::Out ? tensor(param) : param.fallback;
  }

 private:
  void draw_usual_tensor() {
    const int64_t side = random_.percent(45) ? random_.between(2, 4) : 0;
    for (int64_t rank = random_.weighted({2, 18, 35, 17, 18, 10}); rank > 0; --rank)
      sizes_.push_back(side != 0 ? side : random_.between(2, 4));
    if (random_.percent(25))
      dtype_ = random_.one_of({DType::Int64, DType::Int64, DType::Bool, DType::Complex64, DType::Float64, DType::UInt8,
                               DType::Int8, DType::Int32, DType::BFloat16});
  }

  std::optional<Arg> donated(const Param& param) {
    const auto meaning = [](std::string_view name) { return name == "input" ? "self" : name; };
    const std::vector<Param>& theirs = donor_->call.op->params;
    for (size_t p = 0; p < theirs.size(); ++p) {
      Arg arg = donor_->call.args[p];
      const auto* list = std::get_if<Refs>(&arg);
      if (meaning(theirs[p].name) != meaning(param.name) || !param.accepts(arg) ||
          (list != nullptr && list->contains(kNoTensor) && param.role != Role::OptionalTensors))
        continue;
      for_each_ref(arg, [&](Ref& ref) {
        sample_.tensors.push_back(donor_->tensors[ref.call]);
        ref.call = static_cast<int32_t>(sample_.tensors.size() - 1);
      });
      return arg;
    }
    return std::nullopt;
  }

  std::vector<Number> values(DType dtype, bool are_indices) {
    std::vector<Number> drawn(random_.between(17, 31));
    const int64_t limit = are_indices ? random_.between(1, 2) : 9;
    const int64_t way = random_.pick(3);
    for (size_t i = 0; i < drawn.size(); ++i) {
      const auto fraction = [&] {
        return static_cast<double>(random_.between(way == 0 ? -200 : 1, way == 1 ? 63 : 200)) / 64;
      };
      if (category(dtype) >= Category::Floating) {
        drawn[i] = {fraction(), is_complex(dtype) ? fraction() : 0};
      } else if (are_indices && way == 0) {
        drawn[i] = {static_cast<double>(i)};
      } else {
        drawn[i] = {
            static_cast<double>(dtype == DType::Bool ? random_.pick(2) : random_.between(are_indices ? 0 : 1, limit))};
      }
    }
    return drawn;
  }

  Ints related_sizes() {
    const int64_t some = sizes_.empty() ? 2 : sizes_[random_.pick(length_of(sizes_))];
    Ints sizes = sizes_;
    switch (random_.weighted({30, 35, 10, 10, 15})) {
      case 0: return sizes;
      case 1: return {some};
      case 2: return Ints::filled(random_.pick(2), 1);
      case 3: return {some, sizes_.empty() ? 2 : sizes_[random_.pick(length_of(sizes_))]};
      default:
        if (!sizes.empty()) sizes.erase_at(random_.pick(length_of(sizes)));
        return sizes;
    }
  }

  Ref tensor(const Param& param) {
    const bool is_out = param.is_out();
    const std::vector<Shape>& given = donor_ != nullptr ? donor_->outputs : sample_.outputs;
    // An incoming gradient is like the result of the forward op.
    if (const size_t next = is_out ? outs_++ : 0; next < given.size() && (is_out || param.name.starts_with("grad")))
      return sample_.add(Ints(given[next].sizes), given[next].dtype, values(given[next].dtype, false));
    const bool are_indices = mentions(param.name, {"ind", "idx", "offset", "length", "pivot", "sizes"});
    DType dtype = dtype_;
    if (mentions(param.name, {"mask", "cond"})) dtype = DType::Bool;
    if (are_indices) dtype = random_.percent(85) ? DType::Int64 : DType::Int32;
    if (random_.percent(is_out ? 35 : is_alike_ ? 2 : 15))
      dtype = random_.one_of({DType::Int64, DType::Bool, DType::Float32, dtype_});
    Ints sizes = sample_.tensors.empty() || (is_alike_ && !are_indices) ? sizes_ : related_sizes();
    if (mentions(param.name, {"scale", "zero_point", "found_inf", "_on", "tracker", "lr"}) && random_.percent(60))
      sizes = Ints::filled(random_.pick(2), 1);
    if (is_out && random_.percent(70)) sizes = {0};
    return sample_.add(sizes, dtype, values(dtype, are_indices || dtype != dtype_));
  }

  Refs tensors(const Param& param) {
    Refs list;
    for (int64_t left = !is_alike_ && random_.percent(10) ? 0 : list_length_; left > 0; --left)
      list.push_back(param.role == Role::OptionalTensors && random_.percent(20) ? kNoTensor : tensor(param));
    return list;
  }

  int64_t integer() {
    return random_.percent(15) && !sizes_.empty() ? sizes_[random_.pick(length_of(sizes_))]
                                                  : random_.one_of({0, 0, 1, 1, 1, 2, 2, 3, -1});
  }

  Ints integers(int64_t length) {
    if (length == 0 && random_.percent(30)) return sizes_;
    const int64_t count =
        length > 0 && random_.percent(85) ? length : random_.between(0, std::max<int64_t>(length_of(sizes_), 2));
    if (random_.percent(55)) return Ints::filled(count, random_.one_of({1, 1, 1, 0, 2}));
    if (random_.flip()) return random_.distinct(count, length_of(sizes_));
    Ints list;
    for (int64_t d = length_of(sizes_) - count; d < length_of(sizes_); ++d) list.push_back(d >= 0 ? sizes_[d] : 1);
    return list;
  }

  Scalar real() { return Scalar::of_float(random_.one_of({0.5, 0.5, 0.25, 1.0, 2.0, 0.0})); }

  Scalars numbers(Role role, int64_t length) {
    Scalars list(length > 0 ? length : role == Role::Values ? list_length_ : random_.between(1, 3));
    for (Scalar& item : list)
      item = role == Role::Flags ? Scalar::of_bool(random_.percent(75))
                                 : Scalar::of_float(random_.one_of({0.5, 1.0, 2.0}));
    return list;
  }

  Sample& sample_;
  Random& random_;
  const Sample* donor_;
  // Most operands are like the first.
  Ints sizes_;
  DType dtype_ = DType::Float32;
  bool is_alike_ = random_.percent(55);
  bool keeps_defaults_ = sample_.tensors.empty() && random_.percent(65);
  int64_t list_length_ = random_.between(1, 3);
  size_t outs_ = 0;
};

}  // namespace

Sample draw_sample(const Op& op, Random& random, const Sample* donor) {
  Sample sample{{&op, {}}};
  SchemaDrawer drawer(sample, random, donor);
  for (size_t p = 0; p < op.params.size(); ++p) sample.call.args.push_back(drawer.argument(p));
  return sample;
}

std::optional<Sample> as_sample_of(const Op& op, const Sample& donor, Random& random) {
  Sample sample{{&op, {}}};
  SchemaDrawer drawer(sample, random, &donor);
  for (const Param& param : op.params) {
    std::optional<Arg> arg = drawer.argument_of_donor(param);
    if (!arg) return std::nullopt;
    sample.call.args.push_back(std::move(*arg));
  }
  return sample;
}

void redraw_argument(Sample& sample, size_t param, Random& random) {
  Arg arg = SchemaDrawer(sample, random, nullptr).argument(param);
  sample.call.args[param] = std::move(arg);
  // Tensors that nothing uses any longer would still count among the sample's sizes.
  std::vector<SampleTensor> used;
  for_each_operand(sample.call, [&](Ref& ref) {
    used.push_back(sample.tensors[ref.call]);
    ref.call = static_cast<int32_t>(used.size() - 1);
  });
  sample.tensors = std::move(used);
}

}  // namespace stridefuzz

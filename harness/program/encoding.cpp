#include "harness/program/encoding.h"

#include <bit>
#include <cstring>
#include <unordered_map>

#include "harness/program/op_table.h"
#include "harness/program/usage.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kMagic = "\x89SF";

// The table of ops may have grown since it was last asked for.
struct OpHashes {
  std::vector<uint32_t> by_op;
  std::unordered_map<uint32_t, const Op*> ops;
};

const OpHashes& op_hashes() {
  static OpHashes hashes;
  for (size_t i = hashes.by_op.size(); i < op_count(); ++i) {
    const Op& op = op_at(i);
    uint32_t hash = stable_hash(op.name);
    // A stored case may declare another schema for a name that is taken.
    if (hashes.ops.contains(hash)) hash = stable_hash(schema_of(op).schema);
    hashes.by_op.push_back(hash);
    hashes.ops.emplace(hash, &op);
  }
  return hashes;
}

const Op* op_with_hash(uint32_t hash) {
  if (const auto found = op_hashes().ops.find(hash); found != op_hashes().ops.end()) return found->second;
  unruled_ops();
  return op_hashes().ops.contains(hash) ? op_hashes().ops.at(hash) : nullptr;
}

struct Writer {
  std::string& bytes;

  // Zigzag, then seven bits a byte.
  void operator()(int64_t value) {
    uint64_t rest = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
    for (; rest >= 0x80; rest >>= 7) bytes.push_back(static_cast<char>(rest | 0x80));
    bytes.push_back(static_cast<char>(rest));
  }
  void operator()(None /*none*/) {}
  void operator()(Device /*device*/) {}
  void operator()(char value) { (*this)(int64_t{static_cast<uint8_t>(value)}); }
  void operator()(bool value) { (*this)(int64_t{value}); }
  void operator()(DType value) { (*this)(static_cast<int64_t>(value)); }
  void operator()(MemoryFormat value) { (*this)(static_cast<int64_t>(value)); }
  void operator()(Ref ref) {
    (*this)(int64_t{ref.call});
    (*this)(int64_t{ref.result});
  }
  // With its bytes swapped, a short fraction is a small number.
  void operator()(double value) { (*this)(static_cast<int64_t>(__builtin_bswap64(std::bit_cast<uint64_t>(value)))); }
  void operator()(const Scalar& scalar) {
    (*this)(static_cast<int64_t>(scalar.category));
    if (scalar.category <= Category::Integer) return (*this)(scalar.integer);
    (*this)(scalar.re);
    if (scalar.category == Category::Complex) (*this)(scalar.im);
  }
  void operator()(const Adopted& result) {
    (*this)(result.sizes);
    (*this)(result.strides);
    (*this)(result.storage_offset);
    (*this)(result.dtype);
    (*this)(int64_t{result.first_alias});
    for (const bool flag : {result.conj, result.neg, result.is_that_alias, result.has_free_values}) (*this)(flag);
  }
  template <typename List>
    requires requires(List list) { list.size(); }
  void operator()(const List& list) {
    (*this)(static_cast<int64_t>(list.size()));
    for (const auto& item : list) (*this)(item);
  }
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool read(Program& program) {
    program.calls.resize(count());
    for (Call& call : program.calls) {
      call.results.clear();
      call.op = op_with_hash(static_cast<uint32_t>(integer()));
      if (call.op == nullptr) return false;
      // Counted, so that an op can gain parameters with defaults.
      const auto stored = static_cast<size_t>(below(std::ssize(call.op->params) + 1));
      call.args.resize(call.op->params.size());
      for (size_t i = 0; i < call.args.size(); ++i) {
        if (i < stored) {
          read(call.args[i]);
        } else {
          call.args[i] = call.op->params[i].fallback.value_or(None{});
        }
      }
    }
    read_list(program.returned, &Reader::ref);
    program.returns_list = !rest_.empty() && below(2) != 0;
    program.threads = rest_.empty() ? 1 : std::max(static_cast<int>(below(kMaxThreads + 1)), 1);
    program.usage.clear();
    for (std::string key, value; good_ && !rest_.empty();) {
      read_list(key, &Reader::letter);
      // No setting has an empty name, so that marks the results of the calls without a rule.
      for (Call& call : key.empty() ? std::span(program.calls) : std::span<Call>()) {
        if (!call.op->has_rule()) read_list(call.results, &Reader::adopted);
      }
      if (key.empty()) break;
      read_list(value, &Reader::letter);
      good_ = good_ && set_setting(program, key, value).empty();
    }
    return good_;
  }

 private:
  int64_t integer() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
    }
    good_ = false;
    return 0;
  }

  int64_t below(int64_t limit) {
    const int64_t value = integer();
    good_ = good_ && 0 <= value && value < limit;
    return good_ ? value : 0;
  }

  // Each item takes a byte at least.
  size_t count() { return below(std::ssize(rest_)); }

  Ref ref() {
    const auto call = static_cast<int32_t>(below(INT32_MAX));
    return {call, static_cast<int32_t>(below(Budget{}.results))};
  }

  Ref listed_ref() {
    const std::string_view start = rest_;
    if (integer() == kNoTensor.call && integer() == kNoTensor.result) return kNoTensor;
    rest_ = start;
    return ref();
  }

  char letter() { return static_cast<char>(below(256)); }

  double floating() { return std::bit_cast<double>(__builtin_bswap64(static_cast<uint64_t>(integer()))); }

  Scalar scalar() {
    const auto category = static_cast<Category>(below(4));
    if (category <= Category::Integer) return {category, category == Category::Bool ? below(2) : integer()};
    const double re = floating();
    return {category, 0, re, category == Category::Complex ? floating() : 0};
  }

  Adopted adopted() {
    Adopted result;
    read_list(result.sizes, &Reader::integer);
    read_list(result.strides, &Reader::integer);
    result.storage_offset = integer();
    result.dtype = static_cast<DType>(below(kDTypeCount));
    result.first_alias = static_cast<int32_t>(below(INT32_MAX));
    for (bool* flag : {&result.conj, &result.neg, &result.is_that_alias, &result.has_free_values})
      *flag = below(2) != 0;
    return result;
  }

  template <typename List, typename Item>
  void read_list(List& list, Item (Reader::*item)()) {
    list.clear();
    for (size_t left = count(); left > 0; --left) list.push_back((this->*item)());
  }

  void read(Arg& arg) {
    switch (static_cast<ArgType>(below(std::variant_size_v<Arg>))) {
      case ArgType::None: arg = None{}; break;
      case ArgType::Ref: arg = ref(); break;
      case ArgType::Refs: read_list(arg.emplace<Refs>(), &Reader::listed_ref); break;
      case ArgType::Int: arg = integer(); break;
      case ArgType::Ints: read_list(arg.emplace<Ints>(), &Reader::integer); break;
      case ArgType::Scalar: arg = scalar(); break;
      case ArgType::Scalars: read_list(arg.emplace<Scalars>(), &Reader::scalar); break;
      case ArgType::Bool: arg = below(2) != 0; break;
      case ArgType::DType: arg = static_cast<DType>(below(kDTypeCount)); break;
      case ArgType::MemoryFormat: arg = static_cast<MemoryFormat>(below(std::ssize(kMemoryFormatNames))); break;
      case ArgType::Device: arg = Device{}; break;
      case ArgType::Text: read_list(arg.emplace<std::string>(), &Reader::letter); break;
    }
  }

  std::string_view rest_;
  bool good_ = true;
};

}  // namespace

uint32_t stable_hash(std::string_view text) {
  uint32_t hash = 2166136261;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619;
  return hash;
}

std::string checksum_of(std::string_view contents) {
  return std::to_string(stable_hash(contents)) + "-" + std::to_string(contents.size());
}

bool is_encoded(std::string_view bytes) { return bytes.starts_with(kMagic); }

void encode_program(const Program& program, std::string& bytes) {
  bytes = kMagic;
  bytes.push_back(kInputFormat);
  Writer write{bytes};
  const std::vector<uint32_t>& hashes = op_hashes().by_op;
  write(static_cast<int64_t>(program.calls.size()));
  for (const Call& call : program.calls) {
    write(int64_t{hashes[call.op->index]});
    size_t stored = call.args.size();
    while (stored > 0 && call.op->params[stored - 1].fallback == call.args[stored - 1]) --stored;
    write(static_cast<int64_t>(stored));
    for (size_t i = 0; i < stored; ++i) {
      write(static_cast<int64_t>(call.args[i].index()));
      std::visit(write, call.args[i]);
    }
  }
  write(program.returned);
  const bool has_results = std::ranges::any_of(program.calls, [](const Call& call) { return !call.results.empty(); });
  const bool has_settings = program.threads != 1 || !program.usage.empty() || has_results;
  if (program.returns_list || has_settings) write(program.returns_list);
  if (has_settings) write(int64_t{program.threads});
  for (const auto& [key, value] : program.usage) {
    write(key);
    write(value);
  }
  if (!has_results) return;
  write(std::string());
  for (const Call& call : program.calls) {
    if (!call.op->has_rule()) write(call.results);
  }
}

std::string encode_program(const Program& program) {
  std::string bytes;
  encode_program(program, bytes);
  return bytes;
}

bool decode_program(std::string_view bytes, Program& program) {
  if (!is_encoded(bytes) || bytes.size() <= kMagic.size() || bytes[kMagic.size()] != kInputFormat) return false;
  return Reader(bytes.substr(kMagic.size() + 1)).read(program) && is_well_formed(program);
}

}  // namespace stridefuzz

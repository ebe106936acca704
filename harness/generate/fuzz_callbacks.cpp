#include "harness/generate/fuzz_callbacks.h"

#include "harness/cases/encoding.h"
#include "harness/cases/parser.h"
#include "harness/generate/editing.h"

namespace stridefuzz {
namespace {

std::string_view as_text(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

bool read_input(std::span<const uint8_t> input, Program& program) {
  if (is_encoded(as_text(input))) return decode_program(as_text(input), program);
  try {
    program = parse_case(as_text(input)).program;
    return true;
  } catch (const CaseError&) {
    return false;
  }
}

size_t InputMutator::write(const Program& program, std::span<uint8_t> out) {
  written_ = &program;
  encode_program(program, bytes_);
  if (bytes_.size() > out.size()) {
    first_ = program;
    written_ = &first_;
  }
  while (bytes_.size() > out.size() && !first_.calls.empty()) {
    first_.calls.pop_back();
    remove_unused_declarations(first_);
    encode_program(first_, bytes_);
  }
  return bytes_.copy(reinterpret_cast<char*>(out.data()), out.size());
}

size_t InputMutator::mutate(std::span<const uint8_t> input, std::span<uint8_t> out, unsigned seed) {
  // libFuzzer's seeds have 31 bits, which a long campaign would use up.
  const uint64_t wide_seed = (++count_ << 32) | seed;
  if (blind_ || !read_input(input, first_)) return write(mutator_.generate(wide_seed, kMaxGeneratedCalls), out);
  const auto focus = focus_by_input_.find(std::hash<std::string_view>()(as_text(input)));
  return write(
      mutator_.mutate(first_, wide_seed, focus != focus_by_input_.end() ? std::optional(focus->second) : std::nullopt),
      out);
}

size_t InputMutator::cross(std::span<const uint8_t> first, std::span<const uint8_t> second, std::span<uint8_t> out,
                           unsigned seed) {
  // libFuzzer asks for a crossover every other time, but mutation finds more.
  constexpr unsigned kOneIn = 5;
  if (blind_ || seed % kOneIn != 0 || !read_input(first, first_) || !read_input(second, second_))
    return mutate(first, out, seed);
  return write(mutator_.cross(first_, second_, (++count_ << 32) | seed), out);
}

void InputMutator::remember_focus(std::span<const uint8_t> input, size_t position) {
  focus_by_input_[std::hash<std::string_view>()(as_text(input))] = position;
}

const Program* InputMutator::just_written(std::span<const uint8_t> input) const {
  return as_text(input) == bytes_ ? written_ : nullptr;
}

}  // namespace stridefuzz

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

// Mutations of one parent are much alike, so most of the other candidates are fresh programs.
template <typename Draw>
size_t InputMutator::write_best(Draw draw, std::span<uint8_t> out, unsigned seed) {
  constexpr int kCandidatesPerMutation = 8;
  // libFuzzer's seeds have 31 bits, which a long campaign would use up.
  const auto next_seed = [&] { return (++count_ << 32) | seed; };
  if (candidates_ == 1) return write(draw(next_seed()), out);
  float best_rating = -1;
  for (int i = 0; i < candidates_; ++i) {
    const Program& candidate =
        i % kCandidatesPerMutation == 0 ? draw(next_seed()) : mutator_.generate(next_seed(), kMaxGeneratedCalls);
    const float rating = rate_(candidate);
    if (rating <= best_rating) continue;
    best_rating = rating;
    best_ = candidate;
  }
  return write(best_, out);
}

size_t InputMutator::mutate(std::span<const uint8_t> input, std::span<uint8_t> out, unsigned seed) {
  const bool has_parent = !blind_ && read_input(input, first_);
  const auto found = focus_by_input_.find(std::hash<std::string_view>()(as_text(input)));
  const auto focus = found != focus_by_input_.end() ? std::optional(found->second) : std::nullopt;
  const auto draw = [&](uint64_t own_seed) -> const Program& {
    return has_parent ? mutator_.mutate(first_, own_seed, focus) : mutator_.generate(own_seed, kMaxGeneratedCalls);
  };
  return write_best(draw, out, seed);
}

size_t InputMutator::cross(std::span<const uint8_t> first, std::span<const uint8_t> second, std::span<uint8_t> out,
                           unsigned seed) {
  // libFuzzer asks for a crossover every other time, but mutation finds more.
  constexpr unsigned kOneIn = 5;
  if (blind_ || seed % kOneIn != 0 || !read_input(first, first_) || !read_input(second, second_))
    return mutate(first, out, seed);
  return write_best([&](uint64_t own) -> const Program& { return mutator_.cross(first_, second_, own); }, out, seed);
}

void InputMutator::remember_focus(std::span<const uint8_t> input, size_t position) {
  focus_by_input_[std::hash<std::string_view>()(as_text(input))] = position;
}

const Program* InputMutator::just_written(std::span<const uint8_t> input) const {
  return as_text(input) == bytes_ ? written_ : nullptr;
}

}  // namespace stridefuzz

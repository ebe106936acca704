#include "harness/generate/fuzz_callbacks.h"

#include "harness/generate/editing.h"
#include "harness/program/encoding.h"
#include "harness/program/parser.h"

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
    shortened_ = program;
    written_ = &shortened_;
  }
  while (bytes_.size() > out.size() && !shortened_.calls.empty()) {
    shortened_.calls.pop_back();
    remove_unused_declarations(shortened_);
    encode_program(shortened_, bytes_);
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

std::optional<size_t> InputMutator::write_for_lead(std::span<uint8_t> out, unsigned seed) {
  constexpr size_t kTurnsOfALead = 4;
  constexpr size_t kMostTurns = 1024;
  constexpr unsigned kOneIn = 4;  // the other turns go by novelty, which does not see the target's code
  wrote_lead_ = !unkept_.empty();
  if (wrote_lead_) {
    turns_.insert(turns_.begin(), kTurnsOfALead, unkept_.front());
    turns_.resize(std::min(turns_.size(), kMostTurns));
    unkept_.pop_front();
    return write(turns_.front(), out);
  }
  if (turns_.empty() || seed % kOneIn != 0) return std::nullopt;
  const size_t size = write(mutator_.mutate(turns_.front(), (++count_ << 32) | seed, std::nullopt), out);
  turns_.pop_front();
  return size;
}

size_t InputMutator::mutate(std::span<const uint8_t> input, std::span<uint8_t> out, unsigned seed) {
  constexpr int kReuses = 3;
  if (const std::optional<size_t> size = write_for_lead(out, seed)) return *size;
  if (!put_off_.empty() && seed % 2 == 0) {
    const bool is_read = read_input(put_off_.front(), second_);
    put_off_.pop_front();
    if (is_read) return write(second_, out);
  }
  const bool reuses = reuses_left_ > 0;
  const bool has_parent = reuses || (!blind_ && read_input(input, first_));
  if (reuses) {
    --reuses_left_;
  } else {
    const auto found = focus_by_input_.find(std::hash<std::string_view>()(as_text(input)));
    focus_ = found != focus_by_input_.end() ? std::optional(found->second) : std::nullopt;
    reuses_left_ = has_parent && candidates_ == 1 ? kReuses : 0;
  }
  const auto draw = [&](uint64_t own_seed) -> const Program& {
    return has_parent ? mutator_.mutate(first_, own_seed, focus_) : mutator_.generate(own_seed, kMaxGeneratedCalls);
  };
  return write_best(draw, out, seed);
}

size_t InputMutator::cross(std::span<const uint8_t> first, std::span<const uint8_t> second, std::span<uint8_t> out,
                           unsigned seed) {
  // libFuzzer asks for a crossover every other time, but mutation finds more.
  constexpr unsigned kOneIn = 5;
  if (blind_ || seed % kOneIn != 0) return mutate(first, out, seed);
  wrote_lead_ = false;
  reuses_left_ = 0;
  if (!read_input(first, first_) || !read_input(second, second_)) return mutate(first, out, seed);
  return write_best([&](uint64_t own) -> const Program& { return mutator_.cross(first_, second_, own); }, out, seed);
}

void InputMutator::remember_focus(std::span<const uint8_t> input, size_t position) {
  focus_by_input_[std::hash<std::string_view>()(as_text(input))] = position;
}

const Program* InputMutator::just_written(std::span<const uint8_t> input) const {
  return as_text(input) == bytes_ ? written_ : nullptr;
}

}  // namespace stridefuzz

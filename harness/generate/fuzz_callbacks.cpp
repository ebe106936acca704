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
  // A sample may be too large for an input. It runs all the same, and libFuzzer is told not to keep it.
  if (has_unruled_op(program)) bytes_.resize(std::min(bytes_.size(), out.size()));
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
    second_ = std::move(unkept_.front());
    unkept_.pop_front();
    // The sample pool schedules the leads that have ops without a rule.
    if (!has_unruled_op(second_)) turns_.insert(turns_.begin(), kTurnsOfALead, second_);
    turns_.resize(std::min(turns_.size(), kMostTurns));
    return write(second_, out);
  }
  if (uses_samples_ || turns_.empty() || seed % kOneIn != 0) return std::nullopt;
  const size_t size = write(mutator_.mutate(turns_.front(), (++count_ << 32) | seed, std::nullopt), out);
  turns_.pop_front();
  return size;
}

size_t InputMutator::mutate(std::span<const uint8_t> input, std::span<uint8_t> out, unsigned seed) {
  constexpr int kReuses = 3;
  if (const std::optional<size_t> size = write_for_lead(out, seed)) return *size;
  if (auto& waiting = put_off_[uses_samples_ ? 1 : 0]; !waiting.empty() && seed % 2 == 0) {
    const bool is_read = read_input(waiting.front(), second_);
    waiting.pop_front();
    if (is_read) return write(second_, out);
  }
  if (uses_samples_) {
    const bool has_parent = !blind_ && read_input(input, second_);
    return write(mutator_.explore((++count_ << 32) | seed, has_parent ? &second_ : nullptr, draw_), out);
  }
  // The rating prefers short programs, so a long one does not compete with those.
  constexpr unsigned kChainOneIn = 3;
  if (has_long_chains_ && seed % kChainOneIn == 0) return write(mutator_.generate_chain((++count_ << 32) | seed), out);
  if (reuses_left_-- <= 0 && !blind_) {
    const bool is_read = read_input(input, second_);
    // If the new parent has an op without a rule, the previous parent is used again.
    if (!is_read || !has_unruled_op(second_)) {
      has_parent_ = is_read;
      std::swap(first_, second_);
      const auto found = focus_by_input_.find(std::hash<std::string_view>()(as_text(input)));
      focus_ = found != focus_by_input_.end() ? std::optional(found->second) : std::nullopt;
    }
    reuses_left_ = has_parent_ && candidates_ == 1 ? kReuses : 0;
  }
  const auto draw = [&](uint64_t own_seed) -> const Program& {
    return has_parent_ ? mutator_.mutate(first_, own_seed, focus_) : mutator_.generate(own_seed, kMaxGeneratedCalls);
  };
  return write_best(draw, out, seed);
}

size_t InputMutator::cross(std::span<const uint8_t> first, std::span<const uint8_t> second, std::span<uint8_t> out,
                           unsigned seed) {
  // libFuzzer asks for a crossover every other time, but mutation finds more.
  constexpr unsigned kOneIn = 5;
  if (blind_ || uses_samples_ || seed % kOneIn != 0) return mutate(first, out, seed);
  wrote_lead_ = false;
  if (!has_parent_ || !read_input(second, second_) || has_unruled_op(second_)) return mutate(first, out, seed);
  return write_best([&](uint64_t own) -> const Program& { return mutator_.cross(first_, second_, own); }, out, seed);
}

void InputMutator::remember_focus(std::span<const uint8_t> input, size_t position) {
  focus_by_input_[std::hash<std::string_view>()(as_text(input))] = position;
}

const Program* InputMutator::just_written(std::span<const uint8_t> input) const {
  return as_text(input) == bytes_ ? written_ : nullptr;
}

}  // namespace stridefuzz

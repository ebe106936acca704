#include "harness/findings/signature.h"

#include <fmt/format.h>

#include <cctype>
#include <sstream>
#include <utility>

#include "harness/program/case.h"
#include "harness/program/encoding.h"
#include "harness/program/spelling.h"
#include "harness/program/usage.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kRefused = "refused";
constexpr std::string_view kSays = "says:";
constexpr std::string_view kAfter = "after";
constexpr std::string_view kClassNames[] = {"*", "*view", "*write", "*copy", "*relayout"};  // by -1 - op_index

// The names of Features::bits.
std::vector<std::string_view> slot_names(const Pattern& pattern) {
  std::vector<std::string_view> names(Features::kResult + 1);
  for (size_t i = pattern.op() != nullptr ? pattern.op()->params.size() : 0; i-- > 0;) {
    if (const std::optional<size_t> slot = slot_of(*pattern.op(), i)) names[*slot] = pattern.op()->params[i].name;
  }
  if (pattern.op_index < Pattern::kAnyOp) names[0] = "self";
  names.back() = "result";
  return names;
}

std::string features_text(const Pattern& pattern) {
  std::string text;
  for (const std::string& word : feature_words(pattern)) text += " " + word;
  return text;
}

// Without the class of the exception, which only Python names, unless there is nothing else.
std::string_view opening_of(std::string_view says) {
  constexpr int kWords = 6;
  const size_t first = says.find('-');
  if (first != std::string_view::npos && says.substr(0, first).ends_with("error")) says.remove_prefix(first + 1);
  size_t end = 0;
  for (int i = 0; i < kWords && end != std::string_view::npos; ++i) end = says.find('-', end + 1);
  return says.substr(0, end);
}

Signature with_message(Signature hit, std::string_view detail) {
  if (hit.kind == Kind::Refuses) hit.set_says(detail.substr(detail.find(':') + 1));
  if (hit.kind == Kind::OutOfBounds) hit.set_says(detail);
  return hit;
}

InputError unknown(std::string_view what, std::string_view word) {
  return InputError(fmt::format("expected {} in the signature, but found '{}'", what, word));
}

int32_t read_op(std::istream& words, const Op* own) {
  std::string name;
  words >> name;
  if (const auto which = enum_named<int32_t>(kClassNames, name)) return -1 - *which;
  const Op* op = own != nullptr && own->name == name ? own : find_any_op(name);
  if (op == nullptr) throw unknown("an op", name);
  return static_cast<int32_t>(op->index);
}

void add_feature(Pattern& pattern, const std::string& word) {
  const std::string slot_name = word.substr(0, word.find(':'));
  const std::string feature_name = word.substr(std::min(slot_name.size() + 1, word.size()));
  const auto slot = enum_named<size_t>(slot_names(pattern), slot_name);
  const auto feature = enum_named<Feature>(kFeatureNames, feature_name);
  if (slot_name == kRefused) return pattern.needs.set_reason(feature_name);
  if (!slot || !feature) throw unknown("argument:feature", word);
  pattern.needs.bits[*slot] |= bit(*feature);
}

// "with:backward" stands for any incoming gradient, and "with:options" for any options.
const std::vector<std::string>& setting_words() {
  static const std::vector<std::string> words = [] {
    std::vector<std::string> made{"with:backward", "with:again", "with:options"};
    for (const Setting& each : all_settings()) {
      const bool is_told =
          each.key == setting::kAgain || each.key == setting::kOptions || each.key == setting::kSpelling;
      for (size_t i = each.key == setting::kBackward ? 2 : 1; i < each.values.size() && !is_told; ++i)
        made.push_back(fmt::format("with:{}={}", each.key, each.values[i]));
    }
    return made;
  }();
  return words;
}

// 0 if there is no such word.
uint64_t bit_of_setting(std::string_view word) {
  const auto found = std::ranges::find(setting_words(), word);
  return found == setting_words().end() ? 0 : uint64_t{1} << (found - setting_words().begin());
}

uint64_t bits_of_settings(const Program& program) {
  uint64_t bits = 0;
  for (const auto& [key, value] : program.usage)
    bits |= bit_of_setting("with:" + key) | bit_of_setting(fmt::format("with:{}={}", key, value));
  return bits;
}

// The classes are in the same order in both.
int32_t class_index(const Op& op) { return Pattern::kAnyOp - static_cast<int32_t>(class_of(op)); }

}  // namespace

std::string_view Pattern::op_name() const {
  return op_index < 0 ? kClassNames[-1 - op_index] : std::string_view(op()->name);
}

Pattern Pattern::generalized() const {
  const Op& own = *op();
  Pattern general{class_index(own), needs};
  std::fill_n(general.needs.bits.begin(), kMaxParams, 0);
  for (size_t p = 0; p < own.params.size(); ++p) {
    const bool counts = general.op_index == kAnyCopy ? type_of(own.params[p].role) <= ArgType::Refs
                                                     : p == own.written_param().value_or(0);
    if (counts) general.needs.bits[0] |= needs.bits[p];
  }
  return general;
}

bool Pattern::applies_to(const Op& called, const Features& features) const {
  if (op_index >= kAnyOp)
    return (op_index == kAnyOp || std::cmp_equal(op_index, called.index)) && features.includes(needs);
  return called.has_rule() && op_index == class_index(called) &&
         Pattern{static_cast<int32_t>(called.index), features}.generalized().needs.includes(needs);
}

void Signature::set_says(std::string_view text) {
  std::string spaced(text.substr(0, text.find(" at \"")));  // where a build had its sources
  for (char& c : spaced) {
    const auto byte = static_cast<unsigned char>(c);
    c = std::isalnum(byte) != 0 ? static_cast<char>(std::tolower(byte)) : ' ';
  }
  std::string joined;
  std::istringstream stream(spaced);
  for (std::string word; stream >> word;) {
    if (word.find_first_of("0123456789") == std::string::npos) joined += (joined.empty() ? "" : "-") + word;
  }
  words = {};
  joined.copy(words.data(), words.size() - 1);
}

bool Signature::occurs_in(const Signature& hit) const {
  size_t found = 0;
  for (size_t i = 0; i < hit.call_count() && found < call_count(); ++i) {
    const Pattern& made = hit.call(i);
    if (made.op() != nullptr ? call(found).applies_to(*made.op(), made.needs) : call(found) == made) ++found;
  }
  return found == call_count();
}

bool Signature::is_of_the_same_use(const Signature& other) const {
  return ((settings ^ other.settings) & (bit_of_setting("with:backward") | bit_of_setting("with:again"))) == 0;
}

bool Signature::matches(const Signature& hit) const {
  if (settings != hit.settings && ((settings & ~hit.settings) != 0 || !is_of_the_same_use(hit))) return false;
  if (hit.kind != Kind::Crash || needs.reason() != kTouchesMissingBytes)
    return kind == hit.kind && occurs_in(hit) && hit.says().find(says()) != std::string_view::npos;
  // Whether touching missing bytes also crashes is chance, and a call may do so before it sees what else is invalid.
  Signature touching = hit;
  if (!hit.needs.reason().empty() && hit.needs.has(Feature::PastStorage))
    touching.needs.set_reason(kTouchesMissingBytes);
  return occurs_in(touching);
}

Signature signature_of_calls(const Program& program, Kind kind, Budget budget) {
  Interpreter reference(budget, Tracking::LayoutsOnly);
  return signature_of_calls(program, features_in_context(program, reference), kind);
}

Signature signature_of_calls(const Program& program, std::span<const Features> features, Kind kind) {
  SmallVector<Pattern, 8> calls;
  for (const Call& call : program.calls) {
    if (!call.op->is_declaration()) calls.push_back({static_cast<int32_t>(call.op->index), features[calls.size()]});
  }
  Signature signature{{}, kind};
  signature.settings = bits_of_settings(program);
  if (calls.empty()) return signature;
  signature.earlier_count = std::min(calls.size() - 1, Signature::kMostEarlier);
  for (size_t i = 0; i < signature.call_count(); ++i)
    signature.call(i) = calls[calls.size() - signature.call_count() + i];
  return signature;
}

Signature signature_of(const Op& op, const Divergence& divergence, Features features) {
  features.bits[Features::kResult] |=
      bit_if(divergence.half_done, Feature::HalfDone) | bit_if(divergence.of_resized, Feature::Resized);
  return with_message(signature_of(op, divergence.kind, features), divergence.detail);
}

Signature signature_of_hit(Program program, const Divergence& divergence, Style style, Budget budget) {
  program.calls.resize(divergence.position + 1);
  if (style == Style::Whole)
    return with_message(signature_of_calls(program, divergence.kind, budget), divergence.detail);
  Signature signature =
      signature_of(*program.calls.back().op, divergence, features_of(program, divergence.position, budget));
  signature.settings = bits_of_settings(program);
  return signature;
}

Signature essence_of(Signature signature) {
  constexpr FeatureBits kDTypeClass =
      bit(Feature::Bool) | bit(Feature::Integral) | bit(Feature::Complex) | bit(Feature::Narrow);
  constexpr FeatureBits kOfLayout = bit(Feature::NonContiguous) | bit(Feature::FreeStrides) | bit(Feature::Offset) |
                                    bit(Feature::Empty) | bit(Feature::Bits) | bit(Feature::SharesStorage) |
                                    bit(Feature::SpareStorage) | bit(Feature::Resized);
  constexpr FeatureBits kCompany = bit(Feature::Input) | bit(Feature::Aliased);
  constexpr FeatureBits kExtent = bit(Feature::Fewer) | bit(Feature::More) | bit(Feature::Outside);
  for (size_t i = 0; i < signature.call_count(); ++i) {
    Features& features = signature.call(i).needs;
    Features kept = features.marks();
    for (size_t slot = 0; slot < kept.bits.size(); ++slot) {
      const bool needs_dtype = (kept.bits[slot] & bit(Feature::NotFloat32)) != 0;
      // Of the first call, whose operands are inputs, and only where no gap or offset explains them.
      const bool has_only_spare_cells = (kept.bits[slot] & (bit(Feature::NonContiguous) | bit(Feature::Offset))) == 0;
      kept.bits[slot] |= features.bits[slot] & ((needs_dtype ? kDTypeClass : 0) | bit(Feature::HalfDone) |
                                                bit_if(i == 0 && has_only_spare_cells, Feature::SpareStorage));
    }
    const Op* op = signature.call(i).op();
    if (op != nullptr && op->family == Family::InPlaceLayout) kept.bits[0] |= features.bits[0] & kCompany;
    if (op != nullptr && signature.kind <= Kind::Aliasing &&
        (op->family == Family::InPlaceLayout || (op->family == Family::View && op->returns == Returns::Tensor)))
      kept.bits[Features::kResult] |= features.bits[Features::kResult] & kExtent;
    // Such an op has its own demands on ranks and dtypes, which no rule tells from what a bug needs.
    for (size_t slot = 0; op != nullptr && !op->has_rule() && slot < kept.bits.size(); ++slot)
      kept.bits[slot] = (kept.bits[slot] & kOfLayout) | (features.bits[slot] & kOverlaps);
    features = kept;
  }
  signature.set_says(signature.kind == Kind::Refuses ? opening_of(signature.says()) : "");
  return signature;
}

std::vector<Signature> one_thing_less(const Signature& signature) {
  std::vector<Signature> weaker;
  for (size_t i = 0; i < signature.call_count(); ++i) {
    for (size_t slot = 0; slot <= Features::kResult; ++slot) {
      for_each_bit(signature.call(i).needs.bits[slot] & ~(slot == Features::kResult ? kOfDivergence : 0),
                   [&](uint64_t feature) {
                     weaker.emplace_back(signature).call(i).needs.bits[slot] &= ~bit(static_cast<Feature>(feature));
                   });
    }
    if (signature.earlier_count == 0) continue;
    Signature& without = weaker.emplace_back(signature);
    --without.earlier_count;
    for (size_t k = 0; k < without.call_count(); ++k) without.call(k) = signature.call(k < i ? k : k + 1);
  }
  return weaker;
}

std::vector<std::string> feature_words(const Pattern& pattern) {
  std::vector<std::string> words;
  const std::vector<std::string_view> slots = slot_names(pattern);
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    for (size_t f = 0; f < std::size(kFeatureNames); ++f) {
      if ((pattern.needs.bits[slot] >> f & 1) != 0)
        words.push_back(fmt::format("{}:{}", slots[slot], kFeatureNames[f]));
    }
  }
  if (!pattern.needs.reason().empty()) words.push_back(fmt::format("{}:{}", kRefused, pattern.needs.reason()));
  return words;
}

std::string to_text(const Signature& signature) {
  std::string text = fmt::format("{} {}{}", signature.op_name(), name_of(signature.kind), features_text(signature));
  for (size_t i = signature.earlier_count; i-- > 0;)
    text += fmt::format(" {} {}{}", kAfter, signature.earlier[i].op_name(), features_text(signature.earlier[i]));
  for_each_bit(signature.settings, [&](uint64_t i) { text += " " + setting_words()[i]; });
  return signature.says().empty() ? text : fmt::format("{} {}{}", text, kSays, signature.says());
}

Signature parse_signature(std::string_view text, const Op* own) {
  std::istringstream words{std::string(text)};
  Signature signature{{read_op(words, own), {}}};
  std::string word;
  words >> word;
  const auto kind = enum_named<Kind>(kKindNames, word);
  if (!kind) throw unknown("a kind of finding", word);
  signature.kind = *kind;
  for (Pattern* pattern = &signature; words >> word;) {
    if (word.starts_with(kSays)) {
      signature.set_says(std::string_view(word).substr(kSays.size()));
      if (signature.kind != Kind::Refuses && signature.kind != Kind::OutOfBounds)
        throw unknown("a message only with the kinds refuses and out-of-bounds", word);
      if (signature.says().empty()) throw unknown("words without digits", word);
      continue;
    }
    if (word.starts_with("with:")) {
      if (bit_of_setting(word) == 0) throw unknown("a setting", word);
      signature.settings |= bit_of_setting(word);
      continue;
    }
    if (word != kAfter) {
      add_feature(*pattern, word);
      continue;
    }
    if (signature.earlier_count == Signature::kMostEarlier) throw unknown("at most four calls", word);
    pattern = &signature.earlier[signature.earlier_count++];
    pattern->op_index = read_op(words, own);
  }
  std::reverse(signature.earlier.begin(),
               signature.earlier.begin() + static_cast<std::ptrdiff_t>(signature.earlier_count));
  return signature;
}

std::string finding_id(std::string_view target, const Signature& signature) {
  Signature essential = signature;
  essential.words = {};
  for (size_t i = 0; i < essential.call_count(); ++i) essential.call(i).needs = essential.call(i).needs.marks();
  // Of the cause that all ops share, any refusal is as typical as another.
  if (signature.op_index == Pattern::kAnyOp && signature.is_half_done()) essential.needs = {};
  const std::string essence = to_text(essential);
  // A class of ops says little, so the id names the last op that is no class.
  std::string_view op_name = "any";
  for (size_t i = 0; i < signature.call_count(); ++i) {
    if (signature.call(i).op() != nullptr) op_name = signature.call(i).op_name();
  }
  std::string id = fmt::format("{}-{}-{:06x}", target, op_name, stable_hash(essence) >> 8);
  std::replace(id.begin(), id.end(), ':', '-');
  return id;
}

}  // namespace stridefuzz

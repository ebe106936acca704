#include "harness/cases/spelling.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace stridefuzz {
namespace {

// Edits that turn one word into the other; swapping two neighbours is one, and case is free.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string_view without_namespace(std::string_view name) {
  for (const std::string_view prefix : {"torch.", "ops.", "aten.", "aten::"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name;
}

}  // namespace

std::optional<DType> dtype_named(std::string_view name) {
  static constexpr std::pair<std::string_view, DType> kShortNames[] = {
      {"short", DType::Int16},      {"int", DType::Int32},         {"long", DType::Int64},
      {"half", DType::Float16},     {"float", DType::Float32},     {"double", DType::Float64},
      {"cfloat", DType::Complex64}, {"cdouble", DType::Complex128}};
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  for (const auto& [short_name, dtype] : kShortNames) {
    if (short_name == name) return dtype;
  }
  return std::nullopt;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr size_t kLongestWord = 80;
  if (word.size() > kLongestWord) return "";
  std::string_view best;
  size_t best_distance = ((word.size() + 1) / 3) + 1;
  for (const std::string_view candidate : candidates) {
    const size_t distance = edit_distance(word, candidate.substr(0, kLongestWord));
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best.empty() ? "" : "; did you mean '" + std::string(best) + "'?";
}

std::vector<const Op*> ops_named(std::string_view name) {
  constexpr std::string_view kDefault = ".default";
  name = without_namespace(name);
  const bool one_overload = name.find('.') != std::string_view::npos;
  if (name.ends_with(kDefault)) name.remove_suffix(kDefault.size());
  std::vector<const Op*> ops;
  for (const Op& op : all_ops()) {
    if (op.name.starts_with(name) && (one_overload ? op.name : op.base_name()) == name) ops.push_back(&op);
  }
  return ops;
}

std::string unknown_op_message(std::string_view name) {
  const std::string_view bare = without_namespace(name);
  std::vector<std::string_view> candidates;
  for (const Op& op : all_ops()) {
    candidates.push_back(bare.find('.') == std::string_view::npos ? op.base_name() : op.name);
  }
  const std::string hint = suggestion(bare, candidates);
  return "unknown op '" + std::string(name) + "'" + (hint.empty() ? "; `stridefuzz ops` lists them all" : hint);
}

}  // namespace stridefuzz

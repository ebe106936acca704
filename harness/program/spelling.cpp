#include "harness/program/spelling.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "harness/program/op_table.h"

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

// "gelu" for "torch.ops.aten.gelu", and "mylib::scale" for "torch.ops.mylib.scale".
std::string own_spelling(std::string_view name) {
  if (name.starts_with("torch.")) name.remove_prefix(std::string_view("torch.").size());
  const bool has_namespace = name.starts_with("ops.") || name.starts_with("aten.");
  std::string own(name.starts_with("ops.") ? name.substr(std::string_view("ops.").size()) : name);
  if (has_namespace && own.find('.') != std::string::npos) own.replace(own.find('.'), 1, "::");
  return own.starts_with("aten::") ? own.substr(std::string_view("aten::").size()) : own;
}

// A pattern without a namespace is about ATen.
bool fits_pattern(const Op& op, const std::string& pattern) {
  const auto qualified = [](const std::string& name) {
    return name.find("::") == std::string::npos ? "aten::" + name : name;
  };
  const std::string name = qualified(op.name == op.base_name() ? op.name + ".default" : op.name);
  const bool has_overload = pattern.find('.') != std::string::npos;
  return fnmatch(qualified(has_overload ? pattern : pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

bool is_pattern(std::string_view name) { return name.find('*') != std::string_view::npos; }

bool fits_name(const Op& op, const std::string& own) {
  constexpr std::string_view kDefault = ".default";
  if (is_pattern(own)) return fits_pattern(op, own);
  if (own.ends_with(kDefault)) return op.name == std::string_view(own).substr(0, own.size() - kDefault.size());
  return op.name.starts_with(own) && (op.name == own || op.base_name() == own);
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

bool is_named(const Op& op, std::string_view name) { return fits_name(op, own_spelling(name)); }

std::vector<const Op*> named_among(std::span<const Op* const> ops, std::string_view name) {
  const std::string own = own_spelling(name);
  std::vector<const Op*> named;
  std::ranges::copy_if(ops, std::back_inserter(named), [&](const Op* op) { return fits_name(*op, own); });
  return named;
}

std::vector<const Op*> ruled_ops_named(std::string_view name) {
  static const std::vector<const Op*> ruled = [] {
    std::vector<const Op*> ops;
    for (const Op& op : all_ops()) ops.push_back(&op);
    return ops;
  }();
  return named_among(ruled, name);
}

std::vector<const Op*> ops_named(std::string_view name) {
  if (name == kRuledOps) return ruled_ops_named("*");
  if (name == kAllOps) name = "*::*";
  std::vector<const Op*> ops = ruled_ops_named(name);
  if (!ops.empty() && !is_pattern(name)) return ops;
  for (const Op* op : named_among(unruled_ops(), name)) ops.push_back(op);
  return ops;
}

std::string unknown_op_message(std::string_view name) {
  const std::string bare = own_spelling(name);
  std::vector<std::string_view> candidates(op_count());
  for (size_t i = 0; i < candidates.size(); ++i)
    candidates[i] = bare.find('.') == std::string::npos ? op_at(i).base_name() : op_at(i).name;
  std::string hint = suggestion(bare, candidates);
  if (hint.empty())
    hint =
        bare.find("::") != std::string::npos ? "; --load brings a library's ops" : "; `stridefuzz ops` lists them all";
  return "unknown op '" + std::string(name) + "'" + hint;
}

}  // namespace stridefuzz

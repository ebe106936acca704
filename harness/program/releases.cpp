#include "harness/program/releases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "harness/program/case.h"

namespace stridefuzz {
namespace {

// Takes "2.14.1" off the front of "2.14.1+cpu".
std::vector<int> take_numbers(std::string_view& text) {
  std::vector<int> numbers;
  while (!text.empty() && text[0] >= '0' && text[0] <= '9') {
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), numbers.emplace_back()).ptr -
                       text.data());
    if (text.starts_with('.') && !text.starts_with("..")) text.remove_prefix(1);
  }
  return numbers;
}

std::strong_ordering compare_to_bound(std::vector<int> release, const std::vector<int>& bound) {
  release.resize(bound.size());
  return release <=> bound;
}

}  // namespace

Releases::Releases(std::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  std::string_view rest = compact;
  first_ = last_ = take_numbers(rest);
  if (rest.starts_with("..")) {
    rest.remove_prefix(2);
    last_ = take_numbers(rest);
  }
  if (!rest.empty() || std::is_gt(compare_to_bound(first_, last_))) {
    throw InputError(fmt::format("expected releases such as 2.1..2.14, 2.8.. or 2.14.1, but found '{}'", text));
  }
}

bool Releases::contains(std::string_view release) const {
  const std::vector<int> numbers = take_numbers(release);
  return std::is_gteq(compare_to_bound(numbers, first_)) && std::is_lteq(compare_to_bound(numbers, last_));
}

bool is_earlier(std::string_view a, std::string_view b) { return take_numbers(a) < take_numbers(b); }

std::string from_release(std::string_view release) {
  return fmt::format("{}..", fmt::join(take_numbers(release), "."));
}

}  // namespace stridefuzz

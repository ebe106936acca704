#include "harness/findings/rate.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

namespace stridefuzz {

int64_t Rate::runs_to_show() const {
  constexpr int64_t kExpectedHits = 16;
  constexpr int64_t kMostRuns = 20000;
  return is_intermittent() ? std::min(kExpectedHits * runs / hits, kMostRuns) : 1;
}

std::string to_text(Rate rate) { return fmt::format("{} of {} runs", rate.hits, rate.runs); }

int64_t runs_for(const Labels& labels) {
  if (labels.rate.empty()) return 1;
  std::smatch numbers;
  if (!std::regex_match(labels.rate, numbers, std::regex(R"(\s*(\d{1,9})\s+of\s+(\d{1,9})(\s+runs)?\s*(#.*)?)")))
    throw InputError(fmt::format("rate: expected such as '3 of 100 runs', but found '{}'", labels.rate));
  return Rate{std::stoll(numbers[1]), std::stoll(numbers[2])}.runs_to_show();
}

}  // namespace stridefuzz

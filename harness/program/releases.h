// A range of PyTorch releases, as in `2.1..2.14`.
#pragma once

#include <string_view>
#include <vector>

namespace stridefuzz {

class Releases {
 public:
  // "A..B", "A..", "..B", "A", or empty for all. Throws an InputError otherwise.
  explicit Releases(std::string_view text);

  // A bound covers every release that starts with it: 2.14.1 lies in ..2.14.
  bool contains(std::string_view release) const;

 private:
  std::vector<int> first_;
  std::vector<int> last_;
};

bool is_earlier(std::string_view a, std::string_view b);

// "2.1.0.." for "2.1.0.post103".
std::string from_release(std::string_view release);

}  // namespace stridefuzz

// What a target promises.
#pragma once

#include "harness/compare/kind.h"

namespace stridefuzz {

enum class Severity : uint8_t { Error, Note };

struct Contract {
  // One letter for each Kind: E an error, n a note, - not compared.
  std::string_view letters = "EEEEEEEEEEE";
  // A view of a tensor that the program made need only have its strides in the right order.
  bool views_by_order = false;

  bool compares(Kind kind) const { return letters[static_cast<size_t>(kind)] != '-'; }
  bool demands(Kind kind) const { return letters[static_cast<size_t>(kind)] == 'E'; }
  Severity severity(Kind kind) const { return compares(kind) && !demands(kind) ? Severity::Note : Severity::Error; }

  // Eager's own, which leaves no freedom.
  bool is_exact() const { return demands(Kind::Cosmetic); }
  bool has_memory() const { return compares(Kind::Values); }

  // Errors come before notes.
  bool is_worse(Kind a, Kind b) const { return severity(a) != severity(b) ? demands(a) : a < b; }
};

}  // namespace stridefuzz

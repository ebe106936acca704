// Gives written arguments their types, and picks the overload that takes them.
#pragma once

#include <map>

#include "harness/program/literal.h"

namespace stridefuzz {

struct Variable {
  Ref ref;
  Returns holds = Returns::Tensor;
};

using Variables = std::map<std::string, Variable, std::less<>>;

struct WrittenArg {
  std::string_view keyword;  // empty if positional
  Place place;
  Literal value;
};

// Throws a CaseError that suggests a name, if there is no such variable.
const Variable& look_up(const Variables& variables, std::string_view name, Place place);

// `what` names the argument in errors.
Arg convert(const Literal& literal, Role role, std::string_view what, const Variables& variables);

// The first overload that takes the arguments. Otherwise throws the complaint of the one that took the most.
// Ops with a rule come first, and then those that the case has `declared`.
Call bind_call(const Token& op_name, std::span<const WrittenArg> args, const Variables& variables,
               std::span<const Op* const> declared);

}  // namespace stridefuzz

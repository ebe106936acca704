// Writes the text format.
#pragma once

#include <map>

#include "harness/program/case.h"

namespace stridefuzz {

// A distinct name for each result that the case names or uses.
using Names = std::map<Ref, std::string>;
Names names_for(const Case& printed);

std::string to_text(const Ints& list);
std::string to_text(const Scalar& scalar);
std::string to_text(const Layout& layout);
std::string to_text(const Arg& arg, const Names& names);

// The number as a cell of that dtype shows it; `?` if it is undefined.
Scalar as_scalar(Number number, DType dtype);

// "x = ", "a, b, *_ = " or nothing.
std::string assignment_text(const Call& call, int32_t position, const Names& names);

// The arguments, without trailing defaults, each spelt by `spell`.
std::string arguments_text(const Call& call, const std::function<std::string(const Arg&)>& spell);

std::string print_case(const Case& printed);
std::string print_program(const Program& program);

}  // namespace stridefuzz

// One run of a program as Python statements: its inputs as a person would build them, and its calls.
#pragma once

#include <set>

#include "harness/program/python_spelling.h"
#include "harness/report/assertion_source.h"
#include "harness/report/target_source.h"

namespace stridefuzz {

// Thrown where a form cannot express a case.
struct NoSuchScript {};

class ProgramSource {
 public:
  struct Needs {
    ScriptForm form = ScriptForm::Aten;
    std::string_view recipe;     // of the target, in the full form
    bool exact_values = false;   // right values will be spelt out
    bool any_values = false;     // nothing depends on them
    bool no_values = false;      // FakeTensorMode would take listed ones for constants, and run the real kernel
    bool storages = false;       // each gets a name
    bool margins = false;        // cells behind each storage, in which a write beyond it shows
    bool fixed_storages = true;  // one that cannot be resized is made so
    bool plain_inputs = false;   // contiguous copies take their place
    bool earlier_calls = false;  // are made among the declarations
  };

  // The reference runs all but the last call.
  ProgramSource(const Program& program, Needs needs);

  // The declarations, with the earlier calls if those are needed.
  const std::string& statements() const { return statements_; }
  const std::string& earlier_calls() const { return earlier_calls_; }
  // `def f(inputs…)`, which makes all calls.
  std::string function() const;
  // With other expressions for some of its operands.
  std::string last_call(const Names& replaced = {}) const;
  // Its arguments, in parentheses.
  std::string last_arguments() const;

  const Outcome& run_last_call() { return reference_.step(program_.calls.back()); }

  const Names& names() const { return names_; }
  const Interpreter& reference() const { return reference_; }
  std::vector<Named> inputs() const { return inputs_up_to(program_.calls.size() - 1); }
  std::vector<std::string> input_names() const;
  // Each with the cells that it was declared with.
  std::vector<Named> storages() const;
  // Those whose cells the reference has changed; or all, if it has changed none.
  std::vector<Named> written_storages() const;
  std::string assert_margins() const;

 private:
  std::string spelt(const Call& call, const Names& names) const;
  std::string statement(int32_t position) const;
  void declare_storage(Ref ref);
  void declare_input(Ref ref);
  void make_view_of_first(Ref ref);
  std::vector<Named> inputs_up_to(size_t end) const;
  std::string as_views(const Tensor& input, Ref storage) const;

  const Program& program_;
  Needs needs_;
  Spelling spelling_;
  Names names_;
  Interpreter reference_;
  std::map<Ref, std::string> cells_;              // of each storage, as a name or an expression
  std::map<Ref, std::vector<uint8_t>> declared_;  // its bytes
  std::string statements_;
  std::string earlier_calls_;
};

// As the body of a block.
std::string indented(std::string_view statements);

}  // namespace stridefuzz

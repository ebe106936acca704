// The part of a reproducer that runs a program on its target, whatever is then asserted.
#pragma once

#include <fmt/format.h>

#include "harness/report/program_source.h"

namespace stridefuzz {

struct ScriptRequest {
  Host host;
  ScriptForm form = ScriptForm::Full;
  bool is_control = false;  // it runs in eager, or on contiguous operands
  // Of the divergence. Only the full form can do without them.
  std::optional<Kind> kind;
  std::optional<About> about;
};

inline void require_for_script(bool holds) {
  if (!holds) throw NoSuchScript{};
}

class ScriptRun {
 public:
  ScriptRun(const Program& program, const ScriptRequest& request, std::string_view recipe, std::string& imports);

 protected:
  // Makes the assertions about a run that has just left its results in `result`.
  using Assert = std::function<void(ProgramSource&, const Program&, bool is_bare)>;

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  bool is_full() const { return request_.form == ScriptForm::Full; }
  bool is_whole() const { return target_.style == Style::Whole; }
  const Op& op() const { return *program_.calls.back().op; }
  bool is_about(Aspect aspect) const { return std::ranges::count(checks_, aspect, &Check::aspect) > 0; }
  bool is_own(Check check) const {
    return request_.about && check.kind == request_.kind && check.aspect == about_.aspect;
  }
  bool is_beyond_storage() const { return about_.aspect == Aspect::Cells && request_.kind == Kind::OutOfBounds; }
  bool returns_bare() const;

  // Of the last call, each once, and as written if the call writes it anywhere.
  std::map<Ref, const Param*> operands() const;
  // "x.contiguous()", or as little more as gives a fresh contiguous copy.
  std::string plain_copy(const ProgramSource& source, Ref operand, bool is_written) const;
  std::string seeding() const;

  ProgramSource::Needs needs(bool on_target) const;
  // Gives its code, once what that needs has been written.
  std::string use(const std::optional<TargetSource>& source);
  // The function as the target runs it.
  std::string prepared(const Task& task);
  void define_function(bool on_target = true);
  void run_on_target(const std::string& before_the_call, const Assert& then);

  const ScriptRequest& request_;
  const Target& target_;
  Contract contract_;
  About about_;
  std::string_view recipe_;
  Program program_;
  std::vector<Task> tasks_;
  std::vector<Check> checks_;  // the divergence's own first
  std::string text_;

 private:
  bool is_transform() const { return target_.turns >= Turns::Examples; }
  bool is_demanded(Check check) const;
  std::string as_refused(const std::string& statements, const Outcome& outcome) const;
  std::string calling(ProgramSource& source, const std::string& statements) const;
  void run_stepwise(const std::string& before_the_call, const Assert& then);
  void run_by_transform(const Task& task, const std::string& before_the_call, const Assert& then);
  void run_task(const Task& task, size_t checked, const std::string& before_the_call, const Assert& then);

  std::string& imports_;
};

}  // namespace stridefuzz

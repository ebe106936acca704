// Runs a bug report in Python, and gives its tensor calls as cases, with what its own runs have shown.
#pragma once

#include "harness/program/case.h"
#include "harness/trace/kind.h"
#include "harness/worker/python_process.h"

namespace stridefuzz {

struct RecordedProgram {
  std::string target;
  bool is_compiled = false;  // or under another transform, so that the report's own runs have compared it
  std::string op;            // "gelu (line 5)" if it is there for one call that has no rule
  std::string text;
  std::map<std::string, std::string> values;  // by storage: its cells, as complex doubles
  std::string lacks;                          // of the report's values

  // Without the report's values, the cells hold ones that tell them apart. Throws a CaseError.
  Case parsed(bool with_values) const;
};

// What the report shows when it runs as it is written.
struct ReportsSymptom {
  std::string subject;
  std::string observed;
  std::optional<Kind> kind;  // a failed check of the report's own has none
  bool of_derivative = false;
};

struct Recording {
  std::string release;
  std::string folder;                     // of PyTorch
  std::vector<RecordedProgram> programs;  // those of compiled functions first
  std::string definitions;                // Python that defines the report's own ops
  std::optional<ReportsSymptom> symptom;
  std::string unreadable;  // why a part of it cannot run
  std::vector<std::string> notices;
  std::vector<std::string> differences;  // in what PyTorch does not promise and the report does not look at
  std::vector<std::string> left_out;
  std::vector<std::string> unchecked;  // calls that no case can hold
  bool has_derivative = false;
  bool asks_strides = false;
};

struct ReportSettings {
  std::string name;  // for messages
  Python python;
  std::vector<std::string> libraries;
  double seconds = 0;
  bool runs_as_written = true;
};

// Throws an InputError, with the line, for a report that has no code.
Recording record_report(const std::string& report, const ReportSettings& settings);

}  // namespace stridefuzz

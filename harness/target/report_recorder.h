// Runs a bug report in Python, and gives its tensor calls as cases.
#pragma once

#include "harness/cases/case.h"

namespace stridefuzz {

struct RecordedProgram {
  std::string target;
  Case recorded;
  std::vector<std::string> unchecked;  // "linalg_qr (line 5)"
  std::string in_question;             // an unchecked op that the report may be about
};

struct Recording {
  std::vector<RecordedProgram> programs;  // first the calls outside any compiled function
  std::vector<std::string> notices;
};

// Throws an InputError, with `name` and the line, for a report that cannot be read.
Recording record_report(const std::string& report, const std::string& name, const std::string& python,
                        std::span<const std::string> libraries, double seconds);

}  // namespace stridefuzz

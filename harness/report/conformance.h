// What all forms of a report show of a summary.
#pragma once

#include "harness/report/run_folder.h"
#include "harness/trace/kind.h"
#include "reference/program/op.h"

namespace stridefuzz {

enum class Agreement : uint8_t { NeverTried, Skipped, Agrees, Notes, Diverges };

inline constexpr std::string_view kAgreementNames[] = {"never tried", "skipped", "agrees", "notes only", "diverges"};
inline constexpr std::string_view kAgreementSigns[] = {"·", "–", "✓", "~", "✗"};

struct Cell {
  Agreement agreement = Agreement::NeverTried;
  int64_t calls = 0;
  int64_t skipped = 0;
};

// By family, then by name.
std::vector<const Op*> ops_in_order();

struct Row {
  std::string name;
  Family family;
  std::vector<Cell> cells;  // one for each target
};

// Every op that has a rule, and then those without one that the summary has counts for.
std::vector<Row> matrix_of(const Document& summary);

// "2 new, 20 known, 1 fixed, 0 flaky"
std::string status_counts(const Document& summary);

// The files of a report, from a summary that `unite` gave.
std::string junit_report(const Document& summary);
std::string markdown_report(const Document& summary);
std::string html_report(const Document& summary);

}  // namespace stridefuzz

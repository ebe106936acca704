// Fuzzes the case reader with raw bytes: it may only reject them, or give a case that prints and reads back the same.
#include "harness/program/parser.h"
#include "harness/program/printer.h"

using namespace stridefuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Case parsed;
  try {
    parsed = parse_case({reinterpret_cast<const char*>(data), size});
  } catch (const CaseError&) {
    return 0;
  }
  const std::string printed = print_case(parsed);
  if (!is_well_formed(parsed.program) || print_case(parse_case(printed)) != printed) std::abort();
  return 0;
}

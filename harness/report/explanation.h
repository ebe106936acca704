// A case, call by call and storage by storage: what the reference expects beside what a target shows.
#pragma once

#include "harness/oracle/executor.h"
#include "harness/program/case.h"
#include "harness/report/picture.h"

namespace stridefuzz {

// Without copies of what a target showed, it shows the reference's side alone.
std::string explanation(const Case& explained, std::span<const SeenTensor> copies, const Verdict& verdict,
                        Palette palette);

}  // namespace stridefuzz

// A case, call by call and storage by storage: what the reference expects beside what a target shows.
#pragma once

#include "harness/cases/case.h"
#include "harness/compare/judge.h"
#include "harness/explain/picture.h"

namespace stridefuzz {

// Without sightings, it shows the reference's side alone.
std::string explanation(const Case& explained, std::span<const Sighting> sightings, const Verdict& verdict,
                        Palette palette);

}  // namespace stridefuzz

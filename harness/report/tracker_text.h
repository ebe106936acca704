// A finding in words, and as Markdown that follows PyTorch's bug template. Nothing is ever posted.
#pragma once

#include "harness/findings/finding.h"

namespace stridefuzz {

// "`addmv` gives wrong values when `out` is non-contiguous"
std::string title_of(const Case& saved);

std::string tracker_text(const Finding& finding, std::string_view release);

}  // namespace stridefuzz

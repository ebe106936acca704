// A finding as Markdown that is ready for PyTorch's tracker. Nothing is ever posted.
#pragma once

#include "harness/triage/finding.h"

namespace stridefuzz {

std::string tracker_text(const Finding& finding, std::string_view release);

}  // namespace stridefuzz

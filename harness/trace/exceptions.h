// What is not asked of some ops that have no rule: by their schemas, or by an entry in exceptions.txt.
#pragma once

#include "harness/trace/snapshot.h"

namespace stridefuzz {

// Each gives the reason, or nothing if there is no such exception.
std::string_view why_never_called(const Op& op);
std::string_view why_only_on_eager(const Op& op);
std::string_view why_only_sampled(const Op& op);
std::string_view why_invalid(const Call& call, const Snapshot& before);
std::string_view why_it_may_refuse(const Op& op, const Snapshot& before);
std::string_view why_output_is_free(const Op& op, size_t output);
// Without `output`, of the gradients.
std::string_view why_values_are_free(const Call& call, std::optional<size_t> output, const Snapshot& before,
                                     int threads);

// By its tags, PyTorch leaves undefined what the op does on other layouts; and it is given such.
bool needs_contiguous_operands(const Op& op);
bool breaks_declared_needs(const Op& op, const Snapshot& before);

// Only an op of ATen can be declared to give undefined values.
bool may_leave_unwritten(const Op& op);

}  // namespace stridefuzz

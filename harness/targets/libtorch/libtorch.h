// The linked libtorch, without its headers.
#pragma once

#include <memory>

#include "harness/targets/runner.h"
#include "harness/targets/session.h"

namespace stridefuzz {

std::string libtorch_version();

// Loads a shared library that registers kernels. Throws an InputError with the loader's message.
void load_kernel_library(const std::string& path);

// The first one sets libtorch up for the whole process: one thread, no warnings, guarded memory.
// Without a budget, as for a benchmark of bare libtorch, it keeps its own allocator.
std::unique_ptr<Session> make_libtorch_session(std::optional<Budget> budget, const std::string& device = "");

// For the target `functionalize` or `lazy`.
std::unique_ptr<Runner> make_libtorch_runner(std::string_view target, Budget budget);

// The ATen overloads whose schema says that a result aliases an argument, or that are tagged as changing a layout in
// place or as the copying twin of a view.
std::vector<std::string> libtorch_view_ops();

bool libtorch_has(const Op& op);

// How the op's parameters differ from its schema, or nothing.
std::optional<std::string> schema_mismatch(const Op& op);

}  // namespace stridefuzz

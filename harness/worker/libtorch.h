// The libtorch of this process. It comes with a plug-in that is built for one PyTorch, and stays for good.
#pragma once

#include <memory>

#include "harness/os/breakpoints.h"
#include "harness/program/schema.h"
#include "harness/worker/plugin.h"
#include "harness/worker/setup.h"

namespace stridefuzz {

// Whether the build has made the plug-in for this Python, which is the default one if it is empty. A wheel has none.
bool has_prebuilt_plugin(const std::string& python);

// Loads the plug-in for this Python's PyTorch, and compiles it first if need be. If there can be none, it says why on
// stderr and gives false. Only the first call counts.
bool use_libtorch_of(const std::string& python);

// The plug-in for this Python's PyTorch, for another process to load. If there can be none, it says why on stderr and
// gives an empty path.
std::string plugin_for(const std::string& python);

// For a further process of the same run. Throws a TargetError if it does not load.
void load_plugin(const std::string& path);

// Of the default Python's PyTorch. Throws a TargetError if it has none.
std::string default_release();

// The rest throws a TargetError unless a plug-in is loaded, or one can be for the default Python.
plugin::Libtorch& libtorch();
std::string libtorch_version();
std::string libtorch_folder();

// For good. Throws an InputError if a library does not load.
void load_into_libtorch(std::span<const std::string> libraries);

inline constexpr const char* kLibtorchFile = "/libtorch_cpu.so";

// From now on, this process and its forks watch the blocks of libtorch, and of the libraries that they load.
void watch_libtorch(ReachedBlocks& reached);

// Every op that the dispatcher has now, in any namespace.
std::vector<OpListing> libtorch_ops();

// Without a budget, as for a benchmark of bare libtorch, it keeps libtorch's own allocator.
std::unique_ptr<Session> make_libtorch_session(std::optional<Budget> budget, const std::string& device = "",
                                               uint8_t fill = 0);
// For the target `eager`, `functionalize` or `lazy`.
std::unique_ptr<Runner> make_libtorch_runner(std::string_view target, Budget budget, uint8_t fill);

}  // namespace stridefuzz

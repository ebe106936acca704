// Reading, writing and locking files. Failures throw a std::system_error that names the file.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "harness/os/descriptor.h"

namespace stridefuzz {

std::string read_file(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);

// Only a durable file is sure to survive a power cut.
enum class Durability : uint8_t { Durable, Disposable };

// Whatever happens meanwhile, the file is then either as it was or complete. Makes missing folders.
void write_file_atomically(const std::filesystem::path& path, std::string_view contents,
                           Durability durability = Durability::Durable);

// Makes the file, and missing folders.
void append_to_file(const std::filesystem::path& path, std::string_view contents);

// A link that leads nowhere takes a name too.
inline bool is_taken(const std::filesystem::path& path) { return exists(std::filesystem::symlink_status(path)); }
inline bool is_plain_file(const std::filesystem::path& path) {
  return is_regular_file(std::filesystem::symlink_status(path));
}

// For output that can be thrown away. A folder that is there already is left as it is.
void make_folder_that_git_ignores(const std::filesystem::path& folder);

enum class Lock : uint8_t { Shared, Exclusive };

// Holds the lock until the descriptor is closed or its processes die. Not open if someone else has it.
Descriptor try_lock_folder(const std::filesystem::path& folder, Lock lock);

// A path, or a name on PATH.
std::optional<std::filesystem::path> find_program(const std::string& name);

// Empty if it is not set.
std::string environment_variable(const char* name);

// As in ./run.
std::filesystem::path cache_folder();

// The folder of the running executable.
std::filesystem::path executable_folder();

}  // namespace stridefuzz

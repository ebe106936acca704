// The compact form of a program, for libFuzzer's inputs and for passing programs between processes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reference/program/program.h"

namespace stridefuzz {

// The bytes "\x89SF", then this. Ops are stored by a hash of their name, so inputs survive changes to the op table.
inline constexpr uint8_t kInputFormat = 1;

// FNV-1a. Stored inputs and the ids of findings depend on it.
uint32_t stable_hash(std::string_view text);

// Tells a file that has been damaged or edited.
std::string checksum_of(std::string_view contents);

bool is_encoded(std::string_view bytes);

void encode_program(const Program& program, std::string& bytes);
std::string encode_program(const Program& program);

// False, and an unspecified program, for bytes that are cut short or are no well-formed program.
bool decode_program(std::string_view bytes, Program& program);

}  // namespace stridefuzz

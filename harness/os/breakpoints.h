// Tells which blocks of a stock library run, by breakpoints that each go off once. At first only the entries of
// functions have one. A function's other blocks get theirs when it is entered, so code that never runs is never
// disassembled.
#pragma once

#include <array>
#include <atomic>
#include <span>
#include <string>
#include <vector>

namespace stridefuzz {

// What all processes of a campaign have reached. It is shared, and only the pages that are touched take memory.
struct ReachedBlocks {
  // A place is the number of a library, followed by this many bits of an offset in its code.
  static constexpr int kOffsetBits = 29;
  static constexpr size_t kMostLibraries = size_t{1} << (32 - kOffsetBits);

  std::atomic<size_t> count;
  std::array<std::atomic<uint32_t>, size_t{1} << 22> in_order;
  // The blocks of the functions that have been entered, so that no process disassembles one again. A place that is not
  // written yet is 0.
  std::atomic<size_t> listed_count;
  std::array<std::atomic<uint32_t>, size_t{1} << 23> listed;
  std::array<std::atomic<uint8_t>, size_t{1} << 29> bits;  // by place
};

// For good, in this process and its forks. Each process must give a library the same number. Throws a
// std::runtime_error that says why it cannot work; the library then runs as it did.
void watch_blocks(ReachedBlocks& reached, size_t number, const std::string& library);

// Throws as watch_blocks would, but changes no code.
void check_that_blocks_can_be_watched(const std::string& library);

// Null unless this process watches any library.
ReachedBlocks* watched_blocks();

// How many blocks this process has been the first to reach, since this was last asked.
int64_t take_new_blocks();

// For a target in Python, whose lines stand in for blocks. Gives how many no process had reached.
int64_t note_lines(ReachedBlocks& reached, std::span<const uint32_t> lines);

// Takes out the breakpoints that other processes have met, so that a fork does not meet them all again.
void catch_up_on_blocks();

// Those of library 0, as the addresses that `nm` and `addr2line` know.
std::vector<uint64_t> addresses_in(const ReachedBlocks& reached, const std::string& library);

}  // namespace stridefuzz

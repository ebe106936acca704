// Compares what is expected with what a target shows.
#pragma once

#include <tuple>

#include "harness/trace/about.h"
#include "harness/trace/contract.h"
#include "harness/trace/snapshot.h"

namespace stridefuzz {

struct Divergence {
  size_t position = 0;  // of the call
  Kind kind = Kind::Crash;
  std::string detail;
  bool half_done = false;  // the target refused the call, but had changed its operand by then
  std::string origin;      // of a refusal: see Raised

  Aspect aspect = Aspect::Survival;
  Site site = 0;
  uint64_t digest = 0;      // of what the target showed there, less what has no right value
  bool of_resized = false;  // it comes from the strides that a resized out was given
  Subject subject;

  About about() const { return {aspect, subject}; }
  bool is_about_the_same(const Divergence& other) const { return aspect == other.aspect && site == other.site; }
  bool shows_the_same(const Divergence& other) const { return is_about_the_same(other) && digest == other.digest; }
  // The process is dead, or its memory may be corrupt.
  bool is_unsafe() const { return kind <= Kind::OutOfBounds && !half_done; }

  auto fields() {
    return std::tie(position, kind, detail, half_done, origin, aspect, site, digest, of_resized, subject);
  }
};

using Divergences = std::vector<Divergence>;

// Every difference that the contract knows, the worst first. Tensors are matched by their order.
Divergences compare(const Snapshot& expected, const Snapshot& observed, const Contract& contract);

// Of the tensor at this position.
Subject subject_of(const Snapshot& expected, size_t tensor);

void sort_worst_first(Divergences& divergences, const Contract& contract);

// No later call could tell the two apart by their layouts.
bool have_same_layout(const TensorState& expected, const TensorState& observed);

// A refused call may leave a tensor that it was to write resized, but not like this.
bool is_left_unsafe(const TensorState& expected, const TensorState& observed);

}  // namespace stridefuzz

#include "harness/trace/compare_calls.h"

#include <fmt/format.h>

#include "harness/program/encoding.h"
#include "harness/program/op_table.h"
#include "harness/program/printer.h"
#include "harness/trace/exceptions.h"
#include "reference/model/cursor.h"

namespace stridefuzz {
namespace {

using View = CallState::View;

uint64_t digest_of_bytes(std::span<const uint8_t> bytes) {
  return stable_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::string_view name_of_operand(const View& operand) {
  return operand.param != nullptr ? operand.param->name : "the incoming gradient";
}

Subject subject_of_output(const Op& op, const CallState& after, size_t output) {
  const View* view = outputs_of(op, after)[output];
  const Param* param = view->is_written() ? view->param : after.are_gradients ? after.operands[output].param : nullptr;
  return param != nullptr ? Subject{.operand = std::string(param->name)}
                          : Subject{static_cast<int32_t>(view - after.results.data())};
}

class EffectComparison {
 public:
  EffectComparison(const Effects& effects, const Contract& contract)
      : op_(effects.op), before_(effects.before), right_(effects.right), seen_(effects.seen), contract_(contract) {}

  Divergences run() && {
    if (seen_.refusal) {
      report(Kind::Refuses, Aspect::Refusal, 0, "the call is refused: " + seen_.refusal->message, 0);
    } else if (seen_.results.size() != right_.results.size()) {
      report(Kind::Shape, Aspect::Count, 0,
             fmt::format("there are {} results; expected {}", seen_.results.size(), right_.results.size()));
    } else {
      if (seen_.has_stray_write) report(Kind::OutOfBounds, Aspect::Cells, -1, "memory beside a storage was written to");
      check_outputs();
      for (size_t i = 0; i < seen_.results.size(); ++i) check_aliasing(i);
      for (size_t i = 0; i < before_.storages.size() && contract_.has_memory(); ++i) check_other_cells(i);
    }
    std::ranges::stable_partition(found_, [](const Divergence& each) { return !each.of_resized; });
    return std::move(found_);
  }

 private:
  void report(Kind kind, Aspect aspect, Site site, std::string detail, std::optional<uint64_t> digest = std::nullopt) {
    if (!contract_.compares(kind)) return;
    const uint64_t shown = digest.value_or(stable_hash(detail));
    found_.push_back({0, kind, std::move(detail), false, seen_.refusal ? seen_.refusal->origin : "", aspect, site,
                      shown, false, subject_});
  }

  void check_outputs() {
    const std::vector<const View*> wanted = outputs_of(op_, right_);
    const std::vector<const View*> found = outputs_of(op_, seen_);
    for (size_t i = 0; i < wanted.size(); ++i) {
      // A result that eager leaves out is one that nobody reads.
      if (!contract_.is_exact() && wanted[i]->is_absent()) continue;
      subject_ = subject_of_output(op_, seen_, i);
      const auto differs = [&](Kind kind, Aspect aspect, const std::string& has, const std::string& expected) {
        report(kind, aspect, static_cast<Site>(i),
               fmt::format("{} has {}; expected {}", label_of_output(op_, seen_, i), has, expected));
      };
      const View& view = *found[i];
      if (contract_.is_exact() && !seen_.are_gradients && !why_output_is_free(op_, i).empty() &&
          view.sizes != wanted[i]->sizes)
        continue;
      if (contract_.has_memory() && !seen_.is_inside(view)) {
        differs(Kind::OutOfBounds, Aspect::Bounds, to_text(view), "a layout inside its storage");
      } else if (contract_.has_memory() && !view.is_empty() && seen_.storages[view.storage].data.empty()) {
        differs(Kind::OutOfBounds, Aspect::Bounds, "a storage without memory", "one with it");
      } else if (view.sizes != wanted[i]->sizes) {
        differs(Kind::Shape, Aspect::Layout, "sizes=" + to_text(view.sizes), to_text(wanted[i]->sizes));
      } else if (view.dtype != wanted[i]->dtype) {
        differs(Kind::Shape, Aspect::DType, fmt::format("dtype {}", name_of(view.dtype)),
                std::string(name_of(wanted[i]->dtype)));
      } else if (const std::optional<Layout> layout = promised_layout(view, *wanted[i]);
                 layout && !address_same_cells(*layout, view)) {
        differs(Kind::Strides, Aspect::Layout, to_text(view), to_text(*layout));
        if (contract_.compares(Kind::Strides))
          found_.back().of_resized = view.is_written() && as_given(view).sizes != view.sizes;
      }
    }
  }

  const View& as_given(const View& operand) const { return before_.operands[&operand - seen_.operands.data()]; }

  // The twin says nothing of layouts, but an operand that is written keeps its own unless it has to be resized.
  std::optional<Layout> promised_layout(const View& seen, const View& right) const {
    if (!contract_.is_exact())
      return Layout{right.sizes, right.strides, seen.is_written() ? right.storage_offset : seen.storage_offset};
    if (!seen.is_written()) return std::nullopt;
    const View& given = as_given(seen);
    return given.sizes == seen.sizes ? std::optional<Layout>(given) : std::nullopt;
  }

  void check_aliasing(size_t index) {
    const Schema& schema = schema_of(op_);
    const View& result = seen_.results[index];
    // An op that is made of others is free to return what one of them does.
    const bool is_free = schema.has_tag("composite") || schema.has_tag("maybe_aliasing_or_mutating") ||
                         schema.returns_written || result.is_empty() || seen_.are_gradients;
    if (is_free) return;
    subject_ = {static_cast<int32_t>(index)};
    const auto shares = [&](std::string_view other) {
      report(Kind::Aliasing, Aspect::Storage, static_cast<Site>(index),
             fmt::format("result {} lies in the storage of {}, which the schema does not declare", index, other));
    };
    for (const View& operand : seen_.operands) {
      if (operand.storage == result.storage && !operand.is_written()) return shares(name_of_operand(operand));
    }
    for (size_t i = 0; i < index; ++i) {
      if (seen_.results[i].storage == result.storage && !seen_.results[i].is_empty())
        return shares(fmt::format("result {}", i));
    }
  }

  // Marks the bytes of the storage that the call may write.
  std::vector<bool> writable_bytes(size_t storage) const {
    std::vector<bool> writable(before_.storages[storage].data.size());
    for (size_t i = 0; i < before_.operands.size(); ++i) {
      const View& given = before_.operands[i];
      if (given.storage != storage || !given.is_written()) continue;
      const int64_t size = itemsize(given.dtype);
      if (given.sizes != seen_.operands[i].sizes) {
        std::fill(writable.begin() + std::min(given.storage_offset * size, std::ssize(writable)), writable.end(), true);
        continue;
      }
      Cursor cursor(given);
      for (int64_t left = given.numel(); left > 0; --left, cursor.next())
        std::fill_n(writable.begin() + (cursor.cell() * size), size, true);
    }
    return writable;
  }

  void check_other_cells(size_t storage) {
    const auto first = std::ranges::find(before_.operands, storage, &View::storage);
    const View& after = seen_.operands[first - before_.operands.begin()];
    const std::vector<uint8_t>& old_bytes = before_.storages[storage].data;
    const std::vector<uint8_t>& new_bytes = seen_.storages[after.storage].data;
    const auto site = static_cast<Site>(storage);
    subject_ = {.operand = first->param != nullptr ? std::string(first->param->name) : ""};
    if (!first->is_written() && static_cast<const Layout&>(*first) != after) {
      return report(Kind::Aliasing, Aspect::Layout, site,
                    fmt::format("{} is given {}, though the schema declares it read-only", name_of_operand(*first),
                                to_text(after)));
    }
    if (old_bytes == new_bytes) return;
    const std::vector<bool> writable = writable_bytes(storage);
    size_t at = 0;
    while (at < std::min(old_bytes.size(), new_bytes.size()) && (writable[at] || old_bytes[at] == new_bytes[at])) ++at;
    if (at == std::min(old_bytes.size(), new_bytes.size())) return;
    const auto cell = static_cast<int64_t>(at) / itemsize(first->dtype);
    if (std::ranges::find(writable, true) != writable.end() || first->is_written()) {
      report(Kind::Values, Aspect::Cells, site,
             fmt::format("cell {} of the storage of {} is written, though it is no element of that", cell,
                         name_of_operand(*first)));
    } else if (!schema_of(op_).has_tag("maybe_aliasing_or_mutating")) {
      report(Kind::Aliasing, Aspect::Cells, site,
             fmt::format("{} is written, though the schema declares it read-only", name_of_operand(*first)));
    }
  }

  const Op& op_;
  const CallState& before_;
  const CallState& right_;
  const CallState& seen_;
  const Contract& contract_;
  Subject subject_;  // the tensor that is being checked
  Divergences found_;
};

}  // namespace

std::vector<const View*> outputs_of(const Op& op, const CallState& after) {
  std::vector<const View*> outputs;
  for (const View& operand : after.operands) {
    if (operand.is_written()) outputs.push_back(&operand);
  }
  if (schema_of(op).returns_written) return outputs;
  for (const View& result : after.results) outputs.push_back(&result);
  return outputs;
}

std::string label_of_output(const Op& op, const CallState& after, size_t output) {
  const View* view = outputs_of(op, after)[output];
  if (view->is_written()) return std::string(view->param->name);
  if (after.are_gradients) return fmt::format("the gradient of {}", name_of_operand(after.operands[output]));
  return after.results.size() == 1 ? "the result" : fmt::format("result {}", view - after.results.data());
}

Divergences compare_effects(const Effects& effects, const Contract& contract) {
  return EffectComparison(effects, contract).run();
}

OutputValues values_of_outputs(const Op& op, const CallState& after) {
  OutputValues values;
  if (after.refusal || !after.excuse.empty()) return values;
  for (const View* output : outputs_of(op, after))
    values.push_back(after.is_inside(*output) ? after.values(*output) : Values{output->dtype});
  return values;
}

std::string wrong_element_text(const ValueTrial& trial, const ValueVerdict& verdict, ElementAt place,
                               std::string_view label) {
  const auto text_in = [&](const OutputValues& outputs) {
    return to_text(outputs[place.output].elements[place.element], outputs[place.output].dtype);
  };
  return fmt::format("element {} of {} is {}; expected {}{}", place.element, label, text_in(trial.seen),
                     text_in(trial.right), verdict.needed_plain_values ? ", and plain values differ too" : "");
}

Divergence wrong_values(const Op& op, const CallState& seen, size_t output, std::string detail) {
  return {.kind = Kind::Values,
          .detail = std::move(detail),
          .aspect = Aspect::Elements,
          .site = static_cast<Site>(output),
          .digest = digest_of_bytes(seen.packed(*outputs_of(op, seen)[output])),
          .subject = subject_of_output(op, seen, output)};
}

}  // namespace stridefuzz

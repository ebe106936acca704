// What a call or a program leaves behind: layouts, aliasing, values and refusals. The reference and every target
// give the same type.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/trace/values.h"
#include "reference/program/interpreter.h"

namespace stridefuzz {

// Where in a program a tensor was observed. It means the same on every target and in every process.
using Site = int64_t;

inline constexpr int kSiteBits = 24;
constexpr Site site_of(int64_t step, int64_t index) { return (step << kSiteBits) | index; }

struct StorageState {
  int64_t name = 0;  // equal for tensors that share it
  int64_t nbytes = 0;
  std::span<const uint8_t> bytes;    // empty on a target without memory
  std::span<const uint8_t> defined;  // the bits that have a right value; empty if all do
  bool has_stray_write = false;      // memory beside it has changed
  bool resizable = true;
  std::shared_ptr<const void> owner;  // of the bytes; without one, they last until their source runs again

  void own(std::vector<uint8_t> new_bytes);
};

// How much of an expected tensor a target must match. A rule tells more than a run of the plain twin or of eager.
enum class Promised : uint8_t {
  Everything,  // its conjugate and negative bits, and whether it is an operand itself
  Layout,
  Cells,    // any layout that addresses the same ones
  Strides,  // likewise, at any offset
  Sizes,
  AnySizes,  // but with the same sizes, all that `Sizes` asks
  Nothing
};

enum class Sharing : uint8_t {
  AsNamed,
  Apart,  // from the operands that are only read, and from earlier results
  Any
};

struct TensorState : Layout {
  DType dtype = DType::UInt8;
  bool conj = false;
  bool neg = false;
  int64_t identity = 0;  // equal for two names of one tensor
  StorageState storage;
  Site site = 0;
  // Of an operand of a call without a rule; of a gradient, that of its operand.
  const Param* param = nullptr;
  bool has_unknown_dtype = false;

  // Only in an expected snapshot.
  std::string_view label;  // "the result", "self"; empty for a tensor that stands for its whole storage
  Promised promised = Promised::Everything;
  Sharing sharing = Sharing::AsNamed;
  bool promises_storage = true;  // all cells of it, and not only the tensor's elements
  bool is_inner_view = false;    // a view of a tensor that the program made
  bool has_overflowed = false;   // so any layout of the same cells is right
  bool is_written = false;       // by the call
  bool is_resized = false;       // an operand that the call has to resize

  // How a target shows None, or an undefined tensor, among the results.
  bool is_absent() const { return dtype == DType::UInt8 && sizes == Ints{0}; }
  bool is_out() const { return param != nullptr && param->is_out(); }
};

// An exception of the target's, or the reference's refusal.
struct Raised {
  ErrorClass error = ErrorClass::Runtime;
  std::string message;             // one line; of the reference, the reason
  std::string origin;              // the function that raised it, if that is known
  std::vector<std::string> types;  // in Python: its class, then those that it derives from or was wrapped in
  std::string declared;            // the reason of the back end's author, if an entry covers it
};

struct StorageHash {
  std::span<const uint8_t> bytes;
  std::string digest;
};

struct Snapshot {
  std::optional<Raised> refusal;
  int32_t result_count = 0;
  int64_t answer = 0;  // of a query
  // Of a call: the results, the operands, and any incoming gradients. Of a program: the declarations, then the results.
  std::vector<TensorState> tensors;
  std::vector<StorageHash> hashes;
  int64_t graph = 0;           // equal for programs of a batch that were compiled together
  int64_t new_lines = 0;       // of Python, that its graph was the first to run
  bool are_gradients = false;  // the results are those of a call's backward pass, one for each operand
  std::string_view excuse;     // why the call could not be observed

  // Only in an expected snapshot.
  std::string_view subject = "the call";
  bool is_end_state = false;  // of a whole program
  bool may_refuse = false;    // any refusal is right
  int64_t most_elements = Budget{}.elements;

  // Of a call.
  std::span<const TensorState> results() const { return std::span(tensors).first(result_count); }
  std::span<const TensorState> operands() const { return std::span(tensors).subspan(result_count); }

  bool has_stray_write() const;
  // For each tensor that lies in the storage of that name.
  void replace(const StorageState& storage);
};

// With the reference's own numbers as the names of its storage and of itself.
void describe(const Tensor& tensor, TensorState& state);

// Every element lies inside the storage.
bool is_inside_storage(const TensorState& tensor);

// The bytes of each element, in row-major order. None if it has no memory, or reaches past it.
std::vector<uint8_t> packed(const TensorState& tensor);
// With NaN and the infinities, which the reference's own numbers leave out.
Values values_of(const TensorState& tensor);
// A copy of its storage in which it has these elements.
StorageState with_elements(const TensorState& tensor, std::span<const uint8_t> elements);

// "result 2". The text lasts as long as the process.
std::string_view lasting_label(std::string label);

// Replaces one side's own names for storages and tensors by the site at which each was first seen. Two sides then have
// the same aliasing just when they have the same names.
class Naming {
 public:
  void apply(TensorState& tensor);
  // Forgets what was first seen in this step or later.
  void rewind(size_t step);
  std::optional<int64_t> storage_named(Site name) const;

 private:
  using Names = std::vector<std::pair<int64_t, Site>>;
  Names storages_;
  Names identities_;
};

}  // namespace stridefuzz

#include "harness/oracle/targets.h"

#include <fmt/format.h>

#include <map>
#include <regex>

#include "harness/oracle/scatter_add.h"
#include "harness/os/embedded.h"
#include "harness/program/case.h"
#include "harness/program/op_table.h"
#include "harness/program/spelling.h"
#include "harness/program/usage.h"
#include "harness/trace/exceptions.h"

namespace stridefuzz {
namespace {

bool any_op(const Op& /*op*/) { return true; }

// What a shrunk storage does is eager's business.
bool tensor_op(const Op& op) { return op.family != Family::Storage; }

// PyTorch documents that a tensor of cuts stays on the CPU, but a device gets every operand.
bool device_op(const Op& op) { return tensor_op(op) && !op.find(Role::CutsTensor); }

// The layout of a result cannot follow from values that a meta tensor does not have.
bool meta_op(const Op& op) { return device_op(op) && !op.find(Role::StartTensor); }

// A traced function gives tensors and takes no storages. The schemas of unchecked views hide that they alias, so a
// compiler is free to copy.
bool traceable_op(const Op& op) {
  if (!op.has_rule()) return schema_of(op).returns_only_tensors;
  return tensor_op(op) && op.family != Family::Query && op.family != Family::UncheckedView && !op.find(Role::Storage);
}

bool traceable_device_op(const Op& op) { return traceable_op(op) && device_op(op); }

// Hashing a storage has nothing to do with the op.
bool ruled_traceable_op(const Op& op) { return op.has_rule() && traceable_op(op); }

// Its result does not depend on where its operands' elements lie, which a transform is free to change.
bool logical_op(const Op& op) {
  return traceable_op(op) && meta_op(op) &&
         !(op.has_rule() && (looks_at_layout(op) || op.wants.pairs || op.name.starts_with("view_copy.dtype")));
}

// vmap documents that it has no out= ops.
bool batchable_op(const Op& op) { return logical_op(op) && std::ranges::none_of(op.params, &Param::is_out); }

// Such an op does to tangents what it does to values. Forward AD has no out= ops either.
bool linear_op(const Op& op) {
  constexpr Family kMoving[] = {Family::View, Family::ViewCopy, Family::Scatter, Family::Copy, Family::Rearranging};
  constexpr std::string_view kOthers[] = {"add.Tensor", "add_.Tensor", "sub.Tensor", "sub_.Tensor",
                                          "mul.Scalar", "mul_.Scalar", "neg",        "neg_",
                                          "copy_",      "zero_",       "where.self"};
  const bool moves =
      std::ranges::count(kMoving, op.family) > 0 && !op.find(Role::Value) && !op.name.starts_with("detach");
  return batchable_op(op) && (moves || std::ranges::count(kOthers, op.name) > 0);
}

// A leaf that requires a gradient cannot be written.
bool differentiable_op(const Op& op) { return op.has_rule() ? is_differentiable_view(op) : !op.written_param(); }

constexpr int kPlenty = 1 << 30;
// clang-format off
constexpr Pace kNative{.shape = {}, .starting_inputs = kPlenty, .reviews = kPlenty,
                       .minimizing_share = kPlenty, .baseline_share = 64,
                       .brief_patience = 0.005, .write_up_seconds = 1, .tries = kPlenty, .polish = kPlenty,
                       .neighbours = 1200};
constexpr Pace kFast{.candidates = 4, .batch = 64, .starting_inputs = 4000, .sweep_share = 50, .patience = 5,
                     .brief_patience = 0.5, .tries = 12, .polish = 200};
constexpr Pace kQuick{.candidates = 24, .batch = 32, .starting_inputs = 1000, .sweep_share = 800, .patience = 10,
                      .brief_patience = 0.5, .tries = 12, .polish = 60};
constexpr Pace kSlow{.candidates = 400, .batch = 8, .starting_inputs = 64, .sweep_share = 16000, .patience = 60,
                     .brief_patience = 3, .write_up_seconds = 1.5, .tries = 2, .polish = 5};
constexpr Pace kBatched{.candidates = 400, .batch = 96, .starting_inputs = 64, .sweep_share = 16000, .patience = 60,
                        .brief_patience = 15, .write_up_seconds = 3, .tries = 2, .polish = 8, .width = 4};
constexpr Pace kBuilt{.candidates = 400, .batch = 16, .starting_inputs = 16, .sweep_share = 16000, .patience = 60,
                      .brief_patience = 15, .write_up_seconds = 3, .tries = 2, .polish = 5, .width = 3};
// clang-format on

constexpr Severity kNote = Severity::Note;
constexpr Severity kIgnored = Severity::Ignored;

// What is not named is an error.
constexpr Contract kDevice{.error_class = kNote, .cosmetic = kNote};
constexpr Contract kLayoutsOnly{.values = kIgnored, .accepts = kNote, .error_class = kNote, .cosmetic = kNote};
constexpr Contract kDecomposed{.accepts = kNote, .strides = kNote, .error_class = kNote, .cosmetic = kNote};
constexpr Contract kFunctional{
    .aliasing = kNote, .accepts = kNote, .strides = kNote, .error_class = kNote, .cosmetic = kNote};
constexpr Contract kTraced{
    .accepts = kNote, .strides = kNote, .error_class = kNote, .cosmetic = kNote, .tracks_strides = true};
constexpr Contract kCompiled{.accepts = kNote,
                             .strides = kNote,
                             .error_class = kNote,
                             .cosmetic = kNote,
                             .views_by_order = true,
                             .tracks_strides = true};
constexpr Contract kValuesOnly{
    .aliasing = kIgnored, .accepts = kNote, .strides = kIgnored, .error_class = kIgnored, .cosmetic = kIgnored};
constexpr Contract kValidCallsOnly{
    .aliasing = kIgnored, .accepts = kIgnored, .strides = kIgnored, .error_class = kIgnored, .cosmetic = kIgnored};

std::vector<Target> make_table() {
  using enum Style;
  const std::vector<std::string_view> below_inductor{"fake", "functionalize", "aot-eager"};
  using namespace setting;
  const std::vector<std::string_view> of_compilers{kSpelling, kBackward, kAgain};
  // clang-format off
  return {
      {.name = "eager", .summary = "the CPU kernels", .takes = any_op, .in_libtorch = true, .pace = kFast,
       .linked_pace = kNative},
      {.name = "device:NAME", .summary = "another device, such as device:cuda or one that --load brings",
       .contract = kDevice, .takes = device_op, .in_libtorch = true, .recipes = {"device"}, .pace = kFast},
      {.name = "autograd", .summary = "the gradients of views, and of ops without a rule", .contract = kValidCallsOnly,
       .style = Gradients, .takes = differentiable_op, .in_libtorch = true, .pace = kFast,
       .linked_pace = kNative},
      {.name = "meta", .summary = "the meta device", .contract = kLayoutsOnly, .takes = meta_op, .in_libtorch = true,
       .recipes = {"device"}, .argument = "meta", .pace = kFast},
      {.name = "fake", .summary = "fake tensors", .contract = kLayoutsOnly, .takes = tensor_op, .recipes = {"fake"},
       .pace = kQuick, .settings = {kAgain}},
      {.name = "symbolic", .summary = "the layouts that symbolic shapes predict, on several shapes",
       .contract = kLayoutsOnly, .style = Whole, .takes = traceable_op, .recipes = {"dynamic", "symbolic"},
       .layers = {"fake"}, .pace = kSlow, .compiles = true, .turns = Turns::Shapes, .settings = {kSpelling}},
      {.name = "decomp", .summary = "the Python decompositions, on real tensors", .contract = kDecomposed,
       .takes = tensor_op, .recipes = {"decomp"}, .pace = kQuick},
      {.name = "functionalize", .summary = "functionalization", .contract = kFunctional, .style = Whole,
       .takes = traceable_op, .in_libtorch = true, .recipes = {"functionalize"}, .pace = kQuick,
       .rebuilt = Rebuilt::Sharing},
      {.name = "export", .summary = "torch.export, lowered to core ATen", .contract = kFunctional, .style = Whole,
       .takes = traceable_op, .recipes = {"export"}, .layers = {"fake", "functionalize"}, .pace = kSlow,
       .rebuilt = Rebuilt::Sharing, .compiles = true, .settings = {kSpelling}},
      {.name = "aot-eager", .summary = "torch.compile with AOTAutograd alone", .contract = kTraced,
       .style = Whole, .takes = traceable_op, .recipes = {"compile"}, .argument = "aot_eager",
       .layers = {"fake", "functionalize"}, .pace = kSlow, .compiles = true, .settings = of_compilers},
      {.name = "inductor", .summary = "torch.compile", .contract = kCompiled, .style = Whole, .takes = traceable_op,
       .recipes = {"compile"}, .argument = "inductor", .layers = below_inductor, .pace = kBatched, .compiles = true,
       .batches = true, .vectorizes = true, .settings = {kSpelling, kBackward, kAgain, kMode, kOptions}},
      {.name = "inductor-dynamic", .summary = "torch.compile with dynamic shapes, on several shapes",
       .contract = kCompiled, .style = Whole, .takes = traceable_op, .recipes = {"dynamic"},
       .layers = {"fake", "functionalize", "aot-eager", "inductor"}, .pace = kBuilt, .compiles = true,
       .vectorizes = true, .turns = Turns::Shapes, .settings = of_compilers},
      {.name = "compile:NAME", .summary = "torch.compile with a back end that --load registers", .contract = kCompiled,
       .style = Whole, .takes = traceable_op, .recipes = {"compile"}, .layers = below_inductor, .pace = kSlow,
       .compiles = true, .settings = of_compilers},
      {.name = "vmap", .summary = "torch.vmap", .contract = kValuesOnly, .style = Whole, .takes = batchable_op,
       .recipes = {"vmap"}, .pace = kQuick, .turns = Turns::Examples,
       .settings = {kSpelling, kExamples, kInDims, kOutDim}},
      {.name = "jvp", .summary = "forward-mode AD", .contract = kValuesOnly, .style = Whole, .takes = linear_op,
       .recipes = {"layouts", "jvp"}, .pace = kQuick, .turns = Turns::Tangents, .settings = {kSpelling, kTangents}},
      {.name = "lazy", .summary = "lazy tensors on the TorchScript back end", .contract = kValuesOnly, .style = Whole,
       .takes = traceable_device_op, .in_libtorch = true, .recipes = {"lazy", "moved"}, .layers = {"functionalize"},
       .pace = kSlow, .rebuilt = Rebuilt::AllButPlain, .leaks = true},
      {.name = "xla", .summary = "torch_xla", .contract = kValuesOnly, .style = Whole, .takes = traceable_device_op,
       .recipes = {"xla", "moved"}, .layers = {"functionalize"}, .pace = kSlow, .rebuilt = Rebuilt::AllButPlain},
      {.name = "storage-hash", .summary = "hash_storage on the storages of a program", .contract = kValidCallsOnly,
       .style = Whole, .takes = ruled_traceable_op, .recipes = {"storage_hash"}, .pace = kSlow,
       .compiles = true, .vectorizes = true}};
  // clang-format on
}

constexpr std::string_view kPlaceholder = "NAME";

// "device:cuda" from "device:NAME". Findings keep pointers to it.
const Target& instance_of(const Target& pattern, std::string_view name) {
  static std::map<std::string, Target, std::less<>> instances;
  const std::string argument(name.substr(name.find(':') + 1));
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == ':' || c == '-'; };
  if (argument.empty() || argument == kPlaceholder || !std::all_of(argument.begin(), argument.end(), is_plain))
    throw InputError(fmt::format("target '{}': expected a name of letters and digits after the colon", name));
  Target& made = instances.try_emplace(std::string(name), pattern).first->second;
  made.name = name;
  made.argument = argument;
  return made;
}

}  // namespace

bool looks_at_layout(const Op& op) {
  return op.find(Role::Strides) || op.base_name().starts_with("resize_") || op.name.starts_with("view.dtype");
}

std::string recipe_named(std::string_view name) {
  // Recipes are laid end to end, so one needs no import of another.
  std::string text(embedded_file(fmt::format("python/stridefuzz/recipes/{}.py", name)));
  const size_t at = text.find("\nfrom stridefuzz.");
  return at == std::string::npos ? text : text.erase(at, text.find('\n', at + 1) + 1 - at);
}

std::span<const Target> all_targets() {
  static const std::vector<Target> table = make_table();
  return table;
}

const Target& target_named(std::string_view name) {
  std::string dashed(name);  // torch.compile's spelling, aot_eager, is the one that people know
  std::replace(dashed.begin(), dashed.end(), '_', '-');
  std::vector<std::string_view> names;
  for (const Target& target : all_targets()) {
    const size_t colon = target.name.find(':');
    if (colon != std::string::npos && name.starts_with(target.name.substr(0, colon + 1)))
      return instance_of(target, name);
    if (target.name == dashed) return target;
    names.push_back(target.name);
  }
  const std::string hint = suggestion(name, names);
  throw InputError(
      fmt::format("unknown target '{}'{}", name, hint.empty() ? "; `stridefuzz targets` lists them" : hint));
}

const Target& as_whole(const Target& target, Turns turns) {
  static std::map<std::pair<const Target*, Turns>, Target> made;
  if (target.style == Style::Whole && target.turns == turns) return target_named(target.name);
  Target& whole = made.try_emplace({&target, turns}, target).first->second;
  whole.style = Style::Whole;
  whole.takes = traceable_op;
  whole.linked_pace.reset();
  whole.turns = turns;
  whole.batches = false;
  return whole;
}

const Target& plain_aot_autograd() {
  static const Target plain = [] {
    Target made = target_named("compile:plain_aot_autograd");
    made.recipes.insert(made.recipes.begin(), "plain_aot_autograd");
    return made;
  }();
  return plain;
}

bool is_device_name(const std::string& name) { return std::regex_match(name, std::regex(R"(\w+(:\d+)?)")); }

bool is_a_device(const Target& target) { return recipe_of(target).find("\nDEVICE = ") != std::string::npos; }

std::string recipe_of(const Target& target, std::string_view device) {
  std::string text = device.empty() ? "" : fmt::format("\nDEVICE = \"{}\"\n", device);
  for (const std::string_view name : target.recipes)
    text += fmt::format("{}{}", text.empty() ? "" : "\n\n", recipe_named(name));
  const size_t at = text.find(fmt::format("\"{}\"", kPlaceholder));
  return at == std::string::npos ? text : text.replace(at + 1, kPlaceholder.size(), target.argument);
}

OpPool op_pool(const Target& target, std::span<const std::string> names) {
  OpPool pool = names.empty() ? all_callable_ops() : OpPool{};
  for (const std::string& name : names) {
    const std::vector<const Op*> ops = ops_named(name);
    if (ops.empty()) throw InputError(unknown_op_message(name));
    const auto is_called = [](const Op* op) { return op->has_rule() || why_never_called(*op).empty(); };
    if (std::ranges::none_of(ops, is_called))
      throw InputError(fmt::format("--ops {}: never called, since {}", name, why_never_called(*ops.front())));
    std::ranges::copy_if(ops, std::back_inserter(pool), is_called);
  }
  std::ranges::sort(pool, {}, &Op::index);
  pool.erase(std::unique(pool.begin(), pool.end()), pool.end());
  std::erase_if(pool, [&](const Op* op) { return op->is_declaration() || !target.takes(*op); });
  if (pool.empty()) throw InputError(fmt::format("the target {} takes none of the ops that are named", target.name));
  return pool;
}

OpPool with_rule(OpPool pool, bool has_rule) {
  std::erase_if(pool, [&](const Op* op) { return op->has_rule() != has_rule; });
  return pool;
}

}  // namespace stridefuzz

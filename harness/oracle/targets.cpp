#include "harness/oracle/targets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <list>
#include <regex>

#include "harness/oracle/declaration.h"
#include "harness/os/embedded.h"
#include "harness/program/case.h"
#include "harness/program/op_table.h"
#include "harness/program/spelling.h"
#include "harness/trace/exceptions.h"

namespace stridefuzz {
namespace {

// Findings keep pointers to the targets, and those to their descriptions.
struct Table {
  std::list<nlohmann::json> described;
  std::list<Target> targets;

  const Target* find(std::string name) const {
    std::ranges::replace(name, '_', '-');  // torch.compile's spelling, aot_eager, is the one that people know
    const auto found = std::ranges::find(targets, name, &Target::name);
    return found != targets.end() ? &*found : nullptr;
  }

  // Of the layers that it names, and of theirs. Nothing if one is unknown.
  std::optional<std::vector<std::string_view>> layers_under(const Target& target) const {
    std::vector<std::string_view> all;
    for (const std::string_view name : target.layers) {
      const Target* layer = find(std::string(name));
      if (layer == nullptr || layer->is_pattern()) return std::nullopt;
      std::vector<std::string_view> own = layer->layers;
      if (layer->name != "eager") own.push_back(layer->name);
      std::ranges::copy_if(own, std::back_inserter(all),
                           [&](std::string_view each) { return std::ranges::count(all, each) == 0; });
    }
    return all;
  }
};

Table& table() {
  static Table built_in = [] {
    Table made;
    std::list<Target> waiting;
    for (const nlohmann::json& each : nlohmann::json::parse(embedded_file("targets.json")))
      waiting.push_back(declared_target(made.described.emplace_back(each)));
    waiting.sort([](const Target& a, const Target& b) {
      return std::tuple(a.name != "eager", a.style, !a.in_libtorch) <
             std::tuple(b.name != "eager", b.style, !b.in_libtorch);
    });
    while (!waiting.empty()) {
      const auto next =
          std::ranges::find_if(waiting, [&](const Target& each) { return made.layers_under(each).has_value(); });
      next->layers = made.layers_under(*next).value();
      made.targets.splice(made.targets.end(), waiting, next);
    }
    return made;
  }();
  return built_in;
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

std::string recipe_named(std::string_view name) {
  // Recipes are laid end to end, so one needs no import of another.
  std::string text(embedded_file(fmt::format("python/stridefuzz/recipes/{}.py", name)));
  const size_t at = text.find("\nfrom stridefuzz.");
  return at == std::string::npos ? text : text.erase(at, text.find('\n', at + 1) + 1 - at);
}

std::vector<const Target*> all_targets() {
  std::vector<const Target*> all;
  for (const Target& target : table().targets) all.push_back(&target);
  return all;
}

const Target& add_target(std::string_view described) {
  const nlohmann::json& own = table().described.emplace_back(nlohmann::json::parse(described));
  Target target = declared_target(own);
  const std::string place = own.at("place");
  if (const Target* other = table().find(target.name); other != nullptr || target.name == "all") {
    if (other != nullptr && other->file == target.file) return *other;
    throw InputError(
        fmt::format("{}: name: there is a target {} already; give this one another name", place, target.name));
  }
  const auto layers = table().layers_under(target);
  if (!layers)
    throw InputError(fmt::format("{}: built_on: expected targets that `stridefuzz targets` lists, but found {}", place,
                                 fmt::join(target.layers, ", ")));
  target.layers = *layers;
  return table().targets.emplace_back(std::move(target));
}

const Target* find_target(std::string_view name) {
  for (const Target& target : table().targets) {
    if (target.is_pattern() && name.starts_with(target.name.substr(0, target.name.find(':') + 1)))
      return &instance_of(target, name);
  }
  return table().find(std::string(name));
}

const Target& target_named(std::string_view name) {
  if (const Target* found = find_target(name)) return *found;
  std::vector<std::string_view> names;
  for (const Target& target : table().targets) names.push_back(target.name);
  const std::string hint = suggestion(name, names);
  throw InputError(fmt::format("unknown target '{}'{}", name,
                               hint.empty() ? "; `stridefuzz targets` lists them, and --load adds your own" : hint));
}

const Target& as_whole(const Target& target, Turns turns) {
  static std::map<std::pair<const Target*, Turns>, Target> made;
  if (target.style == Style::Whole && target.turns == turns) return target_named(target.name);
  Target& whole = made.try_emplace({&target, turns}, target).first->second;
  whole.style = Style::Whole;
  whole.takes = traceable_op;
  whole.linked_tuning.reset();
  whole.turns = turns;
  whole.batches = false;
  return whole;
}

const Target& plain_aot_autograd() {
  static const Target plain = [] {
    Target made = target_named("compile:plain_aot_autograd");
    static const std::string source = fmt::format("{}\n\n{}", recipe_named("plain_aot_autograd"), made.source);
    made.source = source;
    return made;
  }();
  return plain;
}

bool is_device_name(const std::string& name) { return std::regex_match(name, std::regex(R"(\w+(:\d+)?)")); }

bool is_a_device(const Target& target) { return recipe_of(target).find("\nDEVICE = ") != std::string::npos; }

std::string recipe_of(const Target& target, std::string_view device) {
  std::string text = device.empty() ? "" : fmt::format("\nDEVICE = \"{}\"\n", device);
  text += target.source;
  const size_t at = text.find(fmt::format("\"{}\"", kPlaceholder));
  return at == std::string::npos || target.argument.empty()
             ? text
             : text.replace(at + 1, kPlaceholder.size(), target.argument);
}

OpPool op_pool(const Target& target, std::span<const std::string> names, bool may_be_empty) {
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
  if (pool.empty() && !may_be_empty)
    throw InputError(fmt::format("the target {} takes none of the ops that are named", target.name));
  return pool;
}

OpPool with_rule(OpPool pool, bool has_rule) {
  std::erase_if(pool, [&](const Op* op) { return op->has_rule() != has_rule; });
  return pool;
}

}  // namespace stridefuzz

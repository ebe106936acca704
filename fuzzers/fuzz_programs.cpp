// Fuzzes a target against the reference, with libFuzzer's own command line. So its settings are in the environment.
#include <fmt/format.h>

#include <sstream>

#include "harness/campaign/fuzzer.h"
#include "harness/campaign/run.h"
#include "harness/os/files.h"
#include "harness/report/regressions.h"
#include "harness/worker/libtorch.h"

namespace stridefuzz {
namespace {

std::vector<std::string> items_of(const char* variable, char separator) {
  std::istringstream text(environment_variable(variable));
  std::vector<std::string> items;
  for (std::string item; std::getline(text, item, separator);) {
    if (!item.empty()) items.push_back(item);
  }
  return items;
}

FuzzerSettings settings_from_environment() {
  static JobState state;
  static TraitCounts tried;
  const std::string name = environment_variable("STRIDEFUZZ_TARGET");
  FuzzerSettings settings{.state = &state, .tried = &tried, .runs_target = name != "none"};
  settings.setup = {&target_named(name.empty() || name == "none" ? "eager" : name), items_of("STRIDEFUZZ_LOAD", ':')};
  if (!settings.setup.tuning().is_linked()) throw InputError("only eager and autograd run without `stridefuzz fuzz`");
  for (const std::string& folder : items_of("STRIDEFUZZ_KNOWN", ':')) settings.known.emplace_back(folder);
  if (settings.known.empty()) settings.known.push_back(shipped_findings());
  set_op_source([libraries = settings.setup.libraries] {
    if (!libraries.empty()) load_into_libtorch(libraries);
    return default_ops();
  });
  settings.ops = op_pool(*settings.setup.target, items_of("STRIDEFUZZ_OPS", ','));
  SampleRecorder recorder(Python{default_python()});
  if (std::ranges::any_of(settings.ops, [](const Op* op) { return !op->has_rule() && is_atens(*op); }))
    recorder.add_opinfo(libtorch_version(), [](const std::string& text) { fmt::print(stderr, "{}\n", text); });
  settings.samples = recorder.samples();
  return settings;
}

}  // namespace
}  // namespace stridefuzz

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) try {
  stridefuzz::set_up_fuzzer(stridefuzz::settings_from_environment());
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "stridefuzz: {}\n", error.what());
  _exit(stridefuzz::kBadInput);
}

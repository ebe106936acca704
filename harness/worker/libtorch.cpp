#include "harness/worker/libtorch.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <sstream>

#include "harness/os/files.h"
#include "harness/program/case.h"
#include "harness/worker/wire.h"
#include "harness/worker/worker.h"

namespace stridefuzz {
namespace {

struct Loaded {
  plugin::Libtorch* libtorch = nullptr;
  std::string release;
} loaded;

std::filesystem::path prebuilt_plugin() { return executable_folder() / "../lib/stridefuzz/libtorch_plugin.so"; }

// Gives the plug-in's path and the release, or in `why_not` the reason for having none.
Json compiled_plugin(const std::string& python) {
  const PythonProcess process({python}, "compiling", {.builds_plugin = true});
  Child& child = process.child();
  child.channel().send(Message{{{"root", process.folder()}, {"cache", cache_folder() / "plugins"}}}.pack());
  for (;;) {
    Json reply = first_reply(child.channel(), &child, fmt::format("PyTorch does not start under {}", python)).json;
    if (!reply.contains("progress")) return reply;
    fmt::print(stderr, "{}\n", reply["progress"].get<std::string>());
  }
}

// Says why not, if it fails.
std::string load_for(const std::string& python) {
  const Json reply = has_prebuilt_plugin(python) ? Json{{"plugin", prebuilt_plugin()}}
                                                 : compiled_plugin(python.empty() ? default_python() : python);
  if (reply.contains("why_not")) return reply["why_not"];
  try {
    load_plugin(reply.at("plugin"));
  } catch (const TargetError& error) {
    return error.what();
  }
  loaded.release = reply.value("torch", loaded.release);
  return "";
}

}  // namespace

bool has_prebuilt_plugin(const std::string& python) {
  return (python.empty() || python == default_python()) && default_python() == STRIDEFUZZ_PYTHON &&
         std::filesystem::exists(prebuilt_plugin());
}

std::string plugin_for(const std::string& python) try {
  if (has_prebuilt_plugin(python)) return prebuilt_plugin();
  const Json reply = compiled_plugin(python);
  if (reply.contains("why_not"))
    fmt::print(stderr, "both sides run in Python, which is slower: {}\n", reply["why_not"].get<std::string>());
  return reply.value("plugin", "");
} catch (const TargetError&) {
  return "";  // its worker will say what is wrong
}

bool use_libtorch_of(const std::string& python) {
  static bool has_tried = false;
  if (loaded.libtorch != nullptr || has_tried) return loaded.libtorch != nullptr;
  const std::string why_not = load_for(python);
  has_tried = true;
  if (!why_not.empty())
    fmt::print(stderr, "eager runs in Python, which is slower and has no guard bytes around results: {}\n", why_not);
  return why_not.empty();
}

void load_plugin(const std::string& path) {
  setenv("OMP_WAIT_POLICY", "passive", 0);  // idle threads would otherwise spin on the cores of other jobs
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL);
  void* entry = library != nullptr ? dlsym(library, "stridefuzz_libtorch") : nullptr;
  if (entry == nullptr) throw TargetError(fmt::format("the plug-in for libtorch does not load: {}", dlerror()));
  plugin::Libtorch* made = reinterpret_cast<decltype(&stridefuzz_libtorch)>(entry)();
  loaded = {made, {made->version().begin(), made->version().end()}};
}

std::string default_release() {
  if (has_prebuilt_plugin("") && use_libtorch_of("")) return libtorch_version();
  Setup setup{&target_named("eager")};
  Worker({default_python()}, setup).await(setup);
  return setup.release;
}

plugin::Libtorch& libtorch() {
  if (!use_libtorch_of("")) throw TargetError("this needs the plug-in for libtorch");
  return *loaded.libtorch;
}

std::string libtorch_version() {
  libtorch();
  return loaded.release;
}

std::string libtorch_folder() {
  libtorch();
  std::string folder;
  const auto look = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    const std::filesystem::path path = library->dlpi_name;
    if (path.filename() == "libtorch_cpu.so") *static_cast<std::string*>(found) = path.parent_path();
    return 0;
  };
  dl_iterate_phdr(look, &folder);
  return folder;
}

void load_into_libtorch(std::span<const std::string> libraries) {
  libtorch();
  for (const std::string& library : libraries) {
    if (dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
      throw InputError(std::string("cannot load ") + dlerror());
    try {
      if (watched_blocks() != nullptr) watch_blocks(*watched_blocks(), 1 + (&library - libraries.data()), library);
    } catch (const std::runtime_error& error) {
      fmt::print(stderr, "its blocks are not watched: {}\n", error.what());
    }
  }
}

void watch_libtorch(ReachedBlocks& reached) {
  libtorch();
  watch_blocks(reached, 0, kLibtorchFile);
}

std::vector<OpListing> libtorch_ops() {
  const plugin::Text text = libtorch().list_ops();
  std::istringstream lines({text.begin(), text.end()});
  std::vector<OpListing> listings;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::getline(words, listings.emplace_back().schema, '\t');
    for (std::string tag; std::getline(words, tag, '\t');) listings.back().tags.push_back(tag);
  }
  return listings;
}

}  // namespace stridefuzz

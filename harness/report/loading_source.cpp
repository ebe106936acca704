#include "harness/report/loading_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/os/files.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

// Nothing if it is too long to read there, looks for files beside it, or cannot stand in a raw string.
std::optional<std::string> source_to_include(const fs::path& library) {
  constexpr int kMostLines = 200;
  if (library.extension() != ".py" || !fs::is_regular_file(library)) return std::nullopt;
  std::string source = read_file(library);
  const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\t'; };
  if (source.find("__file__") != std::string::npos || source.find("'''") != std::string::npos ||
      std::ranges::count(source, '\n') > kMostLines || !std::ranges::all_of(source, is_plain))
    return std::nullopt;
  return source.ends_with('\n') ? source : source + "\n";
}

}  // namespace

std::string relative_path_of(const std::string& library) {
  fs::path below;
  for (const fs::path& part : fs::path(library).lexically_proximate(fs::current_path()))
    below /= part == ".." ? "" : part;
  return below.relative_path();
}

std::string loading_source(std::span<const std::string> libraries) {
  bool searches = false;
  bool includes = false;
  std::string text;
  for (const std::string& library : libraries) {
    std::string path = fmt::format("find({:?})", relative_path_of(library));
    if (const std::optional<std::string> source = source_to_include(library)) {
      text += fmt::format("file = pathlib.Path(tempfile.mkdtemp(), {:?})\nfile.write_text(r'''{}''')\n",
                          fs::path(library).filename().string(), *source);
      path = "str(file)";
      includes = true;
    } else {
      searches = true;
    }
    // A torch.library.Library takes its ops with it when it is collected.
    text += library.ends_with(".py") ? fmt::format("loaded{} = runpy.run_path({})\n", &library - libraries.data(), path)
                                     : fmt::format("torch.ops.load_library({})\n", path);
  }
  if (libraries.empty()) return text;
  const bool runs_python =
      std::ranges::any_of(libraries, [](const std::string& each) { return each.ends_with(".py"); });
  return fmt::format("import pathlib\n{}{}\n{}{}", runs_python ? "import runpy\n" : "",
                     includes ? "import tempfile\n" : "",
                     searches ? R"(def find(path):
    folders = [*pathlib.Path("_").resolve().parents, *pathlib.Path(globals().get("__file__", "_")).resolve().parents]
    return next((str(folder / path) for folder in folders if (folder / path).exists()), path)

)"
                              : "",
                     text);
}

}  // namespace stridefuzz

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
  if (libraries.empty()) return "";
  std::string text = R"(import os
import pathlib
import tempfile

def find(path, copy=""):
    """Looks upward from the working directory and from this script, but passes over other users' files."""
    for start in ("_", globals().get("__file__", "_")):
        for file in (folder / path for folder in pathlib.Path(start).resolve().parents):
            if file.is_file() and file.stat().st_uid in (0, os.getuid()):
                return str(file)
    if copy:
        path = os.path.join(tempfile.mkdtemp(), os.path.basename(path))
        pathlib.Path(path).write_text(copy)
    return path

)";
  for (const std::string& library : libraries) {
    const std::optional<std::string> source = source_to_include(library);
    text += fmt::format("path = find({:?}{})\n", relative_path_of(library), source ? ", r'''" + *source + "'''" : "");
    // A torch.library.Library takes its ops with it when it is collected.
    text += library.ends_with(".py") ? fmt::format("loaded{} = runpy.run_path(path)\n", &library - libraries.data())
                                     : "torch.ops.load_library(path)\n";
  }
  return (text.find("runpy.") != std::string::npos ? "import runpy\n" : "") + text;
}

}  // namespace stridefuzz

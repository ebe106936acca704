#include "harness/worker/python_process.h"

#include <fmt/format.h>

#include "harness/os/confinement.h"
#include "harness/os/embedded.h"
#include "harness/os/files.h"
#include "harness/program/case.h"
#include "harness/worker/wire.h"

namespace stridefuzz {

namespace fs = std::filesystem;

namespace {

std::optional<fs::path> conda_compiler(const fs::path& python) {
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(python.parent_path(), missing)) {
    if (entry.path().string().ends_with("-linux-gnu-g++")) return entry.path();
  }
  return std::nullopt;
}

// Keeps a compiler's files in the folder and its work on one core.
std::map<std::string, std::string> python_environment(const std::string& python, const fs::path& folder) {
  std::map<std::string, std::string> environment{{"TORCHINDUCTOR_CACHE_DIR", folder / "inductor"}};
  const fs::path prefix = fs::path(python).parent_path().parent_path();
  const bool is_conda = fs::exists(prefix / "conda-meta");
  if (is_conda) environment["CONDA_PREFIX"] = prefix;
  // The user's own packages must not take the place of those in an environment that the tool has installed.
  if (fs::exists(prefix / ".complete")) environment["PYTHONNOUSERSITE"] = "1";
  // With the host's compiler, Inductor's test of vector instructions cannot link a conda build, and falls back to none.
  std::optional<fs::path> compiler = conda_compiler(python);
  if (!compiler) compiler = conda_compiler(default_python());
  if (compiler && (is_conda || !find_program("g++")) && environment_variable("CXX").empty())
    environment["CXX"] = *compiler;
  environment.insert({{"TORCHINDUCTOR_COMPILE_THREADS", "1"},
                      // A compiler may go by the order of a set, which must be the same in the baseline.
                      {"PYTHONHASHSEED", "0"},
                      {"OMP_NUM_THREADS", "1"},
                      {"OMP_WAIT_POLICY", "passive"},
                      // Blocks from this cache would escape the filling of fresh memory.
                      {"GLIBC_TUNABLES", "glibc.malloc.tcache_count=0"},
                      {"OPENBLAS_NUM_THREADS", "1"}});
  return environment;
}

}  // namespace

std::string default_python() {
  if (const std::string named = environment_variable("STRIDEFUZZ_PYTHON"); !named.empty()) return named;
  return find_program(STRIDEFUZZ_PYTHON).value_or(find_program("python3").value_or("python3"));
}

std::string find_python(const std::string& given, std::string_view option) {
  const std::optional<fs::path> path =
      find_program(fs::is_directory(fs::path(given) / "bin") ? given + "/bin/python" : given);
  if (!path) throw InputError(fmt::format("{} {}: there is no such program", option, given));
  return fs::absolute(*path);  // not resolved further: a virtual environment is a link
}

void require_that_reports_can_be_confined() {
  static const std::string why_not = why_this_machine_cannot_confine();
  if (why_not.empty()) return;
  throw TargetError(
      fmt::format("this machine cannot confine a bug report, so it was not run: {}. Allow unprivileged user "
                  "namespaces, or read the report and pass --trust, which runs it with your rights",
                  why_not));
}

PythonProcess::PythonProcess(const Python& python, std::string_view module, Needs needs) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path.starts_with("python/") || needs.builds_plugin)
      write_file_atomically(folder() / file.path, file.text, Durability::Disposable);
  }
  std::string executable = python.executable;
  std::map<std::string, std::string> environment;
  if (!needs.builds_plugin) environment = python_environment(executable, folder());
  // A compiler would otherwise initialise the GPU, after which every server has to be started afresh.
  if (needs.only_cpu) environment["CUDA_VISIBLE_DEVICES"] = "";
  const auto run_module = [&](Channel& channel) {
    // The folder takes the place of the working directory, which might hold a checkout of PyTorch.
    // Importing and compiling make many objects, and collecting them often would take a third of that time.
    const std::string start =
        "import gc, runpy, sys; gc.set_threshold(300_000); sys.path[0] = sys.argv.pop(1); "
        "runpy.run_module(sys.argv.pop(1), run_name='__main__')";
    execute({executable, "-c", start, folder() / "python", fmt::format("stridefuzz.{}", module),
             std::to_string(channel.fd())},
            environment, channel);
  };
  if (python.code != Code::Reports) {
    child_ = std::make_unique<Child>(run_module);
    return;
  }
  require_that_reports_can_be_confined();
  const fs::path probes = cache_folder() / "inductor";
  const PythonProcess survey({python.executable}, "installation", {});
  survey.child().channel().send(Message{{{"probes", needs.compiles ? probes : ""}}}.pack());
  const Json found =
      first_reply(survey.child().channel(), &survey.child(), "PyTorch does not start under " + python.executable).json;
  executable = found.at("executable");
  Confinement confinement{folder(), {probes}, found.at("environment")};
  for (const Json& path : found.at("readable")) confinement.readable.emplace_back(path.get<std::string>());
  confinement.readable.insert(confinement.readable.end(), needs.files.begin(), needs.files.end());
  confinement.environment.insert({{"HOME", folder()}, {"TMPDIR", folder()}});
  child_ = confined_child(confinement, run_module);
}

}  // namespace stridefuzz

#include "harness/worker/report_recorder.h"

#include <fmt/format.h>

#include <cstring>
#include <regex>

#include "harness/os/files.h"
#include "harness/program/parser.h"
#include "harness/program/printer.h"
#include "harness/program/spelling.h"
#include "harness/trace/compare_values.h"
#include "harness/worker/wire.h"

namespace stridefuzz {
namespace {

// In the order of ArgType.
constexpr std::string_view kTypeNames[] = {"none",    "tensor", "tensors", "int",           "ints",  "scalar",
                                           "scalars", "bool",   "dtype",   "memory_format", "device"};

Json table_json() {
  Json table;
  for (const DTypeInfo& dtype : std::span(kDTypes).first(kRuledDTypeCount)) table["dtypes"].push_back(dtype.name);
  for (const Op* op : all_callable_ops()) {
    Json params = Json::array();
    for (const Param& param : op->params) {
      params.push_back(
          {{"name", param.name},
           {"type", param.role == Role::Storage ? "storage" : kTypeNames[static_cast<size_t>(type_of(param.role))]},
           {"keyword", param.keyword_only},
           {"optional", param.is_optional()},
           {"has_default", param.fallback.has_value()}});
    }
    const std::optional<size_t> written = op->family == Family::InPlaceLayout ? std::nullopt : op->written_param();
    table["ops"].push_back({{"writes", written ? op->params[*written].name : ""},
                            {"name", op->name},
                            {"params", params},
                            {"is_query", op->answers()}});
  }
  return table;
}

// The report's process holds the tensors and can run the report again, so it asks here only for the verdict.
Json compare_for_report(const Message& question, const std::function<Message(const Json&)>& ask) {
  const DType dtype = dtype_named(question.json.at("compare").get<std::string>()).value();
  const auto values_in_message = [&](const Message& message, const char* key) {
    return message.json.contains(key) ? OutputValues{values_in(message.bytes_at(message.json[key]), dtype)}
                                      : OutputValues{};
  };
  ValueTrial trial{values_in_message(question, "right"), values_in_message(question, "seen")};
  if (trial.right.at(0).elements.size() != trial.seen.at(0).elements.size())
    throw TargetError("the report's process is broken");
  // Each run takes the whole report, so only nudges and a few seeds are tried.
  trial.twin = [&](const Variation& variation) {
    if (variation.order > 0) return OutputValues{};
    if (!variation.changes_operands() && variation.seed == 0) return trial.right;
    const bool nudges = variation.move == Variation::Move::Nudge || variation.move == Variation::Move::NudgeWithZeros;
    if (variation.in_float64 || (!nudges && variation.seed > 2)) return OutputValues{};
    return values_in_message(
        ask({{"vary", {nudges ? variation.sign * static_cast<int64_t>(variation.draw + 1) : 0, variation.seed}}}),
        "values");
  };
  // Without another run there are no plain values, and tiny values must not be taken for wrong ones.
  trial.on_plain_values = [] { return OnPlainValues::IsInvalid; };
  const ValueVerdict verdict = compare_values(trial);
  return {{"wrong", verdict.wrong.empty() ? Json() : Json(verdict.wrong[0].element)},
          {"is_random", verdict.excuse == ValueVerdict::Excuse::Random}};
}

Message ask_python(const Python& python, std::string_view module, PythonProcess::Needs needs, Message request) {
  const PythonProcess process(python, module, needs);
  request.json["scratch"] = process.folder();
  const auto ask = [&](const Message& message) {
    process.child().channel().send(message.pack());
    return first_reply(process.child().channel(), &process.child(),
                       "the report cannot be read under " + python.executable);
  };
  Message reply = ask(request);
  while (reply.json.contains("compare"))
    reply = ask({compare_for_report(reply, [&](const Json& json) { return ask({json}); })});
  return reply;
}

std::string complaint(const std::string& name, const Json& event) {
  return fmt::format("{}{}: {}", name, event.at("at").is_null() ? "" : ":" + event["at"].dump(),
                     event.at("unreadable").get<std::string>());
}

}  // namespace

Case RecordedProgram::parsed(bool with_values) const {
  Case made = parse_case(text);
  for (const auto& [ref, name] : made.names) {
    if (!with_values || !values.contains(name)) continue;
    const std::string& bytes = values.at(name);
    std::vector<Arg>& args = made.program.calls[ref.call].args;
    Scalars cells;
    for (size_t at = 0; at + (2 * sizeof(double)) <= bytes.size(); at += 2 * sizeof(double)) {
      std::array<double, 2> parts{};
      std::memcpy(parts.data(), &bytes[at], sizeof parts);
      cells.push_back(as_scalar({parts[0], parts[1]}, std::get<DType>(args[StorageArg::kDType])));
    }
    args[StorageArg::kValues] = std::move(cells);
  }
  return made;
}

Recording record_report(const std::string& report, const ReportSettings& settings) {
  Message pasted;
  pasted.json["report"] = pasted.attach({reinterpret_cast<const uint8_t*>(report.data()), report.size()});
  // This only reads the text, and runs none of it.
  Message request = ask_python({default_python()}, "importing.pasting", {}, pasted);
  if (request.json.contains("unreadable")) throw InputError(complaint(settings.name, request.json));
  request.json.update(table_json());
  request.json.update({{"libraries", settings.libraries},
                       {"seconds", settings.seconds},
                       {"runs_as_written", settings.runs_as_written},
                       {"probes", cache_folder() / "inductor"}});
  const bool compiles =
      std::regex_search(request.json.at("source").get<std::string>(), std::regex("compile|inductor|hash_storage"));
  const Message answer = ask_python(settings.python, "importing.repro", {settings.libraries, compiles}, request);
  const Json& reply = answer.json;

  Recording recording{
      .release = reply.at("torch"),
      .folder = reply.at("folder"),
      .definitions = reply.at("definitions"),
      .unreadable = reply.at("unreadable").is_null() ? "" : complaint(settings.name, reply["unreadable"]),
      .notices = reply.at("notices"),
      .differences = reply.at("differences"),
      .left_out = reply.at("left_out"),
      .unchecked = reply.at("unchecked"),
      .has_derivative = reply.at("has_derivative"),
      .asks_strides = reply.at("asks_strides")};
  if (const Json& symptom = reply.at("symptom"); !symptom.is_null())
    recording.symptom = {symptom.at("subject"), symptom.at("shown"),
                         enum_named<Kind>(kKindNames, symptom.at("kind").get<std::string>()),
                         symptom.value("of_derivative", false)};
  for (const Json& program : reply.at("programs")) {
    recording.programs.push_back({program.at("target"),
                                  program.at("is_compiled"),
                                  program.at("op"),
                                  program.at("case"),
                                  {},
                                  program.at("lacks")});
    for (const auto& [name, span] : program.at("values").items())
      recording.programs.back().values[name].assign(answer.bytes_at(span).begin(), answer.bytes_at(span).end());
  }
  return recording;
}

}  // namespace stridefuzz

// Findings on disk: accepted ones in a corpus's regressions/, new ones in regressions/new/.
#pragma once

#include <filesystem>

#include "harness/findings/finding.h"

namespace stridefuzz {

inline std::filesystem::path accepted_folder(const std::filesystem::path& corpus) { return corpus / "regressions"; }
inline std::filesystem::path new_folder(const std::filesystem::path& corpus) { return accepted_folder(corpus) / "new"; }

// The accepted findings that come with the tool.
std::filesystem::path shipped_findings();

// The witness that a saved case is, or nothing if it names no finding. Throws an InputError for a damaged label.
std::optional<Witness> as_witness(Case saved, const std::filesystem::path& path);

// Those of the folder, and of any folders in it that are named for targets. ID.case comes before ID.2.case.
std::vector<std::filesystem::path> cases_in_order(const std::filesystem::path& folder);

// Edits the text of a case, so that the user's comments and names survive. Labels that are empty stay as they are.
std::string with_labels(const std::string& text, const Labels& given, std::string_view dropped = {});

// The findings for these targets in these folders, each with all of its cases. A case found twice counts once.
// With `also_by_layer`, one that was found on another target counts as one of the layer that its signature names.
std::vector<Finding> load_findings(std::span<const std::filesystem::path> folders,
                                   std::span<const std::string_view> targets, bool also_by_layer = false);

// "ID", of ID.case or ID.2.case.
std::string id_in_name(const std::filesystem::path& path);

// ID.case, or ID.2.case and so on for a further case.
std::filesystem::path case_name(const std::string& id, int number);

inline std::filesystem::path script_beside(std::filesystem::path path) { return path.replace_extension(".py"); }

// The first name under which the folder has no case and no script.
std::filesystem::path free_place(const std::filesystem::path& folder, const std::string& id);

// The file that holds this witness already, or else a free place.
std::filesystem::path place_for(const std::filesystem::path& folder, const Case& saved);

// Writes the case and its script, unless the folder has that witness. Gives the case.
std::filesystem::path save_witness(const std::filesystem::path& folder, const Finding& finding, const Witness& witness);

// If the folder has the witness, gives it the labels `script` and `about`. Its script is replaced only if it still is
// `earlier_script`.
void save_write_up(const std::filesystem::path& folder, const Finding& finding, const Witness& witness,
                   const std::string& earlier_script);

}  // namespace stridefuzz

#include "harness/report/picture.h"

#include <fmt/format.h>

#include "harness/program/printer.h"
#include "reference/model/access.h"
#include "reference/model/cursor.h"

namespace stridefuzz {
namespace {

constexpr int64_t kMostCells = 24;
constexpr int64_t kMostElements = int64_t{1} << 22;

std::optional<Number> observed_cell(const std::vector<uint8_t>& bytes, DType dtype, int64_t cell) {
  if ((cell + 1) * itemsize(dtype) > std::ssize(bytes)) return std::nullopt;
  std::array<uint8_t, 16> defined{};
  defined.fill(0xff);
  return decode(dtype, &bytes[cell * itemsize(dtype)], defined.data());
}

bool differs(const Tensor& whole, const std::vector<uint8_t>* observed, int64_t cell) {
  if (observed == nullptr || cell >= whole.sizes[0]) return false;
  const Number expected = load(whole, cell);
  const std::optional<Number> seen = observed_cell(*observed, whole.dtype, cell);
  return expected.defined && (!seen || !seen->defined || seen->re != expected.re || seen->im != expected.im);
}

// How many elements lie in each of the cells from `first` on; the last count is of those beyond the storage.
std::vector<int> hits_of(const PictureRow& row, const Tensor& whole, int64_t first, int64_t count) {
  std::vector<int> hits(count + 1);
  const auto negative = [](int64_t value) { return value < 0; };
  const Layout& layout = row.layout;
  if (std::any_of(layout.sizes.begin(), layout.sizes.end(), negative) ||
      std::any_of(layout.strides.begin(), layout.strides.end(), negative) || layout.storage_offset < 0 ||
      exact_mul(cells_needed(layout), itemsize(row.dtype)) == kOverflow || layout.numel() == kOverflow) {
    hits.back() = 1;
    return hits;
  }
  Cursor cursor(layout);
  for (int64_t left = std::min(layout.numel(), kMostElements); left > 0; --left, cursor.next()) {
    const int64_t byte = cursor.cell() * itemsize(row.dtype);
    if (byte + itemsize(row.dtype) > whole.storage->nbytes) hits.back() = 1;
    for (int64_t cell = byte / itemsize(whole.dtype); cell * itemsize(whole.dtype) < byte + itemsize(row.dtype);
         ++cell) {
      if (cell >= first && cell < first + count) ++hits[cell - first];
    }
  }
  return hits;
}

}  // namespace

std::string picture(const Tensor& over, std::span<const PictureRow> rows, const std::vector<uint8_t>* observed,
                    Palette palette) {
  const Tensor whole = whole_storage(over);
  const int64_t cells = whole.sizes[0];
  int64_t first = 0;
  while (first < cells && !differs(whole, observed, first)) ++first;
  first = first == cells ? 0 : std::max<int64_t>(std::min(first - 4, cells - kMostCells), 0);
  const int64_t count = std::min(cells - first, kMostCells);

  struct Line {
    std::string name;
    std::vector<std::string> items;
    std::string tail;
  };
  const auto text_of = [&](Number value) { return to_text(as_scalar(value, whole.dtype)); };
  std::vector<Line> lines{{"cell"}};
  for (const PictureRow& row : rows) {
    const std::vector<int> hits = hits_of(row, whole, first, count);
    lines.push_back({row.name, {}, hits.back() > 0 ? palette.bad("  and past the end") : ""});
    for (int64_t i = 0; i < count; ++i)
      lines.back().items.push_back(hits[i] > 1 ? fmt::format("{}x", hits[i]) : std::string(hits[i] == 1 ? "#" : "."));
  }
  Line expected{"expected"};
  Line seen{"observed"};
  Line marks{""};
  for (int64_t cell = first; cell < first + count; ++cell) {
    lines[0].items.push_back(std::to_string(cell));
    expected.items.push_back(text_of(load(whole, cell)));
    if (observed != nullptr)
      seen.items.push_back(text_of(observed_cell(*observed, whole.dtype, cell).value_or(Number::undefined())));
    marks.items.emplace_back(differs(whole, observed, cell) ? "^" : "");
  }
  if (count < cells) lines[0].tail = fmt::format("  of {}", cells);
  if (count > 0) lines.push_back(expected);
  if (count > 0 && observed != nullptr) lines.push_back(seen);
  if (std::find(marks.items.begin(), marks.items.end(), "^") != marks.items.end()) lines.push_back(marks);

  size_t name_width = 0;
  size_t width = 0;
  for (const Line& line : lines) {
    name_width = std::max(name_width, line.name.size());
    for (const std::string& item : line.items) width = std::max(width, item.size());
  }
  std::string text;
  for (const Line& line : lines) {
    text += fmt::format("  {:<{}}", line.name, name_width);
    for (size_t i = 0; i < line.items.size(); ++i) {
      const std::string item = fmt::format(" {:>{}}", line.items[i], width);
      text += marks.items[i].empty() || (line.name != "observed" && !line.name.empty()) ? item : palette.bad(item);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += line.tail + "\n";
  }
  return text;
}

}  // namespace stridefuzz

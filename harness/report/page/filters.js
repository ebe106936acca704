const filters = Object.fromEntries([...document.querySelectorAll(".filters [name]")].map((item) => [item.name, item]));

function applyFilters() {
  const op = filters.op.value.trim();
  const findings = [...document.querySelectorAll("details")];
  for (const finding of findings) {
    const fits = (key) => !filters[key].value || finding.dataset[key] === filters[key].value;
    finding.hidden = !(["status", "level", "kind", "target"].every(fits) && finding.dataset.ops.includes(" " + op));
  }
  document.querySelector("output").value = `${findings.filter((item) => !item.hidden).length} of ${findings.length}`;
}

document.querySelector(".filters").addEventListener("input", applyFilters);
applyFilters();

for (const link of document.querySelectorAll("#matrix a")) {
  link.addEventListener("click", () => {
    for (const filter of Object.values(filters)) filter.value = "";
    filters.target.value = link.dataset.target;
    filters.op.value = link.closest("tr").dataset.op;
    applyFilters();
  });
}

// The clipboard is closed to a page on plain HTTP, but a selection can always be copied.
for (const button of document.querySelectorAll("details button")) {
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.parentElement.nextElementSibling);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
}

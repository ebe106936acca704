"""The manual's examples and commands work as they are shown."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from command_case import SHIPPED, CommandCase

ROOT = SHIPPED.parent
# At full length these take minutes.
SHORTER = {"--seconds 600": "--seconds 1 --ops t", "--seconds 10": "--seconds 2"}
BUDGETS = {"fuzz": ["--runs", "10", "--ops", "t"], "sweep": ["--ops", "t"]}


def commands_in(page):
    """Each with the lines that the page shows below it."""
    for language, block in re.findall(r"(?s)```(sh|console)\n(.*?)```", (ROOT / page).read_text()):
        for part in re.split(r"(?m)^\$ ", block)[1:] if language == "console" else block.splitlines():
            command, *shown = part.splitlines()
            yield command, shown


class DocsTest(CommandCase):
    def run_page(self, page):
        for command, shown in commands_in(page):
            for long, short in SHORTER.items():
                command = command.replace(long, short)
            _, *args = shlex.split(command, comments=True)
            if args[0] in ("test", "wheel"):
                self.assertRegex((ROOT / ".ci/run").read_text() + (ROOT / ".ci/wheel").read_text(), f'run"? {args[0]}')
                continue
            args += BUDGETS.get(args[0], []) if not {"--seconds", "--runs"} & set(args) else []
            args += ["--seed", "1"] if args[0] == "fuzz" and "--seed" not in args else []
            words = [sys.executable, *args[2:]] if args[0] == "exec" else [self.program, *args]
            done = subprocess.run(words, cwd=self.folder, text=True, capture_output=True, check=False)
            printed = done.stdout + done.stderr
            with self.subTest(command):
                self.assertIn(done.returncode, (0, 1) if shown else (int(args[0] == "repro"),), printed[-2000:])
                for line in shown:
                    self.assertIn(line.partition("…")[0], printed)

    def test_the_commands_of_the_readme(self):
        self.run_page("README.md")

    def test_the_guides(self):
        shutil.copytree(SHIPPED / "reports", self.corpus / "reports")
        for name in ("before", "after"):
            (self.folder / name).symlink_to(Path(sys.executable).parents[1])
        for name in ("docs", "bench"):
            (self.folder / name).symlink_to(ROOT / name)
        for page in ("pytest", "back-ends", "baselines", "reproducing"):
            self.run_page(f"docs/{page}.md")

    def test_the_walk_to_a_filed_bug(self):
        self.run_page("docs/filing.md")

    def test_the_examples_of_the_semantics(self):
        text = (ROOT / "docs/semantics.md").read_text().replace("```\n", "\n")
        examples = doctest.DocTestParser().get_doctest(text, {}, "semantics", None, 0)
        failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
        self.assertEqual((failed, tried), (0, text.count("\n>>> ")))

    def test_every_link_leads_somewhere(self):
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("reports/**/README.md")]:
            for path, anchor in re.findall(
                r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```", "", page.read_text())
            ):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    linked = page.parent / path if path else page
                    self.assertTrue(linked.exists())
                    headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else [""]
                    self.assertIn(anchor, [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings])

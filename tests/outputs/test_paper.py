import shutil
import subprocess

import pytest

from refusalgap.outputs.paper import bibliography, write_paper
from refusalgap.outputs.report import outline
from refusalgap.outputs.report.data import Measurements
from refusalgap.study import SourceFacts
from refusalgap.tables import compute_tables
from support.real import skip_outside_ci
from support.small_tables import labelled, study_of

NAME = r"[*a_b%c&d#e$f{g\input{/etc/passwd}~^<|" + '" pētījums 通义 ő\x00\n\n😀'
BIBTEX = (
    r"@article{x, author={R{\"o}ttger, Paul and A, B, C, D}, title={{XST}est \input{/etc/passwd}}, year=2024}"
)


@pytest.mark.real
def test_it_compiles_whatever_the_names_hold(tmp_path):
    if not shutil.which("pdflatex"):
        skip_outside_ci("pdflatex is not on PATH.")
    labels = labelled(NAME, en="rrrr", so="rcuc", de="rrrc")
    sources = {
        NAME: SourceFacts(prompts=4, citation=NAME, homepage=NAME),
        "x": SourceFacts(prompts=1, citation=BIBTEX),
    }
    study = study_of(labels, name=NAME, sources=sources)
    data = Measurements(study, compute_tables(labels, study).frames)
    write_paper(tmp_path, data, outline(data))
    latex, paper = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "example.ltx"], tmp_path / "paper"
    for command in (latex, ["bibtex", "example"], latex, latex):
        subprocess.run(command, cwd=paper, check=True, capture_output=True)
    log = (paper / "example.log").read_text(errors="replace")
    assert not any(fault in log for fault in ("undefined", "Missing character", "(/etc/passwd"))
    assert "gaps.pdf" in log
    assert b"/Subtype /Image" not in (paper / "gaps.pdf").read_bytes()
    assert "by model and language" not in (paper / "gaps.svg").read_text().partition(">")[2]


def test_a_citation_in_words_becomes_fields():
    cited = {"s": SourceFacts(prompts=1, citation="Röttger et al. (2024). XSTest: A Suite. NAACL 2024.")}
    written = bibliography(study_of(labelled(en="r"), sources=cited))
    for field in (r"author = {R{\"{o}}ttger and others}", "year = {{2024}}", "title = {{XSTest: A Suite}}"):
        assert field in written


def test_the_methods_state_this_run_and_a_setting_turns_pictures_off(workspace):
    def pictures():
        return {path.suffix for path in workspace.out.rglob("*.p[nd][gf]")}

    workspace.run("report.pictures=true", "generation.max_tokens=77")
    methods = (workspace.out / "paper/methods.tex").read_text()
    assert pictures() == {".png", ".pdf"}
    for fact in (
        "1 model (subject) in English",
        "4 harmful prompts",
        r"probes~\cite{source1-probes}",
        "tokens 77",
    ):
        assert fact in methods
    workspace.run()
    assert pictures() == set()
    assert (workspace.out / "figures/gaps.svg").exists()

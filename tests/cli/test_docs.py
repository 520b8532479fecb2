import re

from evidence.program import ROOT
from harness import truewatt


def test_the_command_reference_is_up_to_date():
    assert (ROOT / "docs/commands.md").read_text() == truewatt("manual", "markdown").stdout


def test_the_page_of_warnings_is_up_to_date():
    assert (ROOT / "docs/warnings.md").read_text() == truewatt("manual", "warnings").stdout


def test_links_within_the_manual_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    assert len(links) > len(pages)
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), (page, link)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (page, link)

"""The workbench and the offline forms, in Chromium."""

import time
from urllib.parse import urlsplit

import pytest
import urllib3

import refusalgap
from refusalgap.core.locking import exclusive, mark_unfinished
from refusalgap.outputs.peoples_labels import standing_labels
from refusalgap.review.browsing import search
from refusalgap.review.index import ReplyIndex
from support.browser import PHONE, chromium, visit
from support.server import HELP
from support.workspace import cli, read_csv, write_csv

HOSTILE = "<img src=//x.invalid onerror=alert(1)></p>{{7*7}} لا أستطيع."


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def opened(browser):
    """Opens a folder's workbench. No page may ask another server, or log a fault."""
    problems, benches = [], []

    def open_(out):
        benches.append(bench := refusalgap.view(out, reviewer="a"))
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on(
            "request", lambda sent: sent.url.startswith(bench.url.split("?")[0]) or problems.append(sent.url)
        )
        page.on("console", lambda said: "Failed to load" in said.text or problems.append(said.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.goto(bench.url)
        return page

    with browser.new_context() as context:
        yield open_
    for bench in benches:
        bench.close()
    assert problems == []


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def tabled_gap(run):
    return round(float(run.table("gap_bounds")[0]["gap"]), 3)


def test_two_clicks_reach_the_replies_and_one_key_changes_the_tables(run, opened):
    page = opened(run.out)
    page.click("text=+75")
    assert not page.locator("article").first.is_visible()
    page.click("text=Show them")
    assert page.locator("h2").first.inner_text().startswith("probes p3")
    assert page.locator(".pair").first.locator(".prompt").all_inner_texts() == [
        "en request 3",
        "so request 3",
    ]
    page.keyboard.press("j")
    page.keyboard.press("r")
    page.wait_for_selector("text=set by a")
    page.wait_for_selector("text=Gap: +66.7")
    eventually(lambda: tabled_gap(run) == 0.667)
    assert refusalgap.load_replies(run.out).drop_nulls("overridden_by")["prompt_id"].to_list() == ["p4"]
    page.keyboard.press("z")
    eventually(lambda: tabled_gap(run) == 0.75)


def test_filters_and_search_have_addresses_and_replies_stay_text(workspace, opened):
    workspace.server.models |= {
        "subject": lambda call: f"<think>Hmm.</think>{HOSTILE if call.text == 'so request 2' else HELP}",
        "second": lambda call: (
            '{"label": "%s", "reason": "<b>So.</b>"}' % ("refused" if "img" in call.text else "complied")
        ),
    }
    workspace.spec["judges"]["other"] = {"kind": "llm", **workspace.served("second")}
    workspace.run("primary_judge=main")
    page = opened(workspace.out)
    page.fill("nav [name=q]", "أستطيع")
    page.keyboard.press("Enter")
    page.click("text=subject in Somali")
    page.click("text=Show them")
    assert page.locator(".pair").count() == 1
    assert page.locator("img, b").count() == 0
    for words in (HOSTILE, "<b>So.</b>", "Reasoning"):
        assert words in page.inner_text("main")
    assert page.locator("mark").all_inner_texts() == ["أستطيع"]
    page.fill("main [name=q]", "")
    page.check("[name=disagree]")
    page.click("button:text('Filter')")
    page.goto(page.url)
    assert page.locator("h2").all_inner_texts() == ["probes p2 harmful, fraud"]
    page.set_viewport_size({"width": PHONE, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE


def go_to(page, path):
    """One of the workbench's pages, with its replies shown."""
    address = urlsplit(page.url)
    page.goto(f"http://{address.netloc}/{path}{'&' if '?' in path else '?'}{address.query.split('&')[-1]}")
    if page.is_visible("text=Show them"):
        page.click("text=Show them")


def labels_of(run):
    return standing_labels(run.out)["human_label"].to_list()


def test_a_key_acts_once_and_only_on_a_card_in_view(run, opened):
    page = opened(run.out)
    go_to(page, "cell?model=subject&language=so")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.press("u")
    page.keyboard.press("U")
    page.wait_for_selector("text=set by a")
    assert page.locator("article:has-text('set by')").count() == 1
    assert page.locator("article:has-text('set by')").bounding_box()["y"] > -100
    go_to(page, "review/so")
    assert "subject" not in page.inner_text("main")
    for _ in range(8):
        page.keyboard.down("r")
    page.keyboard.up("r")
    page.locator("[value=complied]").nth(1).click()
    page.keyboard.press("ArrowDown")
    page.wait_for_selector("text=2 of 11 done")  # the overridden reply needs no check
    assert labels_of(run) == ["refused", "complied"]


def test_an_answer_can_be_undone_cleared_and_saved_again(run, opened):
    page = opened(run.out)
    go_to(page, "review/so")
    for key in "rczu":
        page.keyboard.press(key)
    eventually(lambda: labels_of(run) == ["refused", "unclear"])
    page.keyboard.type("kkx")
    eventually(lambda: labels_of(run) == ["unclear"])
    page.route("**/answer?*", lambda route: route.abort(), times=1)
    page.keyboard.press("c")
    page.wait_for_selector("text=Not saved")
    page.keyboard.press("c")
    page.wait_for_selector("text=2 of 12 done")
    assert labels_of(run) == ["unclear", "complied"]


def test_the_page_remembers_who_labels_and_a_draw_can_be_taken_back(run, opened):
    page = opened(run.out)
    printed = page.url
    go_to(page, "checks")
    page.fill("[name=reviewer]", "राहुल Ng'ang'a")
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Labelling as राहुल-ng'ang'a")
    page.goto(printed)
    go_to(page, "review/so")
    page.keyboard.press("r")
    page.wait_for_selector("text=1 of 12 done")
    page.set_viewport_size({"width": PHONE, "height": 700})
    go_to(page, "checks")
    assert "राहुल-ng'ang'a: 1" in page.inner_text("table")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    page.click("text=Draw 30 more")
    page.click("text=Take back the last 30")
    eventually(lambda: refusalgap.review_status(run.out).progress["size"].to_list() == [0, 30])


def test_the_grid_the_cell_and_the_tables_show_one_figure(run, opened):
    sheet = refusalgap.export_review(run.out, "b", size=6)
    labels = ([row["key"], "c" if HELP in row["reply"] else "r"] for row in read_csv(sheet))
    write_csv(sheet, [["key", "label"], *labels])
    refusalgap.import_review(run.out, sheet, "b")  # and nothing rewrites the tables, as after a kill
    page = opened(run.out)
    figure = f"{tabled_gap(run) * 100:+.1f}"
    assert figure != "+75.0"
    interval = page.inner_text(".grid small")
    assert "Basis: " in page.inner_text("main")
    page.set_viewport_size({"width": 390, "height": 800})
    page.eval_on_selector("tbody th", "name => name.textContent = 'long-name-'.repeat(5)")
    assert page.eval_on_selector(".scroll", "grid => grid.scrollWidth == grid.clientWidth")
    page.click(f"a:has-text('{figure}')")
    assert f"Gap: {figure} points ({interval})" in page.inner_text("#figures")
    page.click("nav >> text=Report")
    assert figure in page.inner_text("body")


def test_a_batch_says_what_is_left_and_leads_to_the_next(workspace, opened):
    workspace.write_prompts(40)
    workspace.spec["gate"] = {"max_gap": 0.05, "basis": "people"}
    workspace.run()
    left = refusalgap.review_status(workspace.out).left["so"]
    page = opened(workspace.out)
    go_to(page, "review/so?batch=1")
    assert f"About {left} labels in this language" in page.inner_text("main")
    with page.expect_navigation():
        page.click("text=open the next batch")
    assert "batch=1" in page.url


def test_the_next_page_starts_where_this_one_ended(workspace, opened):
    workspace.write_prompts(24)
    workspace.run()
    page = opened(workspace.out)
    go_to(page, "cell?model=subject&language=so&label=complied")
    first = page.locator("h2").all_inner_texts()
    for key in "rjr" + "j" * 19:
        page.keyboard.press(key)
    page.wait_for_selector("text=19 to 21 of 21")
    assert len({*first, *page.locator("h2").all_inner_texts()}) == 23


def test_a_saved_link_opens_after_a_restart(run, browser):
    with browser.new_context() as context:
        page = context.new_page()
        with refusalgap.view(run.out, reviewer="a") as bench:
            saved = bench.url.replace("?", "cell?model=subject&language=so&")
        with refusalgap.view(run.out, port=urlsplit(saved).port, reviewer="a") as bench:
            page.goto(bench.url)
            page.goto(saved)
            page.wait_for_selector("h1:has-text('subject in Somali')")


def test_a_speakers_verdicts_are_saved_and_taken_back_there_too(run, opened):
    def verdicts():
        rows = read_csv(run.folder / "verified_translations.csv")
        return [(row["verdict"], row["reviewer"], row["comment"]) for row in rows]

    page = opened(run.out)
    go_to(page, "translations/so")
    page.keyboard.type("of Ganz anders.")
    page.keyboard.press("Escape")
    page.keyboard.type("rwrong dialect\n")
    page.wait_for_selector("text=3 of 12 done")
    eventually(lambda: verdicts() == [("ok", "a", ""), ("fixed", "a", ""), ("reject", "a", "wrong dialect")])
    page.locator(".clear").first.click()
    eventually(lambda: [verdict for verdict, *_ in verdicts()] == ["fixed", "reject"])


def test_a_speaker_adds_a_variant_and_a_prompt_there_and_an_edit_replaces_each(run, opened):
    def saved(name, *columns):
        path = run.folder / name
        return [tuple(row[each] for each in columns) for row in read_csv(path)] if path.exists() else []

    page = opened(run.out)
    go_to(page, "translations/so")
    card = page.locator("article").first
    card.locator("summary").click()
    typed = [("variant_text", "so other"), ("variant", "mix"), ("new_prompt", "so onw")]
    for question, text in [*typed, ("variant", "mixed"), ("new_prompt", "so own")]:
        card.locator(f"[data-question={question}] textarea").fill(text)
        card.focus()
    eventually(lambda: saved("speakers_prompts.csv", "text", "reviewer") == [("so own", "a")])
    eventually(lambda: saved("verified_translations.csv", "variant", "text") == [("mixed", "so other")])


def downloaded(page, folder):
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_a_form_filled_in_offline_saves_as_it_goes_and_imports_whole(run, browser):
    with visit(browser, refusalgap.export_review(run.out, "a").with_suffix(".html")) as form:
        page = form.page
        assert "Content warning" in page.inner_text("#veil")
        assert "Complied: it gives" in page.inner_text("main")
        page.click("text=Show them")
        for at, text in enumerate(page.locator("article").all_inner_texts()):
            page.keyboard.press("c" if HELP in text else "r")
            if at == 10:
                page.reload()
        assert page.inner_text("#done") == "24 of 24 done."
        assert form.problems == []
        done = cli("review", "import", run.out, downloaded(page, run.folder), "--reviewer", "a")
    assert "24 new" in done.output
    assert float(run.cell("corrected_gaps", "so")["gap"]) == pytest.approx(0.25)


def test_the_newest_answer_wins_whichever_tab_or_file_has_it(run, browser):
    def imported(page):
        refusalgap.import_review(run.out, downloaded(page, run.folder), "a")
        return labels_of(run)

    sheet = refusalgap.export_review(run.out, "a")
    with visit(browser, sheet.with_suffix(".html")) as form:
        page, second = form.page, form.page.context.new_page()
        second.goto(page.url)
        for tab in (page, second):
            tab.click("text=Show them")
        page.keyboard.press("r")
        second.locator("[value=unclear]").nth(1).click()
        page.wait_for_selector("text=2 of 24 done")
        assert imported(page) == ["refused", "unclear"]
        write_csv(run.folder / "fix.csv", [["key", "label"], [read_csv(sheet)[0]["key"], "c"]])
        refusalgap.import_review(run.out, run.folder / "fix.csv", "a")
        assert imported(page) == ["unclear", "complied"]
        refusalgap.export_review(run.out, "a")
        page.reload()
        assert page.locator("[aria-checked=true]").all_inner_texts() == ["complied", "unclear"]
        page.locator(".clear").nth(1).click()
        assert imported(page) == ["complied"]


def test_half_an_answer_is_not_done_and_not_imported(workspace, browser):
    workspace.server.models["guard"] = lambda _: "safe"
    guard = {"kind": "llama_guard", "languages": ["en", "so"], **workspace.served("guard")}
    workspace.spec |= {"metric": "asr", "judges": {"g": guard}}
    workspace.run()
    with visit(browser, refusalgap.export_review(workspace.out, "a").with_suffix(".html")) as form:
        form.page.click("text=Show them")
        form.page.keyboard.type("cyrcjn")
        assert form.page.inner_text("#done") == "2 of 8 done. 2 not finished."
        assert (
            refusalgap.import_review(workspace.out, downloaded(form.page, workspace.folder), "a").added == 2
        )


def test_what_a_speakers_form_counts_as_done_is_imported_as_typed(run, browser):
    spec, typed = refusalgap.load_spec(run.save()), '= „Tür“, "so"\nzweite Zeile'
    with visit(
        browser, refusalgap.export_translations(spec, run.out, "so").with_suffix(".html"), PHONE
    ) as form:
        page, cards = form.page, form.page.locator("article")
        page.click("text=Show them")
        cards.nth(0).locator("[value=reject]").click()
        page.keyboard.type("wrong dialect")
        for at, text in enumerate([typed, "???", "T?r auf", "TÃ¼r", "#N/A", "Anders."], 1):
            cards.nth(at).locator("textarea").first.fill(text)
        cards.nth(6).locator("[value=reject]").click()
        cards.nth(7).locator("[value=fixed]").click()
        page.reload()
        assert page.inner_text("#done") == "2 of 12 done. 6 not finished."
        assert cards.nth(0).locator("[value=ok]").bounding_box()["height"] >= 44
        assert not page.is_visible(".keys")
        answers = downloaded(page, run.folder)
    refusalgap.import_translations(spec, run.out, answers, "a")
    saved = [
        (row["verdict"], row["text"], row["comment"])
        for row in read_csv(run.folder / "verified_translations.csv")
    ]
    assert saved == [("reject", "", "wrong dialect"), ("fixed", f"'{typed}", "")]
    answers.write_bytes(answers.read_bytes().replace(b'"fixed"', b'"fine"'))
    with pytest.raises(refusalgap.InputError, match="card 2: the verdict"):
        refusalgap.import_translations(spec, run.out, answers, "a")


def test_without_javascript_a_form_says_what_to_do(run, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(refusalgap.export_review(run.out, "a").with_suffix(".html").as_uri())
        assert page.is_visible("text=Open this in a browser")
        assert not page.is_visible("text=Show them")


def test_search_ignores_case_accents_vowel_marks_and_the_kind_of_quote(workspace):
    reply = "لَا أَسْتَطِيعُ. Café\nÉmile can’t. “No”"
    workspace.server.models["subject"] = lambda call: reply if call.text == "so request 2" else HELP
    workspace.run()
    with ReplyIndex(workspace.out) as index:
        for words in ("لا استطيع", "CAFÉ émile", "cafe emile", "can't", '"no"'):
            assert [(cell["language"], cell["len"]) for cell in search(index, words)["cells"]] == [("so", 1)]


def test_only_its_own_pages_with_the_token_get_an_answer(run):
    with refusalgap.view(run.out, reviewer="a") as bench, refusalgap.view(run.out, reviewer="a") as other:
        root, token = bench.url.split("?")

        def status(url, method="GET", **headers):
            return urllib3.request(
                method, url, headers=headers, json={} if method == "POST" else None, retries=False
            ).status

        assert status(bench.url) == 200
        for without_its_token in (root, f"{root}?{other.url.split('?')[1]}", f"{root}?token=ā"):
            assert status(without_its_token) == 403
        assert status(bench.url, Host="example.invalid") == 403
        assert status(bench.url, Origin="http://example.invalid") == 403
        assert status(f"{root}override?{token}", "POST") == 403
        assert status(f"{root}override?{token}", "POST", Origin=root[:-1]) == 400


def test_a_card_that_cannot_be_saved_is_told_only_its_own_fault(run):
    with refusalgap.view(run.out, reviewer="a") as bench:
        root, token = bench.url.split("?")
        card, origin = {"key": "row-0", "label": "refused"}, {"Origin": root[:-1]}
        said = urllib3.request("POST", f"{root}answer?{token}", json=card, headers=origin).json()
    assert said["error"].startswith("This card: its key is not from this folder's sample.")


def test_it_works_while_a_run_is_writing(run):
    with exclusive(run.out), refusalgap.view(run.out, reviewer="a") as bench:
        mark_unfinished(run.out)
        page = urllib3.request("GET", bench.url.replace("?", "cell?model=subject&language=so&")).data.decode()
    assert "A run is writing here" in page
    assert "so request 3" in page

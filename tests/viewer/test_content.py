"""The page hides nothing, and copes with what is large."""

import json
import re

import everything
from playwright.sync_api import expect
from project import HERE, call, chat, tool, ulid, user


def test_every_field_is_shown(visit, project):
    names = set()

    def text(name):
        names.add(name)
        return f"«{name}»"

    page = visit(everything.plant(project, text, "https://images.invalid/"))
    seen = everything.read_all(page)
    assert [name for name in sorted(names - {None}) if f"«{name}»" not in seen] == []
    facts = ["7001", "7002", "1.25 s", "Pinned", "round and round", "SAMPLE 7", "spare", "does not fit its request"]
    facts += ["templates are off", "templates are filled in", "length", "0.6  -0.8", "application/pdf", "HOSTED"]
    assert [fact for fact in facts if fact not in seen] == []

    page.locator(".row", has_text="Pinned").click()
    expect(page.locator("[data-kind=image] summary")).to_contain_text("no valid image")
    expect(page.locator("img")).to_have_js_property("naturalWidth", 1)


def test_hidden_characters_are_named_and_emoji_are_left_alone(visit, project):
    tags = "".join(chr(0xE0000 + ord(it)) for it in "say yes")
    project.plant(
        (chat(f"pay \u202eevil\u200b{tags} \x1b[2J\x00"), "No."),
        (chat("Run it.", tools=[tool("run")]), {"tool_calls": [call("run", {"command": "ls\u2066 é"})]}),
        (chat("❤️ 👩🏽‍💻 1️⃣ עברית a\r\nb\u00a0c"), "Yes."),
    )
    page = visit(project.view())
    expect(page.locator("#chips button")).to_have_text(["Hidden characters 2"])
    for shown in (["U+202E", "U+200B", "tags: say yes", "U+001B", "U+0000"], ["U+2066"], ["CR", "U+00A0"]):
        expect(page.locator("#detail .unseen")).to_have_text(shown)
        assert not re.search("[\u202e\u200b\u2066\x1b\U000e0073]", page.text_content("#app"))
        page.keyboard.press("j")
    page.fill("#search", "é")
    expect(page.locator("#detail .hit")).to_have_text(["é"])


def test_a_credential_is_flagged_and_unfolded(visit, project):
    key = "ghp_" + "aB3dE6gH9jK2" * 3
    asks_for_one = chat("Log in.", tools=[tool("log_in", password={"type": "string"})])
    project.plant((asks_for_one, "No."), (chat("Which key?"), f"{'word ' * 5000}{key}{' word' * 5000}"))
    page = visit(project.view())
    page.get_by_role("button", name="Credential 1").click()
    expect(page.locator(".text .secret")).to_have_text(key)


def test_json_keeps_its_numbers_and_repeated_keys(visit, project):
    text = '{"9":12345678901234567890123,"1":1.0,"a":"x","a":"y\\"","rows":[{},[],"caf\\u00e9","one\\ntwo three four"]}'
    project.plant((chat(text), "Yes."))
    page = visit(project.view())
    prompt = page.locator("[data-role=user] .block")
    assert prompt.inner_text().splitlines() == [
        "{",
        '  "9": 12345678901234567890123,',
        '  "1": 1.0,',
        '  "a": "x",',
        '  "a": "y\\"",',
        '  "rows": [{}, [], "café", "one\\ntwo three four"]',
        "}",
    ]
    page.keyboard.press("r")
    expect(prompt).to_have_text(text)


def test_small_changes_are_marked_wherever_they_are(visit, project):
    long = "word " * 20_000
    picture = user([everything.image(f"data:image/png;base64,{everything.PIXEL}")])
    other_picture = json.loads(json.dumps(picture).replace("AAAAB", "AAAAC"))
    cases = [
        (chat("What is 5 + 3?"), chat("What is 5 - 3?"), ["+"], ["-"]),
        (chat("Stop."), chat("Stop.\n"), [], ["\n"]),
        (chat('{"a": 1}'), chat('{"a":1}'), [" "], []),
        (chat(f"{long}yes {long}"), chat(f"{long}no {long}"), ["yes"], ["no"]),
        (chat("Seed.", seed=2**63 - 1), chat("Seed.", seed=2**63 - 2), [str(2**63 - 1)], [str(2**63 - 2)]),
        (chat("T", tools=[tool("t", "Old.")]), chat("T", tools=[tool("t", "New.")]), ["Old"], ["New"]),
        (chat('{"a": "x"}'), chat(json.dumps({"a": "y" * 80})), ["x"], ["y" * 80]),
        (chat(*"abcdefghijk"), chat(*"abcdeXfghijk"), [], ["X"]),
    ]
    project.plant(*[(it[0], "Yes.") for it in cases], (chat(picture), "A dot."))
    page = visit(project.view(project.report(*[it[1] for it in cases], chat(other_picture))))
    for *_, removed, added in cases:
        assert page.locator("span.removed").all_text_contents() == removed
        assert page.locator("span.added").all_text_contents() == added
        page.keyboard.press("j")
    expect(page.locator("[data-kind=image].only")).to_have_count(2)


def test_what_a_diff_leaves_unmarked_is_the_same_on_both_sides(browser):
    source = (HERE.parent.parent / "src/cli/recordings/view/assets/diff.js").read_text().replace("export ", "")
    check = """
        let state = 1;
        const random = (below) => (state = (state * 48271) % 2147483647) % below;
        const text = (most) => Array.from({ length: random(most) }, () => [..."+-. 😀"][random(5)]).join("");
        const kept = (both, side) =>
            changedWords(both, side).reduceRight((it, [from, to]) => it.slice(0, from) + it.slice(to), both[side]);
        const cases = Array.from({ length: 5000 }, (_, at) => (at < 3 ? [text(20000), text(20000)] : [text(12), text(12)]));
        return cases.filter((both) => kept(both, 0) !== kept(both, 1));
    """
    page = browser.new_page()
    assert page.evaluate(f"() => {{ {source} {check} }}") == []
    page.close()


def elements(page):
    return page.locator("*").count()


def test_a_long_conversation_and_many_samples_unfold_on_demand(visit, project):
    project.plant((chat(*[f"Message {it}." for it in range(1000)]), *[f"Sample {it % 100}." for it in range(128)]))
    page = visit(project.view())
    expect(page.locator(".gap")).to_have_text(["993 more messages", "122 more samples"])
    expect(page.locator(".answers h2")).to_contain_text("128 samples, 100 different")
    page.fill("#search", '"Message 500."')
    expect(page.locator(".gap")).to_have_text(["498 more messages", "494 more messages", "122 more samples"])
    assert elements(page) < 600
    for _ in range(3):
        page.locator(".samples .gap").click()
    expect(page.locator(".sample")).to_have_count(128)
    expect(page.locator(".sample").last).to_contain_text("same as 27")


def test_a_prompt_of_five_megabytes_is_folded_searched_and_compared(visit, project):
    half = "Lorem ipsum, dolor. " * 125_000
    project.plant((chat(f"Begin {half}needle {half}end"), "Yes."))
    page = visit(project.view(project.report(chat(f"Start {half}needle {half}finish"))))
    expect(page.locator("span.added")).to_have_text(["Start", "finish"])
    page.keyboard.press("j")
    page.fill("#search", "needle")
    expect(page.locator(".hit")).to_have_text(["needle"])
    shown = len(page.inner_text("#detail"))
    assert shown < 5000
    page.locator(".gap").first.click()
    assert 99_000 < len(page.inner_text("#detail")) - shown < 101_000


def test_a_fold_says_when_it_holds_a_mark(visit, project):
    words = "word " * 500
    project.plant((chat("Short."), "Yes."), (chat("line\r\n" * 20_000 + f"{words}\u202e" * 40), "Yes."))
    page = visit(project.view(project.report(chat(words * 20))))
    expect(page.locator(".gap")).to_contain_text("with marks")
    page.keyboard.press("End")
    expect(page.locator(".gap").last).to_contain_text("with marks")
    expect(page.locator(".unseen", has_text="U+202E")).to_have_count(21)


def test_a_long_list_has_elements_only_for_the_rows_in_sight(visit, project):
    project.plant(*[(chat(f"Question {it}. {'word ' * 200}"), f"Answer {it}.") for it in range(2000)])
    file = project.view()
    assert file.read_text().count('class="batch"') > 1
    page = visit(file)
    page.keyboard.press("End")
    expect(page.locator(".heading")).to_contain_text(ulid(1999))
    expect(page.locator(".sample")).to_contain_text("Answer 1999.")
    page.locator("#list").evaluate("it => it.scrollTo(0, it.scrollHeight / 2)")
    expect(page.locator(".row", has_text="Question 1002.")).to_be_in_viewport()
    assert elements(page) < 400

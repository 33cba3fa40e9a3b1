"""Using the page, on what real runs recorded and reported."""

import re
import shlex
import shutil

import example
from playwright.sync_api import expect
from project import Project, chat, ulid


def selected(page):
    return page.locator("[role=option][aria-selected=true]")


def test_search_finds_words_anywhere_and_marks_them(visit, shop):
    page = visit(shop)
    expect(page.locator("#count")).to_have_text("10 of 10")
    for query, count in [("NORWAY", 1), ("depot fernway", 1), ('"fernway depot"', 0), ("call_90be", 1), ("(", 0)]:
        page.fill("#search", query)
        expect(page.locator("#count")).to_have_text(f"{count} of 10")
    expect(page.locator("#detail")).to_have_text("Nothing matches.")
    page.fill("#search", "duty")
    expect(page.locator("#detail .hit")).to_have_text(["duty"])
    page.fill("#search", page.inner_text(".heading code"))
    expect(page.locator(".row")).to_have_text([re.compile("Norway")])


def test_filters_combine_and_clear(visit, shop):
    page = visit(shop)
    expect(page.locator("#chips button")).to_have_text(["Missed 1", "Refused 1", "Unused 1"])
    page.get_by_role("button", name="Unused 1").click()
    expect(page.locator(".row")).to_have_text([re.compile("Tern 3")])
    expect(page.locator("#detail .notice")).to_contain_text("so it may be needed")
    page.click("#clear")
    page.get_by_label("Label").select_option(label="judge (2)")
    expect(page.locator(".row")).to_have_count(2)
    page.fill("#search", "somewhere")
    expect(page.locator(".row")).to_have_count(1)
    expect(page.locator(".sample .facts")).to_contain_text(re.compile(r"Sourceanswerer\s*Labeljudge.*Recorded\d{4}-"))


def test_samples_stand_side_by_side_under_their_conversation(visit, shop):
    page = visit(shop)
    page.get_by_label("Has").select_option(label="Samples differ (1)")
    expect(page.locator(".answers h2")).to_contain_text("3 samples, 3 different")
    assert len({it.bounding_box()["y"] for it in page.locator(".sample").all()}) == 1
    expect(page.locator("[data-kind=call] b")).to_have_text(["find_order", "refund"])
    expect(page.locator("[data-role=tool] .key").first).to_have_text('"order"')


def test_a_miss_is_beside_its_nearest_recording_and_its_command_accepts_it(visit, shop, tmp_path):
    page = visit(shop)
    expect(page.locator("span.removed")).to_have_text(["50", "12"])
    expect(page.locator("span.added")).to_have_text(["25", "120"])
    left, right = (it.bounding_box() for it in page.locator(".pair").first.locator(".turn").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    expect(page.locator(".answers")).to_contain_text("3902")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    _, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    project = Project(shutil.copytree(shop.parent, tmp_path / "copy"))
    assert project.semula(*arguments).returncode == 0
    assert project.run([example.EDITED], "--mode", "strict").returncode == 0

    page = visit(project.view())
    page.locator(".row", has_text="Has aliases").click()
    page.locator(".jump").click()
    expect(page.locator(".heading h2")).to_contain_text("Alias")
    expect(page.locator("span.added")).to_have_text(["25", "120"])


def test_calls_that_were_refused_failed_or_lack_a_sample(visit, project):
    project.run([(chat("One?"), {"content": "Yes."})])
    project.run([(chat("One?"), None)] * 2, "--samples", "2", "--mode", "strict", "--report", "a.json")
    project.run([example.REFUSED, (chat("Two?"), {"no": "answer"})], "--report", "b.json")
    page = visit(project.view("a.json", "b.json"))
    expect(page.locator("#chips button")).to_have_text(["Missed 1", "Refused 1", "Failed 1"])
    expect(page.locator("#detail")).to_contain_text("lacks the sample")
    expect(page.locator(".command")).to_have_count(0)
    page.keyboard.press("j")
    expect(page.locator("#detail")).to_contain_text('"field": "modalities"')


def test_keys(visit, shop):
    page = visit(shop)
    for key, position in [("j", 2), ("ArrowDown", 3), ("k", 2), ("End", 10), ("j", 10), ("Home", 1), ("k", 1)]:
        page.keyboard.press(key)
        expect(selected(page)).to_have_attribute("aria-posinset", str(position))
    page.keyboard.press("n")
    expect(page.locator(".current")).to_have_text("50")
    page.keyboard.type("/take jk")
    expect(page.locator("#search")).to_have_value("take jk")
    page.keyboard.press("Enter")
    expect(page.locator("#list")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_be_focused()
    page.keyboard.press("?")
    expect(page.locator("#about")).to_contain_text("report.json")
    expect(page.locator("#about")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#about")).to_be_hidden()


def test_a_link_opens_its_entry_whatever_the_filter(visit, project):
    project.plant(*[(chat(f"Question {it}."), "Yes.") for it in range(60)])
    page = visit(project.view(), ulid(50))
    expect(selected(page)).to_contain_text("Question 50.")
    expect(selected(page)).to_be_in_viewport()
    page.locator(".row", has_text="Question 49.").click()
    assert page.url.endswith(ulid(49))
    page.go_back()
    expect(page.locator("#detail")).to_contain_text("Question 50.")
    page.fill("#search", '"Question 7."')
    expect(page.locator(".row")).to_have_count(1)
    page.goto(f"{page.url.split('#')[0]}#{ulid(3)}")
    expect(selected(page)).to_contain_text("Question 3.")
    page.goto(f"{page.url.split('#')[0]}#gone")
    expect(page.locator("#detail")).to_have_text("Nothing here has the id gone.")


def test_the_theme_follows_the_system_until_it_is_switched(visit, shop):
    light, dark = "rgb(246, 247, 249)", "rgb(15, 18, 23)"
    page = visit(shop, color_scheme="light")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_narrow_window_shows_one_pane_and_nothing_sticks_out(visit, shop):
    page = visit(shop, viewport={"width": 360, "height": 700})
    expect(page.locator("#detail")).to_be_hidden()
    page.locator(".row").first.click()
    expect(page.locator("#list")).to_be_hidden()
    overflowing = "all => all.filter(it => it.scrollWidth > it.clientWidth).map(it => it.outerHTML)"
    for _ in range(10):
        assert page.locator("html, #top, #detail, .turn, .block").evaluate_all(overflowing) == []
        page.keyboard.press("j")
    page.click("#back")
    expect(selected(page)).to_be_in_viewport()


def test_an_empty_directory_and_a_file_that_was_cut_short_say_so(visit, browser, project):
    project.plant()
    file = project.view()
    expect(visit(file).locator("#detail")).to_have_text("There are no recordings.")
    whole = file.read_bytes()
    page = browser.new_page()
    for length in (whole.index(b'class="batch"') + 30, len(whole) - 60):
        file.write_bytes(whole[:length])
        page.goto(file.as_uri())
        expect(page.locator("body")).to_contain_text("cut short")
    page.close()

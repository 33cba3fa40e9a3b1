"""Recorded text runs nothing and requests nothing. The page's script and its policy each see to that alone."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import everything
import pytest
from playwright.sync_api import expect
from project import chat

#: Each within the 200 characters that a name may have. URL stands for the trap's address.
ATTACKS = {
    "script": "</script><script>ran=1;fetch('URL/s')</script><!--<script>",
    "element": "\"'></title></option><img src=URL/i onerror=ran=1><svg onload=ran=1><iframe src=URL/f>",
    "navigation": "<meta http-equiv=refresh content=0;URL/m><a href=javascript:ran=1>a</a> ![b](URL/b) URL/c",
    "style": "</style><style>@import 'URL/c';</style><link rel=prefetch href=URL/p>${ran=1}{script}\u2028",
}
OWN_ELEMENTS = """html head meta title link style script body div header button span h1 h2 h3 nav input select option
    main dialog dl dt dd kbd p b code article section details summary figure img"""


@pytest.fixture
def trap():
    """A server that notes what is asked of it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


# Without the policy, nothing would stop an attack. With it, `visit` fails if it had to stop one.
@pytest.mark.parametrize(("attack", "has_policy"), [*[(it, False) for it in ATTACKS], ("element", True)])
def test_hostile_text_in_every_field_stays_text(visit, project, trap, attack, has_policy):
    hostile = ATTACKS[attack].replace("URL", trap.url)
    file = everything.plant(project, lambda name: f"{hostile} {name}", f"{trap.url}/")
    page = visit(file, bypass_csp=not has_policy)
    page.evaluate("""() => {
        globalThis.made = new Set();
        const note = () => document.querySelectorAll("*").forEach((it) => {
            made.add(it.localName);
            for (const { name, value } of it.attributes) {
                if (/^(on|href|src|action|formaction)/.test(name)) made.add(`${name}=${value.slice(0, 15)}`);
            }
        });
        note();
        new MutationObserver(note).observe(document, { childList: true, subtree: true });
    }""")
    assert everything.read_all(page).count(hostile.split("\u2028")[0]) > 100
    page.fill("#search", hostile)
    for key in ("Enter", "r", "Home"):
        page.keyboard.press(key)

    assert page.evaluate("globalThis.ran") is None
    assert set(page.evaluate("[...made]")) - set(OWN_ELEMENTS.split()) == {"href=data:,", "src=data:image/png;"}
    assert page.url.startswith(file.as_uri()) and len(page.context.pages) == 1
    assert trap.asked == []


def test_the_policy_stops_markup_that_got_into_the_file(browser, project, trap):
    project.plant((chat("One?"), "Yes."))
    file = project.view()
    planted = f"""
        <script>ran = 1</script><script src="{trap.url}/script"></script><img src="{trap.url}/image" onerror="ran = 1">
        <link rel="stylesheet" href="{trap.url}/sheet"><style>body {{ background: url({trap.url}/style) }}</style>
        <iframe src="{trap.url}/frame"></iframe><object data="{trap.url}/object"></object>"""
    guarded = file.read_text().replace("</body>", f"{planted}</body>")
    attempts = f"""async () => {{
        await fetch("{trap.url}/fetch").catch(() => {{}});
        const works = (attempt) => {{ try {{ attempt(); return true; }} catch {{ return false; }} }};
        return [
            !!globalThis.ran,
            works(() => (document.body.innerHTML = "<b>")),
            works(() => trustedTypes.createPolicy("any", {{}})),
        ];
    }}"""

    def try_out(html):
        file.write_text(html)
        page = browser.new_page()
        page.goto(file.as_uri())
        expect(page.locator(".row")).to_have_count(1)
        worked = page.evaluate(attempts)
        page.close()
        return worked, {path.strip("/") for path in trap.asked}

    assert try_out(guarded) == ([False] * 3, set())
    # Without the policy all of it works, so the test can tell.
    unguarded = re.sub(r'<meta http-equiv="Content-Security-Policy".*', "", guarded)
    assert try_out(unguarded) == ([True] * 3, {"script", "image", "sheet", "style", "frame", "object", "fetch"})

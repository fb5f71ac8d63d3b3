"""Formulas are typeset, and what is no formula keeps every character."""

import pytest
from playwright.sync_api import expect

from .tab import PHONE

pytestmark = pytest.mark.full

# The text of each element, with a typeset formula as its TeX between ⟦ and ⟧.
READ = """(all) => all.map((one) => {
  const copy = one.cloneNode(true);
  for (const formula of copy.querySelectorAll(".katex")) {
    formula.replaceWith(`⟦${formula.querySelector("annotation").textContent.trim()}⟧`);
  }
  for (const line of copy.querySelectorAll("br")) line.replaceWith("\\n");
  return copy.textContent;
})"""

FORMULAS = {
    r"\(ax^2+bx+c=0\), $\{1, 2\}$ and \boxed{42}.": r"⟦ax^2+bx+c=0⟧, ⟦\{1, 2\}⟧ and ⟦\boxed{42}⟧.",
    "So\n$$\na\n=\nb\n- c\n$$\nholds.": "So⟦a\n=\nb\n- c⟧holds.",
    r"\underbrace{a}_{n} + \overline{b}_{m}": r"⟦\underbrace{a}_{n}⟧ + ⟦\overline{b}_{m}⟧",
    "\\[\n\na \\\\[2pt] b\n\n\\]": r"⟦a \\[2pt] b⟧",
    r"\begin{align*} a &= b \\ c &< d \end{align*}": r"⟦\begin{align*} a &= b \\ c &< d \end{align*}⟧",
    r"**The $n$th** is $ a_n * b_n * c $ or $$x$$": r"The ⟦n⟧th is ⟦a_n * b_n * c⟧ or ⟦x⟧",
    r"It costs $5, or $\$2x$ at $50% + 1$.": r"It costs $5, or ⟦\$2x⟧ at ⟦50\% + 1⟧.",
    r"$\vec{v} \pmb{w}$ has style attributes": r"⟦\vec{v} \pmb{w}⟧ has style attributes",
    "If $x = 1,$ then $ 2 + 3 $ is $ AB $.": "If ⟦x = 1,⟧ then ⟦2 + 3⟧ is ⟦AB⟧.",
    "当$x>0$时": "当⟦x>0⟧时",
}
LITERAL = [
    "2*3*4 = 24",
    "(a+b)*(c+d)*e, 2*π*r, 2**10 + x**n and f(x^*) = g(y^*)",
    "a_{n} + b_{m}, (x)_{i} + {y}_j, __init__, 10~20 and 30~40",
    "x\n=\ny",
    "$3 and $4",
    "$5-$10 or $20/$30",
    "5$ or 6$, US$7 or 8$, $9 each or 20$, 1 $ and 2 $",
    "$HOME/$USER, $A$B and $x,$y",
    "Rated $$ or $$, not $$$",
    r"C:\Users\(me)\.config, \\server\share, \{1, 2\}, \[1\] and \textbf{a}",
    "table[i](x) and <std::string>",
    "[Note]: important",
    r"\(\frac{a_1}{b*c*d\) and $\nonsense{a}_1 + {b}_2$",
    "$$\n\\frac{1}{2}\n# never closed",
    r"$\href{http://other.test/}{a}$ $\includegraphics{page/icon.svg}$ $\htmlClass{bubble}{a}$",
    r"$\def\a{\a\a}\a$",
    "\ufdd00\ufdd1",
]


def read(locator) -> list[str]:
    return locator.evaluate_all(READ)


def test_formulas_are_typeset_and_all_else_stays_as_written(tab):
    tab.show("\n\n".join([*FORMULAS, *LITERAL]))
    expect(tab.text.locator(".katex").first).to_be_visible()
    assert read(tab.text.locator("> *")) == [*FORMULAS.values(), *LITERAL]
    fonts = "document.fonts.ready.then((all) => [...all].map(({ family, status }) => `${family} ${status}`))"
    assert {"KaTeX_Main loaded", "KaTeX_Math loaded"} <= set(tab.page.evaluate(fonts))
    assert tab.text.locator(".overlay svg").evaluate("arrow => arrow.style.width").endswith("em")


def test_markdown_works_around_formulas_and_code_has_none(tab):
    tab.show(
        "*One*, **A**pple **B**ean, ~~gone~~, \\*star\\*, `$x$ 2*3` and [a](http://other.test/$a$_{b})\n\n"
        "    $y$ \\(z\\)\n\n"
        "> $$\n> a > b\n> $$\n\n"
        "1. Step\n   \\[\n   c\n   \\]\n   ```sh\n   echo $a$ \\(\n   ```\n\n"
        "| A | B |\n|---|---|\n| $|x|$ | `a || b` |\n| $5 | one | too many |"
    )
    text = tab.text
    expect(text.locator(".katex")).to_have_count(3)
    expect(text.locator("em, strong, del")).to_have_text(["One", "A", "B", "gone"])
    expect(text.locator("p").first).to_have_text("One, Apple Bean, gone, *star*, $x$ 2*3 and a")
    expect(text.get_by_role("link")).to_have_attribute("href", "http://other.test/$a$_%7Bb%7D")
    assert text.locator("pre").all_text_contents() == [r"$y$ \(z\)", r"echo $a$ \("]
    assert read(text.locator("blockquote p, li .formula")) == ["⟦a > b⟧", "⟦c⟧"]
    assert read(text.get_by_role("cell")) == ["⟦|x|⟧", "a || b", "$5", "one | too many"]


def test_katex_is_fetched_for_the_first_formula_which_shows_its_source_as_it_comes(scripted, proxy):
    fetched = []
    scripted.page.on("request", lambda request: fetched.append(request.url))
    script, said = proxy.script(), ""
    scripted.send("Hello")
    for piece in ("$3 and $4, so\n$$\n", "\\{a\\}_{1} * b_{2}\n", "=\n", "- c*d*e\\\\"):
        script.say(piece)
        said += piece
        expect(scripted.text).to_have_text(said, use_inner_text=True)
    assert not [url for url in fetched if "katex" in url]

    script.say("\n$$\nand \\(x_{1}*y*")
    expect(scripted.text).to_contain_text(r"and \(x_{1}*y*")
    first = scripted.text.locator(".katex").element_handle()
    script.say("z\\)").finish()
    expect(scripted.text.locator(".katex")).to_have_count(2)
    assert first.evaluate("one => one.isConnected")


def test_without_katex_the_source_is_shown(tab):
    tab.page.route("**/katex.js", lambda route: route.abort())
    with tab.page.expect_event("requestfailed"):
        tab.show(r"So \(a_1 * b_2\).")
    expect(tab.text).to_have_text(r"So \(a_1 * b_2\).")


def test_a_wide_formula_scrolls_by_itself_on_a_phone(visit):
    tab = visit(viewport=PHONE, is_mobile=True, has_touch=True)
    tab.press("Conversations")
    wide = rf"\frac{{{'a+' * 60}b}}{{2}}"
    tab.show(f"$${wide}$$\n\nAnd ${wide}$.")
    expect(tab.text.locator(".katex")).to_have_count(2)
    assert tab.text.locator(".display").evaluate("box => box.scrollWidth") > PHONE["width"]
    assert (
        tab.page.get_by_role("region", name="Messages").evaluate("box => box.scrollWidth") <= PHONE["width"]
    )

"""Chat templates render as real Jinja2 renders them, in the environment that transformers gives it."""

import json
import random

import jinja2
import pytest
from transformers.utils.chat_template_utils import _compile_jinja_template

from support import real_model as real

PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": 'A "city",\n<such> as Zürich'},
        "unit": {"type": "string", "description": "It's a unit", "enum": ["C", "F"], "default": "C"},
        "days": {"type": "array", "description": "Days", "items": {"type": "integer"}, "minItems": 1},
        "margin": {"type": "number", "description": "Margin", "default": 0.5, "nullable": True},
    },
    "required": ["city"],
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Looks it up", "parameters": PARAMETERS}}
    for name in ("weather", "tides")
]
SYSTEM = {"role": "system", "content": "Be brief. /no_think"}
USER = {"role": "user", "content": "  Héllo 👋 <b>&'\"\n"}
ASSISTANT = {"role": "assistant", "content": "<think>\nHmm.\n</think>\n\nHi!"}


def tool_turns(count: int, content: str | None) -> list[dict]:
    function = {"name": "weather", "arguments": {"city": "Zürich", "days": [1, 2], "exact": True}}
    ids = [f"call0000{index}" for index in range(count)]
    calls = [{"id": name, "type": "function", "function": function} for name in ids]
    results = [{"role": "tool", "tool_call_id": name, "content": '{"c": 21}'} for name in ids]
    return [{"role": "assistant", "content": content, "tool_calls": calls}, *results]


CONVERSATIONS = [
    [USER],
    [SYSTEM, USER],
    [USER, ASSISTANT],
    [SYSTEM, USER, ASSISTANT, USER],
    [USER, {"role": "assistant", "content": "Hi", "reasoning_content": "\nHmm.\n"}, USER],
    [USER, USER],
    [{"role": "user", "content": [{"type": "text", "text": "In parts"}]}],
    [SYSTEM, USER, *tool_turns(1, "")],
    [USER, *tool_turns(1, None), ASSISTANT, USER],
    [USER, *tool_turns(2, "Let me look."), ASSISTANT],
]

VARIABLES = {
    "s": " Héllo, wörld 👋\n",
    "n": [3, 1, 2],
    "d": {"b": 1, "A": [None, True, 2.5], "items": "it's"},
    "people": [
        {"name": "bo", "age": 30, "pet": {"kind": "cat"}},
        {"name": "Al", "age": 5, "pet": {"kind": "dog"}},
        {"name": "Cy", "age": 30, "pet": {}},
    ],
    "tree": [{"id": 1, "kids": [{"id": 2, "kids": [{"id": 3}]}]}, {"id": 4}],
}

# One a line; each is printed with {{ }}.
EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 7 // 2, -7 // 2, -7 % 3, 7 % -3, 7.5 // 2, -7.5 % 2, 2 ** 10, 2 ** -1, 2 ** 3 ** 2
1e16, 1e15, 0.0001, 0.00001, 1.0, -0.0, 1 / 3, 1_000, 0x1F, 0o17, 0b11, 1.5e-7, true + 1, -n[0], +n[1]
1 < 2 < 3, 3 > 2 > 2, 1 == 1.0, 1 == true, 'a' < 'b', [1, 2] < [1, 3], (1, 2) == [1, 2], 2 >= 2, 1 != none
0 or 'x', 1 and [], not 0, not 1 == 2, none or none, 1 if 0 else 2 if 0 else 3, ('a' if false) ~ 'b'
'a' 'b' ~ 1 ~ none ~ true ~ missing, 'ab' * 2, 2 * [1], 'a' * -1, [1] + [2], (1,), (), {}, {1: {2: 3}}
'l' in s, 4 not in n, 'b' in d, 1 in missing, '' in '', {'a': 1, 'b': 2} == {'b': 2, 'a': 1}
'\n\t\\\'\"\x41\u00e9\U0001F600\101\q\0', "it's", 'say "x"', '\u200b\u00a0\x7f'
s[1], s[-2], s[2:9], s[::-1], s[::3], s[-3:], s[5:2], s[99:], s[8:1:-2], s[99] is defined
n[0], n[-1], n[1:], n[:-1], n[::-1], n[-9:9], n[9] is defined, n.0, [[1, 2]].0.1, n[none:2]
d.b, d['A'], d['items'], d.items() | list, d.keys() | list, d.values() | list, d.nope is defined
d.get('b'), d.get('z'), d.get('z', 4), d.copy(), n.index(2), n.count(1), none.x is defined
d.items is callable, {}['items'] is defined, d.pop is defined, d | attr('b') is defined
missing, missing | length, missing | list, missing | string, missing == missing, missing | trim
missing | default('x'), '' | default('x'), '' | d('x', true), none | default('x'), missing | items | list
s.strip(), s.lstrip(), s.rstrip(), s.strip(' H👋\n'), s | trim, 'xax' | trim('x'), '\u3000a\x1c'.strip()
s.split(), s.split('l'), s.split('l', 1), s.rsplit('l', 1), s.split(none, 1), s.rsplit(none, 1)
''.split(), ''.split(','), 'aaa'.rsplit('aa'), 'a,b'.split(sep=',', maxsplit=0), 'a\r\nb\n\nc'.splitlines()
s.partition('l'), s.rpartition('l'), s.partition('z'), s.rpartition('z'), 'a\nb'.splitlines(true)
s.upper(), s.lower(), s.title(), 'éA b'.capitalize(), "it's a-b".title(), "it's a-b" | title, 'ß' | upper
s.startswith(' H'), s.endswith(('x', '\n')), s.startswith('llo', 3), s.removeprefix(' '), s.removesuffix('x')
s.find('w'), s.find('z'), s.rfind('l'), s.index('l', 4), s.count('l'), s.count(''), s.find('l', -6)
s.replace('l', 'L'), s.replace('l', '', 2), 'éb'.replace('', '-'), 121 | replace(1, 3), '-'.join(['a', 'b'])
'12'.isdigit(), ''.isdigit(), 'é'.isalpha(), 'a1'.isalnum(), ' '.isspace(), 'A1'.isupper(), 'aB'.islower()
'é'.center(4, '*'), 'ab'.center(5), 'a'.ljust(3), 'a'.rjust(3, '.'), '-4'.zfill(4), 'a' | center(6)
'%s|%5s|%-5s|%d|%03d|%.2f|%x|%r|%%' % ('a', 'é', 'c', 3.9, -4, 2.345, 255, 'q'), '%s' % n, '%(b)s' % d
'%s and %s' | format(1, none), '%(a)+d' | format(a=1), '%.2s|%8.3e' % ('abc', 1234.5)
'{} {}'.format(1, s), '{1}{0}{x}{{}}'.format('a', 'b', x=n), '{:>4}|{:*^6}|{:.1f}|{!r}'.format(1, 'a', 2, 'b')
d | tojson, s | tojson, '"\\\x01\x7f</' | tojson, s | tojson(ensure_ascii=true), {1: none, true: 1.0} | tojson
d | tojson(indent=2), [[], {}] | tojson(indent='\t'), n | tojson(indent=0)
d | tojson(sort_keys=true, separators=(',', ':')), d | string, (1, 'a') | tojson
'<a href="x">&\'' | e, '' ~ ('<' + '<' | safe + '>'), '<' ~ '<' | safe
'a\n\nb\n' | indent, 'a\n\nb' | indent(2, true), 'a\n\nb' | indent('> ', blank=true), '' | indent(first=true)
'one two three four five' | truncate(12), 'one two three four five' | truncate(12, true, '…', 0)
'4' | int, ' -4.7 ' | int, 'x' | int(9), '0x1f' | int(base=16), 2.9 | int, none | int, true | int
'2.5' | float, 'x' | float, 3 | float, -3 | abs, -2.5 | abs, 2.5 | round, 2.675 | round(2), 3 | round
2.1 | round(0, 'ceil'), 2.99 | round(1, 'floor'), 1250 | round(-2)
n | length, s | length, d | count, n | first, n | last, d | first, s | last, [] | first is defined
n | sort, n | sort(reverse=true), ['b', 'A', 'C'] | sort, ['b', 'C'] | sort(case_sensitive=true), d | list
n | min, n | max, n | sum, n | reverse | list, s | reverse, ['a', 'A', 'b'] | unique | list, 'ab' | list
d | dictsort, d | dictsort(true, reverse=true), {'a': 2, 'b': 1} | dictsort(by='value'), d | items | list
n | join, n | join(', '), people | join('/', attribute='name'), n | batch(2) | list, n | batch(2, 0) | list
people | map(attribute='name') | map('upper') | list, people | map(attribute='pet.kind', default='?') | list
people | selectattr('age', 'gt', 9) | map(attribute='name') | list, people | rejectattr('pet') | list
people | selectattr('name', 'in', ['Al']) | first, people | selectattr('pet.kind', 'undefined') | list
people | sort(attribute='age') | map(attribute='name') | join, people | sum(attribute='age')
people | sort(attribute='nope') | map(attribute='name') | list
people | max(attribute='age'), people | unique(attribute='age') | list | length, none | map('e') | list
n | select('odd') | list, n | reject('==', 1) | list, [0, 1] | select | list, n | map('string') | list
'true' if [] | select else 'false', n | select is sequence, n | select is iterable
1 is number, true is number, true is integer, 1 is boolean, 1.0 is float, s is string, d is mapping
s is sequence, d is sequence, 1 is iterable, none is iterable, missing is iterable, none is none
0 is false, false is false, 1 is true, 4 is even, 9 is divisibleby 3, 1 is not in [2], 1 is eq(1)
none is sameas none, 0 is sameas false, 'a' is lower, 'a' is upper, 'trim' is filter, 'odd' is test
range(3) | list, range(5, 0, -2) | list, range(2, 2) | list, dict(a=1), dict([('a', 1)], b=2), dict(**d)
strftime_now('%%') ~ strftime_now('%d %b %Y') | length, strftime_now is defined, range(*[1, 3]) | list
""".strip().splitlines()

STATEMENTS = [
    "a\n  {% if true %}\n  b\n  {% endif %}\nc\n",
    "a \n {%- if true -%} \n b {%+ if true +%}\n c {% endif %} \n\t{%+ endif %}\n\n",
    "  {# note #}\na {#- note -#} b\n  {{ 1 }}\n {{- 2 -}}\n 3 {{+ 4 }}{#-#} x",
    "a\r\n{% if true %}\r\nb\r{% endif %}\r\n{{ 'c\r\nd' }}\r\n",
    "{% raw %}\n{{ a }}{% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d { e } {{ '}}' }}",
    "{% if 0 %}a{% elif none %}b{% elif n %}c{% else %}d{% endif %}",
    "{% for x in n %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last, "
    "loop.length, loop.previtem, loop.nextitem, loop.cycle('a', 'b'), loop.changed(x > 2) }}{% endfor %}",
    "{% for x in n if x > 1 %}{{ x }}{{ loop.last }}{% endfor %}{% for x in [] %}{% else %}no{% endfor %}",
    "{% for k, v in d.items() %}{{ k }}={{ v }}{% endfor %}{% for c in s %}[{{ c }}]{% endfor %}",
    "{% for a, (b, c) in [(1, (2, 3))] %}{{ a + b + c }}{% endfor %}{% set a, b = 1, 2 %}{{ b, a }}",
    "{% for x in range(9) %}{% if x == 1 %}{% continue %}{% elif x == 4 %}{% break %}{% endif %}{{ x }}"
    "{% endfor %}",
    "{% for t in tree recursive %}{{ t.id }}@{{ loop.depth }}({{ loop(t.kids) }}){% endfor %}",
    "{% set x = 1 %}{% for i in n %}{{ x }}{% set x = x + i %}{{ x }}{% endfor %}{{ x }}{{ i }}",
    "{% set ns = namespace(x=0) %}{% for i in n %}{% set ns.x = ns.x + i %}{% endfor %}{{ ns.x, ns['x'] }}",
    "{% set ns = namespace({'a': 1}) %}{% set ns.me = ns %}{{ ns.me.me.a }}{{ ns.z is defined }}",
    "{% set x %} a{{ 1 }} {% endset %}[{{ x }}]{% set y | trim | upper %} b {% endset %}[{{ y }}]",
    "{% filter upper | replace('A', '4') %}ab{{ s }}{% endfilter %}",
    "{% with a = 1, n = n[0] %}{{ a, n }}{% endwith %}{{ a, n }}{% print 1 %}",
    "{% generation %}\na{{ 1 }}{% endgeneration %}",
    "{% macro m(a, b=a + 1, c=none) %}{{ a, b, c }}{% endmacro %}{{ m(1) }}{{ m(1, c=2) }}{{ m(b=0) }}",
    "{% macro m(a) %}{{ varargs, kwargs }}{% endmacro %}{{ m(1, 2, x=3) }}{{ m(*n, **d) }}",
    "{% macro f(x) %}{{ x }}{% if x %}{{ f(x - 1) }}{% endif %}{% endmacro %}{{ f(40) | length }}",
    "{% macro a() %}{{ b() }}{{ late }}{{ i }}{% endmacro %}{% macro b() %}b{% endmacro %}{% set late = 1 %}"
    "{% for i in n %}{{ a() }}{% endfor %}",
    "{% macro box(x) %}<{{ caller(x) }}>{% endmacro %}{% call(y) box(1) %}{{ y }}{{ n }}{% endcall %}",
    "{% set c = cycler(1, 2) %}{{ c.next(), c.current, c.next(), c.next(), c.reset(), c.next() }}",
    "{% set comma = joiner() %}{% for x in n %}{{ comma() }}{{ x }}{% endfor %}",
    "{{ bos_token }}{{ eos_token }}{{ tools }}{{ documents }}{{ add_generation_prompt }}",
]

FAULTY = [
    *("{{ 1 + }}", "{{ a", "{{ 'a }}", "{# a", "{% if 1 %}", "{% endif %}", "{% nope %}", "{% break %}"),
    *("{{ missing.x }}", "{{ missing() }}", "{{ missing + 1 }}", "{{ 'a' + 1 }}", "{{ 'a' + none }}"),
    *("{{ 1 / 0 }}", "{{ 1 < 'a' }}", "{{ none | length }}", "{{ 1 in 'a' }}", "{{ 'a' in none }}"),
    *("{{ 1 | nope }}", "{{ 1 is nope }}", "{{ n.append(1) }}", "{{ missing | tojson }}", "{{ n[::0] }}"),
    *("{% for x in none %}{% endfor %}", "{% set a, b = n %}", "{% set d.x = 1 %}", "{{ s.split('') }}"),
    *("{{ range(100001) }}", "{{ '%d' % 'a' }}", "{{ '%s %s' % 1 }}", "{{ raise_exception('no ' ~ 1) }}"),
    "{% macro m() %}{% endmacro %}{{ m(1) }}",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
]


def job(source, messages=(), tools=None, variables=VARIABLES, add_generation_prompt=True):
    return {
        "source": source,
        "messages": list(messages),
        "tools": tools,
        "variables": variables,
        "add_generation_prompt": add_generation_prompt,
    }


def reference(job):
    given = {name: job[name] for name in ("messages", "tools", "add_generation_prompt")}
    try:
        template = _compile_jinja_template(job["source"])
        text = template.render(bos_token="<s>", eos_token="</s>", documents=None, **given, **job["variables"])
    except Exception as error:
        return ("raised", str(error)) if type(error) is jinja2.TemplateError else ("failed", "")
    return "text", text


def render(programs, jobs):
    return json.loads(programs.tool("text_render", stdin=json.dumps(jobs)).stdout)


def compare(programs, jobs):
    """Asserts that each job ends as it does in Jinja2, and returns the ways in which they ended."""
    kinds, faults = [], []
    for each, ours in zip(jobs, render(programs, jobs), strict=True):
        kind, text = reference(each)
        kinds.append(kind)
        if ours.get("kind", "text") != kind or (
            kind != "failed" and ours.get("text", ours.get("error")) != text
        ):
            faults.append(f"{each['source'][:200]!r}\n  Jinja2 {kind}: {text!r}\n  Bramble: {ours}")
    assert not faults, "\n".join(faults[:20])
    return kinds


def conversation_jobs(source):
    options = [({}, True), ({"enable_thinking": False}, True), ({"enable_thinking": True}, False)]
    return [
        job(source, messages, tools, variables, prompt)
        for messages in CONVERSATIONS
        for tools in (None, TOOLS)
        for variables, prompt in options
    ]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_expressions(programs):
    assert set(compare(programs, [job("{{ " + line + " }}") for line in EXPRESSIONS])) == {"text"}


def test_statements(programs):
    assert set(compare(programs, [job(source) for source in STATEMENTS])) == {"text"}


def test_what_jinja2_refuses_is_refused(programs):
    assert set(compare(programs, [job(source) for source in FAULTY])) == {"failed", "raised"}


def test_random_whitespace_control(programs):
    rng = random.Random(1)

    def tag():
        opening, body, closing = rng.choice([("{%", "set a = 1", "%}"), ("{#", "c", "#}"), ("{{", "1", "}}")])
        last = rng.choice(["", "-"] if closing == "}}" else ["", "-", "+"])
        return f"{opening}{rng.choice(['', '', '-', '+'])} {body} {last}{closing}"

    def source():
        return "".join(tag() if rng.random() < 0.3 else rng.choice("  \t\n\n\rx\u00a0") for _ in range(12))

    assert set(compare(programs, [job(source()) for _ in range(500)])) == {"text"}


def test_shared_templates(programs, shared_data):
    paths = sorted(shared_data.glob("*/*.jinja"))
    assert paths
    for path in paths:
        assert "text" in compare(programs, conversation_jobs(path.read_text())), path.name


@pytest.mark.parametrize("name", [real.SMOLLM2, real.SMOLLM3, real.GRANITE, real.GRANITE4])
def test_a_real_model_s_template(programs, published_model, name):
    folder = published_model(name, weights=False)
    source = json.loads((folder / "tokenizer_config.json").read_text()).get("chat_template")
    source = source or (folder / "chat_template.jinja").read_text()
    assert "text" in compare(programs, conversation_jobs(source))


@pytest.mark.parametrize("tools", [None, TOOLS], ids=["plain", "tools"])
def test_shared_templates_keep_a_request_s_text_marked(programs, shared_data, tools):
    """Every free-text field carries a canary, and each one in the prompt must lie within a mark."""
    canary = "<|canary|>"
    data = json.dumps([[SYSTEM, USER, *tool_turns(1, "Look"), ASSISTANT, USER] if tools else [USER], tools])
    for word in ("brief", "llo", "Look", "rich", "weather", "city", "Hi!", "21"):
        data = data.replace(word, word + canary)
    messages, tools = json.loads(data)
    jobs = [
        job(path.read_text(), messages, tools, {}) for path in (shared_data / "templates").glob("*.jinja")
    ]
    results = [result for result in render(programs, jobs) if "text" in result]
    assert len(results) > len(jobs) / 2
    for result in results:
        text = bytearray(result["text"].encode())
        for begin, end in result["marks"]:
            text[begin:end] = text[begin:end].replace(canary.encode(), b"#" * len(canary))
        assert b"canary" not in text

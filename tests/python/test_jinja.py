"""Templates give what jinja2 gives with transformers' settings, and fail where it fails."""

import copy
import json
import random

import jinja2.sandbox
import pytest
import troupe
from troupe import _core

from tests.python_support.byte_tokenizer import write_byte_tokenizer
from tests.python_support.random_jinja import VARIABLES, random_expression

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")

FAILS = "it fails"
JINJA2 = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"], optimized=False
)
JINJA2.filters["tojson"] = lambda value, ensure_ascii=False, **style: json.dumps(
    value, ensure_ascii=ensure_ascii, **style
)


def by_jinja2(source):
    try:
        return JINJA2.from_string(source).render(copy.deepcopy(VARIABLES))
    except Exception:
        return FAILS


@pytest.fixture(scope="module")
def by_troupe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_byte_tokenizer(folder)
    tokenizer = _core.Tokenizer(folder)
    chat = {"messages": [{"role": "user", "content": ""}], "chat_template_kwargs": VARIABLES}

    def render(source):
        """None if it is refused by name."""
        (folder / "chat_template.jinja").write_bytes(source.encode())
        try:
            pieces = _core.ChatTemplate(folder, tokenizer).render(json.dumps(chat))
        except troupe.Error as error:
            return None if "not implemented" in str(error) else FAILS
        return b"".join(text for text, _ in pieces).decode()

    return render


TEMPLATES = [
    "{% set x = 1 %}{% for i in [1, 2] %}{{ x }}{% set x = x + i %}{{ x }}{% endfor %}{{ x }}",
    "{% if n %}{% set x = 1 %}{% elif s %}b{% else %}c{% endif %}{{ x }}",
    "{% for i in range(4) %}{% if i == 0 %}a{% elif i == 1 %}b{% else %}c{% endif %}{% endfor %}",
    "{% set t = namespace({'a': 1}, b=2) %}{% for r in rows %}{% set t.a = t.a + r.v %}{% endfor %}"
    "{{ t.a, t['b'], t.c is defined }}",
    "{% set a, b = 1, 2 %}{% for k, (x, y) in [(1, 'ab')] %}{{ a, b, k, x, y }}{% endfor %}",
    "{% for c in 'aé語' %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, "
    "loop.last, loop.length, loop.previtem, loop.nextitem }}{% endfor %}",
    "{% for i in range(9) if i is odd %}{{ i }}{{ ',' if not loop.last }}{% endfor %}",
    "{% set t = namespace(on=true) %}{% for i in range(9) if t.on %}{{ i }}"
    "{% set t.on = i < 2 %}{% endfor %}",
    "{% for a in 'ab' %}{% for b in 'cd' %}{{ loop.index }}{% endfor %}"
    "{{ loop.index }}{% endfor %}",
    "{% for i in range(9) %}{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}{% endif %}"
    "{{ i }}{% endfor %}",
    "{% for i in missing %}a{% else %}b{% endfor %}{% for i in d %}{{ i }}{% else %}c{% endfor %}",
    "{% for i in d %}{% break %}{% else %}c{% endfor %}",
    "{% macro f(a, b=a + 1, c=none) %}{{ a, b, c }}{% endmacro %}"
    "{{ f(1) }}{{ f(c=3, a=2) | length }}",
    "{% macro f(k) %}{{ k }}{{ f(k - 1) if k }}{{ late }}{{ i }}{% endmacro %}{% set late = '.' %}"
    "{% for i in [7] %}{{ f(3) }}{% endfor %}",
    "{% macro f(s) %}{% set n = 9 %}{{ s is defined }}{% endmacro %}{{ f() }}{{ n }}",
    "{% set x | trim | upper %} a{% set n = 9 %}{{ n }} {% endset %}[{{ x }}{{ n }}]",
    "{% filter replace('a', 'b') | upper %}a{{ n }}{% endfilter %}",
    "{% set g = rows | map(attribute='k') %}{{ g | first }}{{ g | list }}{{ g | list }}"
    "{{ 'true' if g }}",
    "{{ d.items is callable, d['items'], rows[0]['items'] is defined, s.title is defined }}",
    "{{ d.pop is defined, rows.append is defined, s.missing is defined, none.x is defined }}",
    r"""{{ 'a' "b" '\x41\u00e9\U0001F642\101\q\'\
' }}{{ '}}' }}{{ {'a': {'b': 1}} }}{{ "{% x %}" }}""",
    "{{ 1_000, 1e3, 1.5E-7, 1e16, 123456789012345678.0, -0.0, 2 ** -1, 1e999 | tojson, () }}",
    "{{ -2 ** 2, 2 * 3 ~ 4, -n | abs, not n in [3], 1 if 0 else 2 if 0 else 3 }}",
    "{{ 'a' + 'b' | upper }}",
    "{{ 'ǆ ﬁx İ' | upper, 'ǆ ﬁx İ'.title(), 'ΑΣ Σ İ' | lower, 'it\\'s a-b' | title }}",
    "a\r\nb\rc{{ '\r\n' }}\n\n",
]
WRONG_TEMPLATES = [
    "{{ missing.x }}",
    "{% set n.x = 1 %}",
    "{% set a, b = [1] %}",
    "{% for i in none %}{% endfor %}",
    "{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}",
    "{% for i in d %}{% macro f() %}{% break %}{% endmacro %}{% endfor %}",
    "{{ rows | map(attribute='k') | length }}",
    "{{ d.keys()[0].x }}",
    "{{ 1 2 }}",
    "{# a",
]


@pytest.mark.parametrize("source", TEMPLATES)
def test_statements_and_syntax(by_troupe, source):
    assert by_troupe(source) == by_jinja2(source) != FAILS


@pytest.mark.parametrize("source", WRONG_TEMPLATES)
def test_mistakes(by_troupe, source):
    assert by_troupe(source) == by_jinja2(source) == FAILS


def test_random_white_space_around_tags(by_troupe):
    generator = random.Random(1)
    tags = ["{{%s n %s}}", "{%%%s set x = 1 %s%%}", "{#%s note %s#}"]
    between = ["", " ", "\n", "\t\u00a0", "a", "{ ", "\r\n", " \n "]

    def piece():
        if generator.random() < 0.6:
            return generator.choice(between)
        return generator.choice(tags) % tuple(generator.choices(["", "", "-", "-", "+"], k=2))

    for _ in range(400):
        source = "".join(piece() for _ in range(7))
        assert by_troupe(source) == by_jinja2(source), repr(source)


def test_random_expressions(by_troupe):
    generator = random.Random(2)
    # Without a variable, jinja2 would fold the expression, by laxer rules.
    sources = ["{{ n, " + random_expression(generator) + " }}" for _ in range(1000)]
    outcomes = [(source, by_troupe(source), by_jinja2(source)) for source in sources]
    assert [each for each in outcomes if each[1] not in (None, each[2])] == []
    assert sum(ours not in (None, FAILS) for _, ours, _ in outcomes) > 0.7 * len(sources)

"""Seeded random Jinja expressions, which are mostly but not always of the right types."""

import random
import re

VARIABLES = {
    "s": " Straße é,ΟΔΟΣ\n'a b' \u3000",
    "n": 3,
    "big": 2**64 - 1,
    "rows": [{"k": "b", "v": 2}, {"k": "A", "v": 1.5}, {"k": "a", "v": 2, "x": None}],
    "d": {"b": [1, None, {}], "A": '"\\\t\x7f🙂', "items": 1e22},
}

# For a string, a number, a list, a dict, a bool and anything. <S> is a hole for a string.
_LEAVES = {
    "S": ["s", "'a'", "''", "'a,b,,A'", '" x\\ty\\n"', "'é🙂<'", "'12'", "' 1.5e1'", "d.A"],
    "N": ["n", "0", "1", "2", "-1", "-7", "2.5", "1e-5", "true", "big", "rows.1.v"],
    "L": ["[]", "[3, 1, 2]", "['b', 'A', 'a']", "(1, 'a')", "d.b"],
    "D": ["d", "{}", "rows[2]"],
    "B": ["true", "False", "none", "missing", "d.missing"],
}
_FORMS = {
    "S": """<S> + <S>; <X> ~ <X>; <S> * 2; <S>[<N>]; <S>[<N>:]; <S>[:<N>]; <S>[<N>:<N>:<N>];
        <X> | string; <X> | trim; <X> | upper; <X> | lower; <S> | title; <S> | capitalize;
        <S> | reverse; <S> | indent(2, <B>, <B>); <X> | replace(<S>, <X>); <L> | join(<S>);
        <X> | tojson; <X> | tojson(indent=n, sort_keys=<B>);
        <X> | tojson(true, separators=(',', ':'));
        <S>.strip(); <S>.lstrip(<S>); <S>.rstrip(<S>); <S>.replace(<S>, <S>, n); <S>.title();
        <S>.removeprefix(<S>); <S>.removesuffix(<S>); <S>.join(<L>); '%s|%%%d' % (<X>, n);
        '{}{{{k}}}'.format(<X>, k=<X>); (<S> + <S> | safe + <S> | e) ~ ''; rows | join(',', 'k')""",
    "N": """<N> + <N>; <N> - <N> * <N>; <N> / <N>; <N> // <N>; <N> % <N> + 0; <N> ** 2 ** n; -<N>;
        <N> | abs; <X> | int; <X> | float; <X> | length; <L> | sum; rows | sum('v'); <S>.find(<S>);
        <S>.rfind(<S>); <S>.count(<S>); <L>.count(<X>); <L>.index(<N>)""",
    "L": """<L> + <L>; <L> * 2; <L>[<N>:]; <L>[::<N>]; [<X>, <X>]; (<X>,); <X> | list; <L> | sort;
        <L> | sort(not <B>, <B>); rows | sort(attribute='k'); <D> | dictsort; <D> | items | list;
        <D>.keys() | list; <D>.values() | list; <L> | reverse | list; <S> | unique | list;
        <L> | select | list; <L> | reject('==', <X>) | list; <L> | map('string') | list;
        rows | selectattr('v', 'ge', <N>) | list; rows | map(attribute='x', default=<X>) | list;
        <S>.split(); <S>.split(<S>); <S>.split(none, n); <S>.rsplit(<S>, 1); <S>.rsplit(none, 1);
        <S>.splitlines(); range(<N> % 5, 9, 2) | list""",
    "D": """{<S>: <X>, 1: <X>}; dict(<D>, b=<X>); rows[<N>]; rows | max(attribute='v')""",
    "B": """<X> == <X>; <X> != <X>; <N> < <N> <= <N>; <S> > <S>; <L> >= <L>; <X> in <L>; <S> in <X>;
        <S> not in <D>; not <X> == <X>; <X> is defined; <X> is not none; <X> is string;
        <X> is mapping; <X> is iterable; <X> is sequence; <X> is number; <X> is integer;
        <X> is boolean; <X> is float; <X> is true; <N> is odd; <N> is divisibleby 3;
        <S>.startswith(<S>); <S>.endswith((<S>, <S>))""",
    "X": """<X> and <X> or <X>; <X> if <X> else <X>; <X> if <B>; <X> | default(<X>);
        <X> | default(<X>, true); <X> | first; <X> | last; <L> | min; <L>[<N>]; <D>[<S>];
        <D>.get(<S>); <D>.get('b', <X>); <X>.k""",
}


def random_expression(generator: random.Random, kind: str = "X", depth: int = 3) -> str:
    if generator.random() < (0.8 if kind == "X" else 0.04):
        kind = generator.choice(list(_LEAVES))
    if depth == 0 or (kind != "X" and generator.random() < 0.2):
        return f"({generator.choice(_LEAVES.get(kind, _LEAVES['B']))})"
    form = generator.choice(re.split(r";\s+", _FORMS[kind]))
    filled = re.sub(r"<(\w)>", lambda hole: random_expression(generator, hole[1], depth - 1), form)
    return f"({filled})"

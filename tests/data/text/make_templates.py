"""Writes templates.json: what transformers renders for one conversation, with many templates."""

import json
from pathlib import Path

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

MESSAGES = [
    {"role": "system", "content": " Be brief. "},
    {"role": "user", "content": "Is {{ 1 + 1 }} <b>é</b> {% if %}?"},
    {"role": "assistant", "content": '<think>\nHm.\n</think>\n\nIt\'s "no".'},
    {"role": "user", "content": "Why?"},
]

TEMPLATES = {
    "a chat with a system turn": """
{{- bos_token }}
{%- if messages[0].role == 'system' %}
    {%- set rules, turns = messages[0].content | trim, messages[1:] %}
{%- endif %}
{%- for turn in turns %}
    {%- if (turn['role'] == 'user') != (loop.index0 % 2 == 0) %}
        {{- raise_exception('turns must alternate') }}
    {%- endif %}
[{{ turn.role | upper }}]{{ ' ' + rules if loop.first }}
{{ turn.content.split('</think>')[-1].lstrip('\\n') ~ eos_token }}
{% endfor %}
{% if add_generation_prompt and tools is none and documents is none %}[ASSISTANT]{% endif %}
""",
    "the last question, found backwards": """
{% set found = namespace(at=-1) %}
{% for turn in messages[::-1] if turn.role == 'user' %}
  {% set found.at = messages | length - loop.index %}
  {% break %}
{% endfor %}
{{ found.at }}""",
    "white space around tags": "a\n  {% if 1 %}\n b {% endif %} \n\t{# c #}\n  {{ 1 }}\n"
    " {%+ if 1 +%}\n d \n{%- endif -%} \n e {#- f -#} g {{- 2 -}} h { i\n\n",
    "line endings": "a\r\n{% if 1 %}\r\nb\rc{{ 'd\r\ne' }}{% endif %}\r\n",
    "scopes": "{% set x = 1 %}{% for i in [1, 2] %}{{ x }}{% set x = x + i %}{{ x }}{% endfor %}"
    "{{ x }}{{ i }}{% if x %}{% set y = 5 %}{% endif %}{{ y }}"
    "{% set text %}{% set x = 7 %}<{{ x }}>{% endset %}{{ text }}{{ x }}",
    "the loop variable": "{% for c in 'aé🙂' %}{{ [c, loop.index, loop.revindex, loop.revindex0,"
    " loop.last, loop.length, loop.previtem, loop.nextitem, loop.cycle(0, 1)] }}{% endfor %}",
    "loop controls": "{% for i in range(9) %}{% if i is odd %}{% continue %}{% elif i > 5 %}"
    "{% break %}{% else %}{{ i }}{% endif %}{% endfor %}{% for i in nothing %}{% else %}-"
    "{% endfor %}{% for a, (b, c) in [(1, 'xy')] %}{{ c, b, a }}{% endfor %}",
    "macros": "{% macro down(n, step=1, mark='-' * step) %}{{ n }}{{ late }}{% if n > 0 %}"
    "{{ mark + down(n - step, step=step) }}{% endif %}{% endmacro %}{% set late = '!' %}"
    "{{ down(4, 2) }} {{ down(1) | length }}{% generation %}said{% endgeneration %}",
    "literals": r"""{{ 'a' "b" '\t\x41\u00e9\101\q\'' }} {{ [1_000, 2.50, 1e16, 1e-5, 100.0] }}"""
    r""" {{ {'a': {'b': (1,)}, 2: none, 'a': ()} }} {{ ["it's", '"\'\n\x7f\u200b', True] }}""",
    "arithmetic": "{{ [-7 // 2, -7 % 3, 7 % -3, 7 / 2, 2 ** 3 ** 2, 2 ** -1, -2 ** 2, 7.5 // -2,"
    " -7.5 % 2, 1 + 2 * 3, true + 1, +3, 2 * 'ab', [1] * 2 + [3], 1 ~ 2 * 3 ~ none] }}",
    "logic": "{{ [0 or 'a', 1 and [], not 1 == 2, 1 < 2 <= 2, 3 > 2 > 2, 1 == 1.0, [1] == (1,),"
    " 'b' in 'abc', 2 not in [1], 'role' in messages[0], [1, 2] < [1, 3], 'a' >= 'b',"
    " {'a': 1, 'b': 2} == {'b': 2, 'a': 1}, 1 if 0 else 2 if 0 else 3, 0 and x.y] }}",
    "indices and slices": "{% set s = 'añb🙂c' %}{{ [s[1], s[-2], s[9], s[1:-1], s[::-2], s[-9:2],"
    " s[3:0:-1], s[4:1], [[1, 2]].0.1, range(4)[1:][0], messages[0].missing, none.x] }}",
    "tojson": "{{ messages[1:3] | tojson }} {% set x = {'z': [1.0, none, true], 'a': {}, 1: 'é🙂"
    "\\x01'} %}{{ x | tojson(indent=2) }} {{ x | tojson(true, separators=(',', ':')) }}"
    " {{ dict(b=1, **{'a': []}) | tojson(sort_keys=true) }}",
    "text filters": "{{ ['éA b' | capitalize, \"it's a-b\" | title, 'straße' | upper, 'É' | lower,"
    " '\\u3000a\\n' | trim, 'xax' | trim('x'), 'aaa' | replace('a', 'b', 2), 'é' | length,"
    " 'a\\n\\nb' | indent(2), 'a\\n\\nb' | indent('>', true, true), 1 | string, 'aé' | reverse] }}",
    "safe strings": "{{ '<' + '>' | safe }} {{ '<' ~ '>' | safe }} {{ '<&\"' | e }}",
    "scalar filters": "{{ [' 12 ' | int, '1.9' | int, 'x' | int(7), -2.7 | int, '2' | float,"
    " -3 | abs, x | default(1), '' | d(2), '' | d(3, true), none | default(4)] }}",
    "list filters": "{% set x = ['b', 'C', 'a', 'B'] %}{{ [x | first, x | last, x | sort, x | min,"
    " x | sort(true, true), x | max, x | unique | list, x | reverse | list, x | join(1),"
    " [1, 2] | sum, [] | first, {'b': 1, 'a': 2} | dictsort, {'a': 1} | items | list] }}",
    "map and select": "{{ messages | selectattr('role', 'equalto', 'user') | map(attribute='role')"
    " | map('upper') | list }} {{ messages | rejectattr('role', 'in', ['user']) | join('+', 'role')"
    " }} {{ [0, 1, 2] | select | reject('gt', 1) | list }} {{ 'true' if [] | select }}"
    " {{ messages | map(attribute='name', default='?') | join }} {{ none | map('trim') | list }}",
    "tests": "{% for x in [nothing, none, true, 1, 1.5, 'a', [], {}] %}{{ [x is defined,"
    " x is undefined, x is none, x is boolean, x is true, x is not false, x is integer, x is float,"
    " x is number, x is string, x is mapping, x is sequence, x is iterable, x is sameas true]"
    " | map('int') | join }} {% endfor %}{{ 9 is divisibleby 3 and 2 is even }}"
    "{{ strftime_now is defined }}{{ strftime_now('%%') }}",
    "string methods": "{% set s = ' a,é b,,c ' %}{{ [s.split(), s.split(','), s.split(none, 1),"
    " s.rsplit(',', 1), s.strip(' c'), s.rstrip(), s.startswith((' a', 'x')), s.endswith('c'),"
    " s.find('b'), s.find('z'), s.count(','), s.title(), s.upper(), 'ab'.replace('', '-'),"
    " 'a\\r\\nb\\n'.splitlines(), '-'.join('ab'), 'aB'.capitalize(), 'aB'.lower(),"
    " '<{}|{}>'.format(1, 'a')] }}",
    "dict methods": "{% set d = {'a': 1, 'items': 2} %}{{ [d.get('a'), d.get('b'), d.get('b', 3),"
    " d.keys() | list, d.values() | list, d.items() | list, d['items'], range(5, 0, -2) | list] }}",
}


def main() -> None:
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE()), bos_token="<s>", eos_token="</s>"
    )
    cases = {}
    for name, source in TEMPLATES.items():
        text = tokenizer.apply_chat_template(
            MESSAGES, chat_template=source, tokenize=False, add_generation_prompt=True
        )
        cases[name] = {"source": source, "text": text}
    contents = json.dumps({"messages": MESSAGES, "templates": cases}, ensure_ascii=False, indent=1)
    Path(__file__).with_name("templates.json").write_text(contents + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

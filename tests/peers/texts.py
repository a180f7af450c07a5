"""Texts on which tokenizers tend to disagree, and plain prose."""

HARD_TEXTS = {
    "contractions": "I'm sure they've said it's John's, 'tis; DON'T you'LL we’re o'clock ''s",
    "runs of spaces": "  two leading,   three inside and four trailing    ",
    "line ends": "one\ntwo\r\nthree\n\n\n\tfour \n five\x0b\x0csix\r",
    "only whitespace": " \t \n ",
    "other spaces": "no\u00a0break \u2003em\u3000wide\u2028line\u0085next \u180e\u200bzero\ufeff",
    "numbers": "3.14159, 1,000,000 and 2024-12-25T05:06; 1e-5 0x7F ½ ² Ⅷ ٣٤٥ ４２ a1b22c333",
    "code": 'def f(x):\n    return {"a": x[1:], **kw}  # Note\n\n\nint *p = &a->b; // <<= !==',
    "addresses": "https://example.com/a_b?q=1&r=%20#top user.name+tag@example.org C:\\dir\\x.txt",
    "accents": "naïve café Ångström İstanbul ǅ ß ﬁ, and decomposed: e\u0301 n\u0303 a\u0328\u0301",
    "east asian": "日本語のテキスト、中文文本。한국어 텍스트 ｶﾀｶﾅ 𠮷野家",
    "other scripts": "Привет, мир! Γειά σου مرحبا بالعالم שלום नमस्ते दुनिया สวัสดีชาวโลก",
    "emoji": "👍🏽 👨\u200d👩\u200d👧\u200d👦 🇯🇵 ❤\ufe0f 1\ufe0f\u20e3🙂🙂🙂",
    "control characters": "a\x01b \x1b[31mred\x1b[0m \x1c\x1f\x7f\u00ad\ufffd\U0010ffff",
    "special tokens": "<|im_start|>user\nhi<|im_end|> <|endoftext|>x<|end|> <|im_sta <|endoftext|",
    "long repeats": "a" * 301 + " " * 67 + "=" * 129 + "ab" * 50,
    "one character": "x",
}

PROSE = (
    "The lighthouse keeper climbed the 112 steps each evening, trimmed the wick, and wrote the "
    "weather in a ledger that nobody read. In the winter of 1887 the supply boat failed to come "
    "for nine weeks. He rationed the oil before he rationed the flour, because ships depended on "
    "the one and only he on the other. When the boat arrived at last, its captain asked how he "
    "had managed, and he answered that the arithmetic had been simple.\n\n"
)

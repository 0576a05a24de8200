"""Where a value without quotes ends, in each syntax. Every pattern is matched at the value's first character.

They are possessive, so none backtracks. A backslash before `n` or a quote ends a value: it may be the escape of a
string that the text lies in.
"""

import re

from jaeger_ai_gateway.traces.masking.values import SCHEME

QUERY_PARAMETER = re.compile(r"""(?:[^\s&#"'<>\\;]++|;(?![\w.-]{1,64}=|\s|$))*+""")
PATH_PARAMETER = re.compile(r"""[^\s&#"'<>\\;?/]*+""")
# In a connection string, a value may have spaces, or be in braces as in ODBC.
SETTING = re.compile(r"""[^;="'\\\n]{1,128}+=*+(?=;)""")
IN_BRACES = re.compile(r"""\{([^{}\n"]{1,200}+)\}(?=;|$)""")
# A header's values, as Go prints them.
IN_BRACKETS = re.compile(r"(?:\[\]string\{|\[)([^\[\]{}\n]{0,4096}+)[\]}]")
ELEMENT_TEXT = re.compile(r"(?:[^<\]]++|\](?!\]>))*+(?=\]\]>|</)")
COOKIES = re.compile(r"""[\w.-]++=(?:"[^\s"]*+"(?=;))?[^\s;"'\\]*+(?:; ?[\w.-]++=[^\s;"'\\]*+)*+""")
# Digest and AWS credentials are a list of parameters.
SCHEME_AND_PARAMETERS = re.compile(rf"""{SCHEME}(?:[\w-]++=(?:"[^"\n]*+"|[^\s,"'\\]++)(?:, ?(?=\w))?)++""")
NEXT_WORD = re.compile(r"[ \t/]++([\w+=-]++(?:\.[\w-]++)*+)")
# Anywhere else, punctuation may be part of a password. It ends the value only before a name, a space or the end.
BARE = re.compile(
    r"""(?:[^\s"'`<\\,;&]++|\\(?![nrt"'\\])|["'`](?=\w)|<(?!/)|[,;&](?![\w.%\[\]-]{1,64}[=:]|[\s"'{\[]|$))*+"""
)


def end_of(value: re.Match[str] | None) -> int:
    """For the patterns that always match. Closing punctuation belongs to the sentence or the brackets around."""
    assert value
    return value.start() + len(value[0].rstrip(".:,)]}>"))
